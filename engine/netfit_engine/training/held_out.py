"""The error of members' averaged outputs on held-out rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.data.samples import Samples
from netfit_engine.likelihoods.likelihood import Likelihood
from netfit_engine.model.ensemble import combine
from netfit_engine.model.model import Combine

_QUANTILES = 500


@dataclass(frozen=True)
class HeldOut:
    targets: Floats
    weights: Floats
    """Shaped like the targets, and zero where they are missing."""
    is_classification: bool
    how: Combine = "mean"

    @classmethod
    def of(cls, samples: Samples, rows: Ints, how: Combine = "mean") -> "HeldOut":
        targets = samples.targets[rows]
        weights = 1.0 if samples.row_weights is None else samples.row_weights[rows, None]
        weights = np.where(np.isnan(targets), 0.0, weights)
        return cls(np.nan_to_num(targets), weights, samples.is_classification, how)

    def _combined(self, outputs: Sequence[Floats]) -> Floats:
        return combine(outputs, self.how, self.is_classification)

    def _mean(self, losses: Floats) -> float:
        mean = float(np.sum(self.weights * losses) / (self.weights.sum() or 1.0))
        return mean if np.isfinite(mean) else np.inf

    def squared_error(self, outputs: Sequence[Floats]) -> float:
        """What searches rank by; infinite after an overflow.

        For classes it is the square of the share of wrong labels, with the probabilities' errors
        to break ties. Cross-entropy would let one confident mistake outweigh many right answers.
        """
        predicted = self._combined(outputs)
        squares = self._mean((predicted - self.targets) ** 2)
        if not self.is_classification:
            return squares
        is_wrong = predicted.argmax(axis=1) != self.targets.argmax(axis=1)
        return (self._mean(is_wrong[:, None].astype(float)) + squares / 4) ** 2

    def part_errors(self, outputs: Sequence[Floats], count: int) -> list[float]:
        """The squared error on each of so many consecutive parts of the measured rows."""
        errors = []
        for rows in np.array_split(np.flatnonzero(self.weights.any(axis=1)), count):
            part = replace(self, targets=self.targets[rows], weights=self.weights[rows])
            errors.append(part.squared_error([each[rows] for each in outputs]))
        return errors

    def mean_error(self, outputs: Sequence[Floats], likelihood: Likelihood) -> float:
        """As in training."""
        return self._mean(likelihood.errors(self._combined(outputs), self.targets))

    def residuals(self, outputs: Sequence[Floats]) -> Floats:
        """NaN where a target is missing."""
        return np.where(self.weights > 0, self._combined(outputs) - self.targets, np.nan)


Validated = tuple[HeldOut, list[Floats]]
"""Held-out rows, and each member's outputs there."""


def error_quantiles(residuals: Iterable[Floats]) -> Floats | None:
    """What a model keeps of each target's held-out residuals, for prediction intervals."""
    columns = [np.abs(column[~np.isnan(column)]) for column in residuals]
    count = min(_QUANTILES, *map(len, columns))
    if not count or not all(np.isfinite(column).all() for column in columns):
        return None
    return np.column_stack([np.quantile(column, np.linspace(0, 1, count)) for column in columns])
