"""A pilot model: a linear ARX model of high order, of the columns' changes or of their levels.

It takes one least-squares solve, and is consistent under feedback and drift (Ljung, System
Identification, section 13.4). It tells feedback, cleans a record for the first stages of training,
and says how well a record determines the gains.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.data.gaps import interpolated
from netfit_engine.data.samples import Samples
from netfit_engine.dynamics.forward import simulate
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from netfit_engine.training.schedules.regressors import lagged

_MOST_ORDER = 40
_MOST_REGRESSORS = 240
_MOST_ROWS = 20_000
_ROWS_PER_REGRESSOR = 8
_LEAST_MEASURED = 0.5
_RUNAWAY = 100.0


def levels_of(samples: Samples) -> Floats:
    """Of the inputs and then the targets, about their means. Short gaps are bridged."""
    signals = _signals(samples)
    return np.asarray(signals - np.einsum("ij->j", signals) / len(signals))  # quicker than `mean`


def changes_of(samples: Samples) -> Floats:
    signals = _signals(samples)
    return np.diff(signals, axis=0, prepend=signals[:1])


def _signals(samples: Samples) -> Floats:
    return np.hstack([samples.inputs, interpolated(samples.targets)])


def rows_with_a_past(samples: Samples, steps: int) -> Ints:
    """A bounded number of them, spread over the record."""
    lengths = [len(rows) for rows in samples.sequences]
    starts = np.repeat([rows.start for rows in samples.sequences], lengths)
    rows = np.flatnonzero(np.arange(len(starts)) - starts > steps)
    rows = rows[~np.isnan(samples.targets[rows]).any(axis=1)]
    return rows[:: len(rows) // _MOST_ROWS + 1]


def as_read(samples: Samples) -> Samples:
    """For a pilot, which reads from delay 1. With no feedback an input may act within its own row,
    so it is moved a row earlier."""
    if samples.feedback:
        return samples
    rows = np.arange(1, len(samples.inputs) + 1)
    rows[[sequence.stop - 1 for sequence in samples.sequences]] -= 1
    return replace(samples, inputs=samples.inputs[rows])


@dataclass(frozen=True)
class Pilot:
    coefficients: Floats
    """(order, inputs + targets, targets), from delay 1. The input at delay 0 is not read."""
    inverse_gram: Floats
    variances: Floats
    """Of each target's innovations."""
    signals_of: Callable[[Samples], Floats]

    @classmethod
    def of(
        cls, samples: Samples, signals_of: Callable[[Samples], Floats] = changes_of
    ) -> Self | None:
        """With the order that Akaike's criterion picks. None where the data is too short, too wide
        or too full of gaps."""
        channels, longest = sum(samples.widths), max(map(len, samples.sequences))
        if samples.is_classification or np.isnan(samples.targets).mean() > _LEAST_MEASURED:
            return None
        affordable = min(_MOST_REGRESSORS, len(samples.targets) // (2 * _ROWS_PER_REGRESSOR))
        most = min(_MOST_ORDER, affordable // channels, longest // 3)
        rows = rows_with_a_past(samples, most)
        if most < 2 or len(rows) < _ROWS_PER_REGRESSOR * most * channels:
            return None
        signals = signals_of(samples)
        known, wanted = lagged(signals, rows, 1, most), signals[rows, samples.widths[0] :]
        gram = known.T @ known
        gram += np.diag(1e-9 * gram.diagonal() + 1e-12)
        # The factor's leading blocks solve every lower order too.
        factor = cho_factor(gram, lower=True)[0]
        products = known.T @ wanted
        parts = solve_triangular(factor, products, lower=True)
        explained = np.cumsum(parts**2, axis=0)[channels - 1 :: channels]
        variances = np.maximum((wanted**2).sum(axis=0) - explained, 1e-20) / len(rows)
        costs = 2 * channels * np.arange(most) + len(rows) * np.log(variances).mean(axis=1)
        order = int(costs.argmin()) + 1
        size = order * channels
        inverse = cho_solve((factor[:size, :size], True), np.eye(size))
        coefficients = inverse @ products[:size]
        return cls(
            coefficients.reshape(order, channels, -1), inverse, variances[order - 1], signals_of
        )

    def or_stationary(self, samples: Samples) -> Self:
        """A model of the levels, if the disturbance clearly returns to its mean: a test for
        cointegration. Changes alone would then waste what the levels say of the gains."""
        stationary = self.of(samples, levels_of)
        if stationary is None:
            return self
        rows = min(len(samples.targets), _MOST_ROWS)
        evidence = rows * np.log(self.variances / stationary.variances).min()
        return stationary if evidence > 20 + 4 * sum(samples.widths) else self

    @property
    def order(self) -> int:
        return len(self.coefficients)

    @property
    def _inputs(self) -> int:
        return int(self.coefficients.shape[1] - self.coefficients.shape[2])

    def innovations(self, samples: Samples) -> Floats:
        """Zero in each sequence's first rows."""
        signals, found = self.signals_of(samples), np.zeros_like(samples.targets)
        rest = signals[:, self._inputs :].copy()
        for delay, matrix in enumerate(self.coefficients, 1):
            rest[delay:] -= signals[:-delay] @ matrix
        for sequence in samples.sequences:
            rows = slice(sequence.start + self.order + 1, sequence.stop)
            found[rows] = rest[rows]
        return found

    def without_disturbance(self, samples: Samples) -> Floats:
        """Its free run, with its innovations as the only noise. A sequence in which it runs away
        stays as it is."""
        inputs, outputs = samples.widths
        delays = tuple(range(1, self.order + 1))
        links = (Connection(INPUT, 0, delays), Connection(0, 0, delays))
        graph = Graph(inputs, (Layer(outputs, "linear", bias=False),), links)
        weights = np.append(self.coefficients[:, :inputs], self.coefficients[:, inputs:])
        centre = samples.inputs.mean(axis=0)
        targets = interpolated(samples.targets)
        level, run = targets.mean(axis=0), targets.copy()
        bound = _RUNAWAY * np.abs(targets - level).max()
        for sequence in samples.sequences:
            rows, state = slice(sequence.start, sequence.stop), np.zeros(graph.state_size)
            graph.past(state, INPUT)[:] = samples.inputs[sequence.start] - centre
            graph.past(state, 0)[:] = targets[sequence.start] - level
            free = level + simulate(graph, weights, samples.inputs[rows] - centre, state).outputs
            if np.abs(free - level).max() < bound:
                run[rows] = free
        run += self.innovations(samples) + level - run.mean(axis=0)
        return np.where(np.isnan(samples.targets), np.nan, run)

    def steady_gain(self) -> tuple[Floats, Floats]:
        """The gains (inputs, targets), and their standard errors by the delta method."""
        by_input, by_output = np.split(self.coefficients.sum(axis=0), [self._inputs])
        amplification = np.linalg.pinv(np.eye(len(by_output)) - by_output)
        gains = by_input @ amplification
        slopes = np.tile(np.hstack([np.eye(self._inputs), gains]), self.order)
        spread = np.einsum("ij,jk,ik->i", slopes, self.inverse_gram, slopes)
        return gains, np.sqrt(np.outer(spread.clip(0.0), self.variances @ amplification**2))
