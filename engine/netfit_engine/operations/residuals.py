"""Whether residuals look like noise: their correlation with themselves, and with an input."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from netfit_engine.base.arrays import Floats, Mask

MOST_LAGS = 25
_NORMAL_99 = 2.576


@dataclass
class Correlation:
    lags: list[int]
    """In steps. A positive lag pairs each residual with an earlier value."""
    values: list[float]
    bound: float
    """Unrelated series stay within ± this 99 times in 100."""


def autocorrelation(residuals: Floats, starts: Sequence[int], most: int) -> Correlation:
    """`starts` are the first rows of the sequences. No pair of rows spans two of those."""
    is_known = ~np.isnan(residuals)
    own, lags = _standardized(residuals, is_known, starts, most), range(1, most + 1)
    values = [_lagged_product(own, own, lag) for lag in lags]
    return Correlation(list(lags), values, _NORMAL_99 / sqrt(max(is_known.sum(), 1)))


def cross_correlation(
    residuals: Floats, other: Floats, starts: Sequence[int], most: int
) -> Correlation:
    """By Bartlett's formula, unrelated series give a variance of Σ ρa(k) ρb(k) / rows.

    Lags reach rows of `other` that have no residual, as between a laboratory's values.
    """
    is_known = ~np.isnan(residuals) & ~np.isnan(other)
    is_reached = ~np.isnan(other) if most else is_known
    first = _standardized(residuals, is_known, starts, most)
    second = _standardized(other, is_reached, starts, most)
    shared = sum(
        _lagged_product(first, first, lag) * _lagged_product(second, second, lag)
        for lag in range(1, most + 1)
    )
    pairs = max(is_known.sum(), 1)
    variance = max(1 + 2 * shared, 0.0) / pairs
    lags, sparseness = range(-most, most + 1), sqrt(is_reached.sum() / pairs)
    values = [sparseness * _lagged_product(first, second, lag) for lag in lags]
    return Correlation(list(lags), values, _NORMAL_99 * sqrt(variance))


def _standardized(values: Floats, is_known: Mask, starts: Sequence[int], most: int) -> Floats:
    """Centred and of length 1. Zeros stand for unknown rows, and `most` lead into each sequence."""
    centred = np.zeros(len(values))
    if is_known.any():
        known = values[is_known] / (np.abs(values[is_known]).max() or 1.0)
        centred[is_known] = known - known.mean()
    centred /= np.linalg.norm(centred) or 1.0
    return np.insert(centred, np.repeat(starts, most), 0.0)


def _lagged_product(first: Floats, second: Floats, lag: int) -> float:
    """Σ first[t] · second[t − lag]"""
    if lag < 0:
        return _lagged_product(second, first, -lag)
    return float(first[lag:] @ second[: len(second) - lag])
