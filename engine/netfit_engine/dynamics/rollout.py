"""How a pass runs through the rows: its segments, and their grouping into chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from netfit_engine.kernels.program import Records
from netfit_engine.kernels.segments import CARRY_ON, SEGMENT

_BRIEF_ROWS = 1000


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
        """Covers the sequences with segments of at most `longest` rows. Do not change them."""
        if len(self.sequences) == 1 and len(self.sequences[0]) <= _BRIEF_ROWS:
            return _brief_segments(self.sequences[0], self.warmup, self.horizon, longest)
        return self._cut(longest)

    def _cut(self, longest: int) -> Records:
        lengths = np.array([len(rows) for rows in self.sequences])
        # Every sequence is cut at the same steps as the longest one.
        most = int(lengths.max())
        anchors = np.arange(min(self.warmup + 1, most))
        if self.horizon:
            anchors = np.union1d(anchors, np.arange(self.warmup, most, self.horizon))
        starts = np.union1d(anchors, np.arange(self.warmup, most, longest))
        counts = np.searchsorted(starts, lengths)
        numbers = np.repeat(np.arange(len(lengths)), counts)
        places = np.arange(len(numbers)) - (np.cumsum(counts) - counts)[numbers]
        firsts = np.array([rows.start for rows in self.sequences])[numbers]
        segments = np.zeros(len(numbers), SEGMENT)
        segments["start"] = firsts + starts[places]
        segments["stop"] = firsts + np.minimum(
            np.append(starts, most)[places + 1], lengths[numbers]
        )
        segments["sequence"] = np.where(places == 0, numbers, CARRY_ON)
        segments["anchor"] = np.where(np.isin(starts, anchors), starts, 0)[places]
        return segments


@lru_cache(maxsize=64)
def _brief_segments(rows: range, warmup: int, horizon: int | None, longest: int) -> Records:
    """Each member's start in each prediction asks for the same few."""
    return Rollout([rows], warmup, horizon)._cut(longest)


def chunks(segments: Records, rows: int, *, whole_sequences: bool = False) -> list[Records]:
    """Runs of consecutive segments with about `rows` rows each, of nearly equal length."""
    lengths = segments["stop"] - segments["start"]
    count = -(-int(lengths.sum()) // rows)
    if count == 1:
        return [segments]
    before = np.cumsum(lengths) - lengths
    allowed = np.arange(len(segments))
    if whole_sequences:
        allowed = allowed[segments["sequence"] != CARRY_ON]
    share = (before[allowed] + lengths[allowed] // 2) * count // lengths.sum()
    cuts = allowed[np.flatnonzero(np.diff(share, prepend=-1))]
    return [segments[start:stop] for start, stop in pairwise([*cuts.tolist(), len(segments)])]
