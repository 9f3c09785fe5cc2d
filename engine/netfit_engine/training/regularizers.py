"""The penalties on a run's parameters: fixed, or set by the evidence (MacKay 1992; Foresee and
Hagan 1997).

The weights of a group g have a Gaussian prior, which adds ½ α_g |w_g|² to the loss. With H = JᵀJ,
the data determine γ_g = Σ (1 − α_g [(H + diag α)⁻¹]ᵢᵢ) of the group's weights. The evidence is
highest where the noise variance is σ² = SSE / (N − Σγ) and α_g = σ² γ_g / |w_g|².
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.dynamics.colored import ColoredLoss
from netfit_engine.dynamics.loss import Loss
from netfit_engine.optimizers.interface import Quadratic
from netfit_engine.training.options import Tuning
from netfit_engine.training.run import Run, Stage
from netfit_engine.training.schedule import Regularizer, Schedule

_LEAST_EVIDENCE = 16
"""With fewer scored values, the evidence would explain them all as noise."""
_WARMUP = 5
_PERIOD = 3
_FIRST_PRECISION = 0.01
"""Of the wide prior that the warm-up uses."""
_FIXED_PRECISION = 0.1
_PSEUDO_COUNT = 0.1
_PSEUDO_SQUARES = 0.01
"""Each group also counts a fraction of an imagined weight, which bounds its penalty."""
_MOST_CORRELATED = 10.0
"""The evidence counts up to this many correlated residuals as one."""


@dataclass(frozen=True)
class FixedPenalty:
    loss: Loss
    factor: float

    def first(self, error: float) -> Floats:
        penalties = np.zeros(self.loss.size)
        penalties[: self.loss.weight_count] = self.factor
        return penalties

    def next(self, run: Run, local: Quadratic | None) -> Floats:
        return run.penalties


class Evidence:
    def __init__(self, schedule: Schedule, stage: Stage, tuning: Tuning) -> None:
        self._schedule, self._stage, self._tuning = schedule, stage, tuning
        self._loss = schedule.loss(stage)
        self._inputs_of_one_layer = schedule.dynamics.inputs if schedule.is_one_layer else 0

    def _prior(self, precision: float, error: float) -> Floats:
        """One static layer starts as if its inputs shared the targets' variance. Under a wider
        prior, many inputs would fit the noise, and the evidence would see none left."""
        precision = self._inputs_of_one_layer or precision
        noise = max(min(error, 1.0), 1e-30)
        return np.full(self._loss.size, precision * self._tuning.penalty_scale * noise)

    def first(self, error: float) -> Floats:
        """A wide prior, so that the first steps find the structure."""
        return self._prior(_FIRST_PRECISION, error)

    def next(self, run: Run, local: Quadratic | None) -> Floats:
        age = run.stage_iteration
        if local is None:
            # With no curvature at hand, the prior's width is fixed and only the noise is updated.
            return run.penalties if age % 10 else self._prior(_FIXED_PRECISION, run.now.error)
        if self._schedule.is_one_layer and age:  # each step all but solves it
            return self._reestimated(run.now.point, run.penalties, local)
        if age < _WARMUP:
            return self.first(run.now.error)
        if (age - _WARMUP) % _PERIOD:
            return run.penalties
        return self._reestimated(run.now.point, run.penalties, local)

    @cached_property
    def _groups(self) -> Ints:
        return self._schedule.groups(self._stage)

    def _reestimated(self, point: Floats, penalties: Floats, local: Quadratic) -> Floats:
        """Parameters past the groups are initial states, whose prior has unit variance."""
        groups, size, loss = self._groups, len(self._groups), self._loss
        try:
            variances = local.curvature.factor(penalties).inverse_diagonal()[:size]
        except np.linalg.LinAlgError:
            return penalties
        determined = np.bincount(groups, np.clip(1.0 - penalties[:size] * variances, 0.0, 1.0))
        noise = self._tuning.penalty_scale
        if self._schedule.dynamics.memory:
            noise *= min(_correlation_time(loss, point), _MOST_CORRELATED)
        freedom = max(loss.count - determined.sum(), 0.05 * loss.count)
        noise *= loss.likelihood.dispersion(local.value, freedom)
        squares = np.bincount(groups, point[:size] ** 2)
        imagined = _PSEUDO_SQUARES / (self._inputs_of_one_layer or 1)
        by_group = noise * (determined + _PSEUDO_COUNT) / (squares + imagined)
        return np.append(by_group[groups], np.full(len(point) - size, noise))


def regularizer_for(schedule: Schedule, stage: Stage, tuning: Tuning) -> Regularizer:
    if own := schedule.regularizer(stage):
        return own
    loss, asked = schedule.loss(stage), schedule.training.regularization
    if asked != "bayesian":
        return FixedPenalty(loss, asked)
    if loss.count < _LEAST_EVIDENCE:
        return FixedPenalty(loss, 0.0)
    return Evidence(schedule, stage, tuning)


def _correlation_time(loss: Loss, point: Floats) -> float:
    """The number of neighbouring residuals that carry the evidence of one independent one."""
    if loss.likelihood.task != "regression" or isinstance(loss, ColoredLoss):
        return 1.0
    residuals = np.nan_to_num(loss.outputs(point) - loss.rows.targets)[loss.rows.weights > 0]
    lagged, squares = np.vdot(residuals[1:], residuals[:-1]), np.vdot(residuals, residuals)
    correlation = min(max(float(lagged / squares), 0.0), 0.999) if 0 < squares < np.inf else 0.0
    return (1.0 + correlation) / (1.0 - correlation)
