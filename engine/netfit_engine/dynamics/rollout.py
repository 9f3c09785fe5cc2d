"""How a pass runs through the rows: its segments, and their grouping into chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from netfit_engine.kernels.program import Records
from netfit_engine.kernels.segments import CARRY_ON, SEGMENT


@dataclass(frozen=True)
class Rollout:
    sequences: Sequence[range]
    warmup: int = 0
    """The first rows of each sequence, whose measured outputs are fed back."""
    horizon: int | None = None
    """The measured outputs are fed back again after this many steps."""
    learns_states: bool = False
    """Each sequence's initial state, past inputs aside, is a parameter; otherwise it is zero."""

    def segments(self, longest: int) -> Records:
        """Covers the sequences with segments of at most `longest` rows."""
        parts = []
        for number, rows in enumerate(self.sequences):
            anchors = np.arange(min(self.warmup + 1, len(rows)))
            if self.horizon:
                anchors = np.union1d(anchors, np.arange(self.warmup, len(rows), self.horizon))
            starts = np.union1d(anchors, np.arange(self.warmup, len(rows), longest))
            part = np.zeros(len(starts), SEGMENT)
            part["start"] = rows.start + starts
            part["stop"] = rows.start + np.append(starts[1:], len(rows))
            part["sequence"][:1], part["sequence"][1:] = number, CARRY_ON
            part["anchor"][np.searchsorted(starts, anchors)] = anchors
            parts.append(part)
        return np.concatenate(parts)


def chunks(segments: Records, rows: int, *, whole_sequences: bool = False) -> list[Records]:
    """Runs of consecutive segments with about `rows` rows each, of nearly equal length."""
    lengths = segments["stop"] - segments["start"]
    before = np.cumsum(lengths) - lengths
    count = -(-int(lengths.sum()) // rows)
    allowed = np.arange(len(segments))
    if whole_sequences:
        allowed = allowed[segments["sequence"] != CARRY_ON]
    share = (before[allowed] + lengths[allowed] // 2) * count // lengths.sum()
    cuts = allowed[np.flatnonzero(np.diff(share, prepend=-1))]
    return [segments[start:stop] for start, stop in pairwise([*cuts.tolist(), len(segments)])]
