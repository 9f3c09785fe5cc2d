"""Correlated residuals, as a stationary autoregression for each output, by Burg's method.

Residuals are one vector, in runs that each hold one output's readings in one piece of the data.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtbtrs
from scipy.sparse import dia_array

from netfit_engine.base.arrays import Floats, Ints

_MOST_ORDER = 10
_READINGS_PER_ORDER = 15
_STRONGEST = 1.0 - 1e-9


class Series(NamedTuple):
    outputs: Ints
    """Of each residual."""
    ages: Ints
    """How many come before it in its run."""

    def each_output(self) -> list[Ints]:
        return [np.flatnonzero(self.outputs == n) for n in np.unique(self.outputs)]

    def most_order(self, own: Ints) -> int:
        usual_age = int(np.median(self.ages[own]))
        return min(_MOST_ORDER, len(own) // _READINGS_PER_ORDER, (usual_age + 1) // 2)


class Whitening(NamedTuple):
    """The banded, lower triangular L that turns residuals into innovations of unit variance."""

    band: Floats
    """band[lag, i] is L[i + lag, i]."""
    variances: Floats
    """For each residual, that of its output's innovations."""
    totals: Floats
    """And that of its output's residuals."""

    @property
    def _matrix(self) -> "dia_array[np.float64]":
        size = self.band.shape[1]
        return dia_array((self.band, -np.arange(len(self.band))), shape=(size, size))

    def whitened(self, values: Floats) -> Floats:
        return np.asarray(self._matrix @ values)

    def transposed(self, values: Floats) -> Floats:
        return np.asarray(self._matrix.T @ values)

    def colored(self, innovations: Floats) -> Floats:
        return np.asarray(dtbtrs(self.band, innovations, uplo="L")[0])

    def root(self, weights: Floats) -> Floats:
        """R, with RᵀR the covariance of the residuals' sums under these columns of weights."""
        if len(self.band) == 1 or not weights.size:
            return np.asarray(weights / self.band[0, :, None])
        return np.asarray(dtbtrs(self.band, weights, uplo="L", trans="T")[0])


def _burg(columns: Floats, ages: Ints, order: int) -> tuple[Floats, Floats]:
    """For each order up to this one, a row of the filter from lag 0, and its innovations' variance.
    The columns' correlations are added up."""
    filters, variances = np.zeros((order + 1, order + 1)), np.empty(order + 1)
    filters[:, 0], variances[0] = 1.0, np.vdot(columns, columns) / len(columns) + 1e-300
    forward = backward = columns
    young = np.flatnonzero(ages < order)
    for lag in range(1, order + 1):
        forward, backward = forward[1:], backward[:-1]
        if len(broken := young[(young >= lag) & (ages[young] < lag)] - lag):
            forward, backward = forward.copy(), backward.copy()
            forward[broken] = backward[broken] = 0.0
        power = np.vdot(forward, forward) + np.vdot(backward, backward) + 1e-300
        reflection = min(max(-2.0 * np.vdot(forward, backward) / power, -_STRONGEST), _STRONGEST)
        forward, backward = forward + reflection * backward, backward + reflection * forward
        last = filters[lag - 1, : lag + 1]
        filters[lag, : lag + 1] = last + reflection * last[::-1]
        variances[lag] = max(variances[lag - 1] * (1.0 - reflection**2), 1e-300)
    return filters, variances


def evident_orders(residuals: Floats, series: Series) -> list[int]:
    """For each output, by Schwarz's criterion."""
    orders = []
    for own in series.each_output():
        _, variances = _burg(residuals[own], series.ages[own], series.most_order(own))
        scores = len(own) * np.log(variances) + np.arange(len(variances)) * np.log(len(own))
        orders.append(int(scores.argmin()))
    return orders


def whitening(columns: Floats, series: Series, outputs: list[Ints], orders: list[int]) -> Whitening:
    """`outputs` are the series' `each_output`. A run's first residuals get lower orders."""
    size, width = len(columns), max(orders) + 1
    rows, (variances, totals) = np.zeros((width, size + width)), np.empty((2, size))
    for own, order in zip(outputs, orders, strict=True):
        filters, by_order = _burg(columns[own], series.ages[own], order)
        scaled = filters.T / np.sqrt(by_order)
        rows[: order + 1, own] = scaled[:, np.minimum(series.ages[own], order)]
        variances[own], totals[own] = by_order[-1], by_order[0]
    return Whitening(
        np.array([row[lag : lag + size] for lag, row in enumerate(rows)]), variances, totals
    )


def correlation_time(residuals: Floats, series: Series) -> float:
    """About how many neighbouring residuals carry the evidence of one independent one."""
    correlation = max(-_burg(residuals, series.ages, 1)[0][1, 1], 0.0)
    return float((1.0 + correlation) / (1.0 - correlation))
