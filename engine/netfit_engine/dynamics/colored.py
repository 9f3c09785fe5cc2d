"""The loss of a network whose residuals are a drifting disturbance (Box and Jenkins).

A free run explains everything by the inputs, so under feedback it learns the controller's inverse.
Here the residuals e of each target follow A(q) e = ε, and the loss is that of the innovations ε
(Ljung, System Identification, chapter 13). A is solved by least squares at every point, so a point
holds no more parameters, and the gradient may treat A as fixed.

A has a root at 1. Otherwise slow modes of the network could trade places with the drift, and its
gains would mean nothing. But then ε says nothing of the level. So every few rows are *anchors*,
which hold the output to that of a pilot model, the more loosely the larger the disturbance.
"""

import math
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics.loss import NO_OUTPUTS, Loss, RowFilter
from netfit_engine.dynamics.noise import NoiseModel, filtered, is_scored
from netfit_engine.kernels.whitening import whiten_rows
from netfit_engine.optimizers.interface import Descent, Precision, Quadratic

_ANCHOR_SPACING = 20
_SLACK = 0.3
"""The pilot's error is taken to be this share of the disturbance."""


class _Fit(NamedTuple):
    value: float
    filters: Floats
    """(targets, taps): each A from lag 0, scaled so that the loss's slope is that of ½ Σ ε²."""
    anchor_gains: Floats
    """The same for the anchors' misses."""


def anchor_rows(scored: Mask) -> Mask:
    return np.asarray(scored & (np.cumsum(scored, axis=0) % _ANCHOR_SPACING == 1))


def anchor_spreads(disturbance: Floats, scored: Mask) -> Floats:
    """How far each target's anchors may be missed."""
    squares = np.sum(disturbance**2, axis=0, where=scored)
    return np.asarray(np.fmax(_SLACK * np.sqrt(squares / scored.sum(axis=0)), 1e-6))


class ColoredLoss(Loss):
    def __init__(self, pilot: Loss, targets: Floats) -> None:
        """The targets of `pilot` are the real `targets` without their disturbance."""
        state_size = (pilot.size - pilot.weight_count) // max(pilot.learned_states, 1)
        super().__init__(pilot.rows, pilot.rollout, pilot.weight_count, state_size)
        self.pilot, self._columns = pilot, pilot.weight_count + state_size + 1
        self._scored, self._roots = is_scored(self.rows), np.sqrt(self.rows.weights)[:, None]
        self._is_anchor = anchor_rows(self._scored)
        self._noise = NoiseModel(self.rows, self.rollout.sequences, skipped=self._is_anchor)
        self._disturbance = self._weighted(targets - self.rows.targets)
        self._spreads = anchor_spreads(self._disturbance, self._scored)

    def _weighted(self, values: Floats) -> Floats:
        return np.where(self._scored, values * self._roots, 0.0)

    def _fit(self, misses: Floats) -> _Fit | None:
        """The likelihood, in the form of a sum of squares. None after an overflow."""
        if not np.abs(misses).max() < 1e100:
            return None
        filters, variances = self._noise.fit(misses - self._disturbance)
        count = int(self._noise.counts.sum())
        strain = float(np.sum((self._is_anchor * misses / self._spreads) ** 2))
        variance = np.exp(self._noise.counts @ np.log(variances) / count)
        stretched = variance * (1.0 + strain / count)
        filters *= np.sqrt(stretched / variances)[:, None]
        return _Fit(0.5 * count * stretched, filters, np.sqrt(variance) / self._spreads)

    def _misses(self, outputs: Floats) -> Floats:
        return self._weighted(outputs - self.rows.targets)

    def value(self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS) -> float:
        outputs = outputs if len(outputs) else np.zeros_like(self.rows.targets)
        self.pilot.value(point, cores, outputs)
        fit = self._fit(self._misses(outputs))
        return fit.value if fit else math.inf

    def gradient(
        self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS
    ) -> tuple[float, Floats]:
        misses = self._misses(outputs if len(outputs) else self.pilot.outputs(point))
        if not (fit := self._fit(misses)):
            return math.inf, np.full(self.size, np.nan)
        # Filtered forwards and then backwards, the residuals are the loss's slope at the outputs.
        innovations = self._noise.has_innovation * filtered(misses - self._disturbance, fit.filters)
        slopes = filtered(innovations[::-1], fit.filters)[::-1]
        slopes += self._is_anchor * fit.anchor_gains**2 * misses
        np.divide(slopes, self._roots, out=slopes, where=self._roots > 0)
        return fit.value, self.pilot.gradient(point, cores, self.rows.targets + slopes)[1]

    def quadratic(
        self,
        point: Floats,
        cores: Cores,
        precision: Precision = np.float64,
        row_filter: RowFilter | None = None,
    ) -> Quadratic:
        if not (fit := self._fit(self._misses(self.pilot.outputs(point)))):
            return self.pilot.quadratic(point, cores)._replace(value=math.inf)
        # The Jacobian has a row for each scored value.
        scored = self._scored
        targets, runs = np.nonzero(scored)[1].copy(), self._noise.runs[scored]
        gains = np.where(self._noise.has_innovation, np.nan, self._is_anchor * fit.anchor_gains)[
            scored
        ]
        shifts = (self._noise.has_innovation * filtered(self._disturbance, fit.filters))[scored]
        past, done = np.zeros((fit.filters.size, self._columns)), 0

        def whiten(rows: Floats) -> None:
            nonlocal done
            part = slice(done, done + len(rows))
            whiten_rows(rows, targets[part], runs[part], gains[part], fit.filters, past)
            rows[:, self._columns - 1] -= shifts[part]
            done = part.stop

        return self.pilot.quadratic(point, cores, row_filter=whiten)._replace(value=fit.value)

    def state_quadratic(self, point: Floats) -> Quadratic:
        return self.pilot.state_quadratic(point)

    def epoch(
        self, point: Floats, memory: Floats, penalties: Floats, descent: Descent, cores: Cores
    ) -> tuple[float, Floats, Floats]:
        raise NotImplementedError("online descent keeps to the pilot's targets")
