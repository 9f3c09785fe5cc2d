"""Samples, divided into the rows that train and the rows that are held out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.data.samples import Samples

_MOST_STRETCHES = 3
_LEAST_STRETCH = 150


def marked_ranges(mask: Mask, within: Sequence[range]) -> list[range]:
    """The unbroken runs of marked rows inside each of the given ranges."""
    runs = []
    for rows in within:
        edges = np.flatnonzero(np.diff(mask[rows.start : rows.stop], prepend=False, append=False))
        runs += [range(*pair) for pair in (rows.start + edges).reshape(-1, 2).tolist()]
    return runs


def random_rows(count: int, share: float, seed: int, fold: int = 0) -> Mask:
    """At least one row. Folds do not overlap until they have covered every row."""
    size = min(max(1, round(share * count)), count - 1)
    order = np.random.default_rng([seed, 1]).permutation(count)
    mask = np.zeros(count, bool)
    mask[order.take(np.arange(fold * size, (fold + 1) * size), mode="wrap")] = True
    return mask


def contiguous_rows(samples: Samples, share: float, fold: int = 0) -> Mask:
    """Stretches that hold `share` of the scored rows. Any other row goes with the next scored
    one, since a stretch with nothing to score would pass every network as perfect."""
    scored = ~np.isnan(samples.targets).all(axis=1)
    if samples.row_weights is not None:
        scored &= samples.row_weights > 0
    count = int(scored.sum())
    mask = _ends_of_parts(count, share, fold) if count > 1 else np.zeros(count, bool)
    spread: Mask = np.append(mask, False)[np.cumsum(scored) - scored]
    return spread


def _ends_of_parts(count: int, share: float, fold: int) -> Mask:
    """The last `share` of each of a few equal parts. Each further fold lies just earlier."""
    size = min(max(1, round(share * count)), count - 1)
    parts = int(np.clip(size // _LEAST_STRETCH, 1, _MOST_STRETCHES))
    mask = np.zeros(count, bool)
    for part in np.array_split(mask, parts):
        length = size // parts
        part[np.arange(-(fold + 1) * length, -fold * length) % len(part)] = True
    return mask


@dataclass(frozen=True)
class Split:
    samples: Samples
    held_out: Mask | None = None
    history: int = 0
    """The least warm-up before a held-out stretch. Networks that share it share the scored rows."""

    @cached_property
    def kept(self) -> list[range]:
        """The unbroken runs of training rows."""
        if self.held_out is None:
            return list(self.samples.sequences)
        return marked_ranges(~self.held_out, self.samples.sequences)

    def stretches(self, warmup: int) -> list[range]:
        """The held-out runs, each led by `warmup` rows of history: those before it if there are
        any, otherwise its own first ones."""
        stretches: list[range] = []
        if self.held_out is None:
            return stretches
        for sequence in self.samples.sequences:
            free = sequence.start
            for rows in marked_ranges(self.held_out, [sequence]):
                stretches.append(range(max(rows.start - warmup, free), rows.stop))
                free = rows.stop
        return [rows for rows in stretches if len(rows) > warmup]

    def weights(self, sequences: Sequence[range], warmup: int = 0) -> Floats:
        """The rows' weights in the given sequences after the warm-up, and zero elsewhere."""
        given, weights = self.samples.row_weights, np.zeros(len(self.samples.targets))
        for sequence in sequences:
            rows = slice(sequence.start + warmup, sequence.stop)
            weights[rows] = 1.0 if given is None else given[rows]
        return weights
