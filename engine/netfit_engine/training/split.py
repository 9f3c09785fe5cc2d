"""Samples, divided into the rows that train and the rows that are held out."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.data.samples import Samples, marked_ranges

_TESTED_SHARE = 0.15
_LEAST_TESTED = 20
_LEAST_THINNED = 200
_MOST_TESTED = (2000, 6000)
"""Of random rows, and of contiguous ones."""


def random_rows(count: int, share: float, seed: int, fold: int = 0) -> Mask:
    """At least one row. Folds do not overlap until they have covered every row."""
    size = min(max(1, round(share * count)), count - 1)
    order = np.random.default_rng([seed, 1]).permutation(count)
    mask = np.zeros(count, bool)
    mask[order.take(np.arange(fold * size, (fold + 1) * size), mode="wrap")] = True
    return mask


def _scored_rows(samples: Samples) -> Mask:
    scored: Mask = np.asarray(~np.isnan(samples.targets).all(axis=1))
    return scored if samples.row_weights is None else scored & (samples.row_weights > 0)


def reserved_rows(samples: Samples, seed: int, *, contiguous: bool, least_steps: int = 0) -> Mask:
    """The rows that test a model, and so play no part in choosing it: random ones, or the last.
    There are none where they would be too few to tell, or would leave too few."""
    scored, rows = np.flatnonzero(_scored_rows(samples)), len(samples.targets)
    size = min(round(_TESTED_SHARE * len(scored)), _MOST_TESTED[contiguous])
    reserved = np.zeros(rows, bool)
    if size < _LEAST_TESTED:
        return reserved
    if not contiguous:
        reserved[np.random.default_rng([seed, 2]).choice(scored, size, replace=False)] = True
        return reserved
    cut = int(scored[-size - 1]) + 1
    nearest = min((sequence.start for sequence in samples.sequences), key=lambda at: abs(at - cut))
    reserved[nearest if abs(nearest - cut) <= (rows - cut) // 2 else cut :] = True
    left = max(map(len, marked_ranges(~reserved, samples.sequences)))
    return reserved & (left >= min(least_steps, max(map(len, samples.sequences))))


def contiguous_rows(samples: Samples, share: float, fold: int = 0) -> Mask:
    """The last `share` of the scored rows, since users predict what comes later. Each further fold
    lies just earlier. Any other row goes with the next scored one, since a stretch with nothing to
    score would pass every network as perfect."""
    scored = _scored_rows(samples)
    count = int(scored.sum())
    size, mask = min(max(1, round(share * count)), count - 1), np.zeros(count + 1, bool)
    if count > 1:
        mask[np.arange(-(fold + 1) * size, -fold * size) % count] = True
    spread: Mask = mask[np.cumsum(scored) - scored]
    return spread


@dataclass(frozen=True)
class Reserve:
    """Samples, some of whose rows are reserved to test the model."""

    samples: Samples
    rows: Mask
    dynamic: bool

    @cached_property
    def known(self) -> Samples:
        """The rest."""
        return self.samples.subset(~self.rows, dynamic=self.dynamic)

    def thinned(self, share: float, least_steps: int) -> "Reserve":
        """About this share of the scored rows, with up to half of them reserved ones. Time steps
        are one stretch around the first reserved row. It is all where that would not do."""
        scored = np.flatnonzero(_scored_rows(self.samples))
        count = max(int(share * len(scored)), _LEAST_THINNED, 4 * least_steps)
        known, tested = scored[~self.rows[scored]], scored[self.rows[scored]]
        if count >= len(scored):
            return self
        kept = np.zeros(len(self.rows), bool)
        if self.dynamic:
            tested = tested[: count // 2]
            known = known[len(tested) - count :]
            kept[max(known[0] - least_steps, 0) : np.append(known, tested)[-1] + 1] = True
        else:
            tested = tested[:: 2 * len(tested) // count + 1]
            kept[tested] = kept[known[:: len(known) // (count - len(tested)) + 1]] = True
        fewer = self.samples.subset(kept, dynamic=self.dynamic)
        thinned = Reserve(fewer, self.rows[kept], self.dynamic)
        return thinned if max(map(len, thinned.known.sequences)) >= least_steps else self

    def widened(self, split: "Split") -> "Split":
        """A split of the known rows, in which the reserved ones train too."""
        if split.held_out is None:
            return Split(self.samples)
        held_out = np.zeros(len(self.rows), bool)
        held_out[~self.rows] = split.held_out
        return Split(self.samples, held_out, split.history)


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
        if self.held_out is None:
            return []
        sequences, stretches, free = self.samples.sequences, [], 0
        starts = [sequence.start for sequence in sequences]
        for rows in marked_ranges(self.held_out, sequences):
            free = max(free, starts[bisect_right(starts, rows.start) - 1])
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
