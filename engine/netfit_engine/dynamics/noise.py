"""An autoregression A(q) e = ε with a root at 1, for each target's residuals e."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.likelihoods.likelihood import WeightedRows

_ORDER = 10
_ROWS_PER_TAP = 30


class NoiseModel:
    def __init__(
        self, rows: WeightedRows, sequences: Sequence[range], skipped: Mask | bool = False
    ) -> None:
        self.runs = _scored_runs(rows, sequences)
        """(rows, targets): how many steps in a row were scored just before; −1 if not scored."""
        self._orders = [_order(runs[runs >= 0]) for runs in self.runs.T]
        self.has_innovation = (self.runs >= self._orders) & np.logical_not(skipped)
        self.counts = np.maximum(np.count_nonzero(self.has_innovation, axis=0), 1)

    def fit(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Each A as a row from lag 0, and the variance of its innovations."""
        filters, variances = np.zeros((len(self._orders), max(self._orders) + 1)), []
        for target, order in enumerate(self._orders):
            changes = np.diff(residuals[:, target], prepend=0.0)
            windows = sliding_window_view(changes, order)[:, ::-1]
            windows = windows[self.has_innovation[order - 1 :, target]]
            gram = windows.T @ windows
            past = gram[1:, 1:] + (1e-12 * gram[0, 0] + 1e-300) * np.eye(order - 1)
            taps = np.append(1.0, np.linalg.solve(past, -gram[1:, 0]))
            filters[target, : order + 1] = np.convolve(taps, [1.0, -1.0])
            variances.append(max(np.sum((windows @ taps) ** 2) / self.counts[target], 1e-30))
        return filters, np.array(variances)


def filtered(residuals: Floats, filters: Floats) -> Floats:
    columns = [np.convolve(e, a)[: len(e)] for e, a in zip(residuals.T, filters, strict=True)]
    return np.column_stack(columns)


def is_scored(rows: WeightedRows) -> Mask:
    return ~np.isnan(rows.targets) & (rows.weights > 0)[:, None]


def _scored_runs(rows: WeightedRows, sequences: Sequence[range]) -> Ints:
    steps = np.arange(len(rows.targets))[:, None]
    last_break = np.where(is_scored(rows), -1, steps)
    for sequence in sequences:
        last_break[sequence.start] = np.maximum(last_break[sequence.start], sequence.start - 1)
    runs: Ints = steps - np.maximum.accumulate(last_break, axis=0) - 1
    return runs


def _order(runs: Ints) -> int:
    """The longest filter that a target's gaps leave most of its values for."""
    usual = int(np.quantile(runs, 0.3)) if len(runs) else 0
    return max(min(_ORDER, len(runs) // _ROWS_PER_TAP, usual), 1)
