"""The rows that a search explores, and how it holds some of them out."""

from dataclasses import replace

import numpy as np

from netfit_engine.base.packing import Packed
from netfit_engine.data.samples import Samples, end_to_end
from netfit_engine.training.split import Split, contiguous_rows, random_rows, runs_of

_BLOCKS = 3


class Validation(Packed):
    rows: int
    """Where the data has more, candidates are compared on this many."""
    share: float
    folds: int = 1
    seed: int = 0
    dynamic: bool = False
    contiguous: bool = False
    history: int = 0
    """The rows that lead into each held-out stretch."""

    def explored(self, samples: Samples) -> Samples:
        """Random rows, or a few evenly spread blocks of time steps."""
        count = len(samples.targets)
        if self.rows >= count:
            return samples
        if self.contiguous:
            kept = np.zeros(count, bool)
            for part in np.array_split(kept, _BLOCKS):
                part[: self.rows // _BLOCKS] = True
        else:
            kept = random_rows(count, self.rows / count, self.seed + 1)
        stretches = runs_of(kept, samples.sequences) if self.dynamic else [range(kept.sum())]
        return replace(
            samples,
            inputs=samples.inputs[kept],
            targets=samples.targets[kept],
            row_weights=None if samples.row_weights is None else samples.row_weights[kept],
            sequences=end_to_end(map(len, stretches)),
        )

    def split(self, samples: Samples, fold: int | None) -> Split:
        if fold is None or not self.share:
            return Split(samples)
        explored = self.explored(samples)
        count = len(explored.targets)
        if self.contiguous:
            return Split(explored, contiguous_rows(explored, self.share, fold), self.history)
        return Split(explored, random_rows(count, self.share, self.seed, fold))
