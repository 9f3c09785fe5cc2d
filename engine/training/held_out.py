"""The error of members' averaged outputs on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.model.ensemble import combine
from engine.model.model import Combine
from engine.samples import Samples

_QUANTILES = 500


@dataclass(frozen=True)
class HeldOut:
    targets: Floats
    weights: Floats
    """Shaped like the targets, and zero where they are missing."""
    is_classification: bool
    how: Combine = "mean"

    @classmethod
    def of(cls, samples: Samples, rows: Ints) -> "HeldOut":
        targets = samples.targets[rows]
        weights = 1.0 if samples.row_weights is None else samples.row_weights[rows, None]
        return cls(np.nan_to_num(targets), weights * ~np.isnan(targets), samples.is_classification)

    def average(self, outputs: Sequence[Floats]) -> Floats:
        return combine(outputs, self.how, self.is_classification)

    def error(self, outputs: Sequence[Floats]) -> float:
        """The mean squared error, or the mean cross-entropy. Infinite after an overflow."""
        predicted = self.average(outputs)
        if self.is_classification:
            losses = -self.targets * np.log(predicted + 1e-12) * self.targets.shape[1]
        else:
            losses = (predicted - self.targets) ** 2
        error = float(np.sum(self.weights * losses) / (self.weights.sum() or 1.0))
        return error if np.isfinite(error) else np.inf

    def residuals(self, outputs: Sequence[Floats]) -> Floats:
        """NaN where a target is missing."""
        return np.where(self.weights > 0, self.average(outputs) - self.targets, np.nan)


def error_quantiles(residuals: Floats) -> Floats | None:
    """What a model keeps of its held-out residuals, for prediction intervals."""
    columns = [np.abs(column[~np.isnan(column)]) for column in residuals.T]
    count = min(_QUANTILES, *map(len, columns))
    if not count or not all(np.isfinite(column).all() for column in columns):
        return None
    return np.column_stack([np.quantile(column, np.linspace(0, 1, count)) for column in columns])
