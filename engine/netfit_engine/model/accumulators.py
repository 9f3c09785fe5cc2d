"""Running totals of a model's errors, so that long data is scored in chunks."""

import numpy as np

from netfit_engine.base.arrays import Floats

_LARGEST_ERROR = 1e140
"""Sums of squares stay finite below this."""


class Errors:
    """Totals over the first axis, in scaled units. Missing targets are skipped."""

    def __init__(self, *shape: int) -> None:
        self.count = np.zeros(shape, dtype=np.int64)
        self.overflowed = np.zeros(shape, dtype=bool)
        self._squares, self._absolute, self._largest, self._mean, self._spread = np.zeros(
            (5, *shape)
        )

    def add(self, outputs: Floats, targets: Floats) -> None:
        # NumPy reduces quickly only along a contiguous axis.
        outputs, targets = (np.moveaxis(x, 0, -1).copy() for x in (outputs, targets))
        present = ~np.isnan(targets)
        self.overflowed |= ~(np.abs(outputs) < _LARGEST_ERROR).all(axis=-1)
        errors = np.where(present, np.abs(outputs - targets), 0.0)
        self._squares += np.square(errors).sum(axis=-1)
        self._absolute += errors.sum(axis=-1)
        self._largest = np.maximum(self._largest, errors.max(axis=-1))

        count = present.sum(axis=-1)
        mean = np.where(present, targets, 0.0).sum(axis=-1) / np.maximum(count, 1)
        spread = np.square(np.where(present, targets - mean[..., None], 0.0)).sum(axis=-1)
        share = count / np.maximum(self.count + count, 1)
        self._spread += spread + (mean - self._mean) ** 2 * self.count * share
        self._mean += (mean - self._mean) * share
        self.count += count

    def _known(self, values: Floats) -> Floats:
        return np.where(self.overflowed | (self.count == 0), np.nan, values)

    @property
    def rmse(self) -> Floats:
        return self._known(np.sqrt(self._squares / self.count))

    @property
    def mae(self) -> Floats:
        return self._known(self._absolute / self.count)

    @property
    def max_error(self) -> Floats:
        return self._known(self._largest)

    @property
    def r2(self) -> Floats:
        """NaN for a target that is constant to within rounding."""
        varies = self._spread > self.count * (1e-14 * self._mean) ** 2
        return self._known(np.where(varies, 1.0 - self._squares / self._spread, np.nan))


class Confusion:
    """Counts by true class, then by predicted class. Missing labels are skipped."""

    def __init__(self, classes: int) -> None:
        self.matrix = np.zeros((classes, classes), dtype=np.int64)
        self.surprise = 0.0
        self.overflowed = False

    def add(self, probabilities: Floats, targets: Floats) -> None:
        self.overflowed |= not np.isfinite(probabilities).all()
        present = ~np.isnan(targets[:, 0])
        probabilities, true = probabilities[present], targets[present].argmax(axis=1)
        np.add.at(self.matrix, (true, probabilities.argmax(axis=1)), 1)
        given = probabilities[np.arange(len(true)), true]
        self.surprise -= float(np.log(np.maximum(given, np.finfo(float).tiny)).sum())


def first_overflow(outputs: Floats) -> int:
    return int((np.abs(outputs) < _LARGEST_ERROR).all(axis=1).argmin())
