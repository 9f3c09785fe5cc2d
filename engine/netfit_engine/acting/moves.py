"""Finds the plan of least cost, by Gauss-Newton steps that are each a quadratic program.

    cost = Σ weight · (output − setpoint)² + Σ penalty · move² + Σ firmness · (excess over a limit)²

The states are eliminated, so the program is small and dense, which suits DAQP's dual active-set
method (Arnström, Bemporad and Axehill, 2022). All is scaled, and flat: one step after another.
"""

from functools import lru_cache
from typing import NamedTuple

import daqp
import numpy as np

from netfit_engine.acting.columns import Limits
from netfit_engine.acting.forecast import Forecast
from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import Diverged
from netfit_engine.base.interruption import check

MOST_ITERATIONS = 30
_HALVINGS = 10
_WORTHWHILE = 5e-4
"""The share of the cost that a further step must promise."""
_LINEAR = 2e-5
"""A step that the slopes foretold this well, in squares, leaves nothing to gain."""
_RIDGES = (1e-12, 1e-7, 1e-3)


class Goals(NamedTuple):
    """Arrays have an entry for each output."""

    setpoints: Floats
    """(steps, outputs)."""
    weights: Floats
    limits: Limits | None
    firmness: Floats
    late_steps: int
    """Before the inputs take effect."""


class Means(NamedTuple):
    """For each input that can be set."""

    last: Floats
    """In the step before the plan."""
    penalties: Floats
    low: Floats
    high: Floats
    max_change: Floats | None


class Plan(NamedTuple):
    inputs: Floats
    outputs: Floats
    own: list[Floats]
    """Each member's (steps, outputs), if it was run."""
    cost: float


class Problem:
    def __init__(self, forecast: Forecast, goals: Goals, means: Means) -> None:
        steps, free = len(goals.setpoints), len(means.last)

        def at_each_step(*values: Floats) -> Floats:
            return np.array(values)[:, None].repeat(steps, axis=1).reshape(len(values), -1)

        self._forecast, self._setpoints = forecast, goals.setpoints.ravel()
        self._held, self._penalties, self._low, self._high = at_each_step(*means[:4])
        self._weights, self._firmness = at_each_step(goals.weights, goals.firmness)
        self._limits = Limits(*at_each_step(*goals.limits)) if goals.limits else None
        self._max_change = None if means.max_change is None else at_each_step(means.max_change)[0]
        self._late = goals.late_steps * len(goals.weights)
        self._differences = _differences(steps, free)
        self._move_hessian = (self._differences.T * self._penalties).dot(self._differences)

    def solved(self) -> Plan:
        plan = self._tried(self._held)
        if not np.isfinite(plan.cost):
            raise Diverged(
                "The model overflows within the horizon: it is unstable there. Use a shorter "
                "`horizon`, or train on data that covers this state."
            )
        if self._limits and self._late:
            # To mend these, a plan would use the response that starts the wrong way, at every step.
            lost = np.flatnonzero(self._limits.excess(plan.outputs)[: self._late])
            self._limits.low[lost], self._limits.high[lost] = -np.inf, np.inf
            plan = plan._replace(cost=self._cost(plan.inputs, plan.outputs))
        if (slopes := self._forecast.constant_slopes) is not None:
            step = self._step(plan, slopes)
            inputs, outputs = plan.inputs + step, plan.outputs + slopes.dot(step)
            return Plan(inputs, outputs, [], self._cost(inputs, outputs))
        for _ in range(MOST_ITERATIONS):
            check()
            slopes = self._forecast.slopes(plan.inputs, plan.own)
            step = self._step(plan, slopes)
            change, better = slopes.dot(step), self._tried(plan.inputs + step)
            surprise = better.outputs - plan.outputs - change
            if better.cost <= plan.cost and surprise.dot(surprise) <= _LINEAR * change.dot(change):
                return better
            promised = plan.cost - self._cost(plan.inputs + step, plan.outputs + change)
            for halvings in range(_HALVINGS if promised > _WORTHWHILE * plan.cost else 0):
                if plan.cost - better.cost >= 0.1 * promised / 2**halvings:
                    break
                better = self._tried(plan.inputs + step / 2 ** (halvings + 1))
            if not better.cost < plan.cost:
                return plan
            if promised <= _WORTHWHILE * plan.cost:
                return better
            plan = better
        return plan

    def _tried(self, inputs: Floats) -> Plan:
        inputs = np.minimum(np.maximum(inputs, self._low), self._high)
        outputs, own = self._forecast.run(inputs)
        return Plan(inputs, outputs, own, self._cost(inputs, outputs))

    def _cost(self, inputs: Floats, outputs: Floats) -> float:
        errors, away = outputs - self._setpoints, inputs - self._held
        cost = errors.dot(self._weights * errors) + away.dot(self._move_hessian.dot(away))
        if self._limits:
            excess = self._limits.excess(outputs)
            cost += excess.dot(self._firmness * excess)
        return float(cost)

    def _step(self, plan: Plan, slopes: Floats) -> Floats:
        away, weighted = plan.inputs - self._held, slopes.T * self._weights
        hessian = weighted.dot(slopes) + self._move_hessian
        gradient = weighted.dot(plan.outputs - self._setpoints) + self._move_hessian.dot(away)
        low, high, rows = self._low - plan.inputs, self._high - plan.inputs, hessian[:0]
        if self._max_change is not None:
            is_slow = self._max_change < np.inf
            rows, most = self._differences[is_slow], self._max_change[is_slow]
            moves = rows.dot(away)
            low, high = np.append(low, -most - moves), np.append(high, most - moves)
        program = _Program(hessian, gradient, rows, low, high)
        if self._limits:
            room = Limits(self._limits.low - plan.outputs, self._limits.high - plan.outputs)
            program = program.with_soft_limits(slopes, room, self._firmness)
        return program.minimum()[: len(away)]


class _Program(NamedTuple):
    """The first of the bounds are on the unknowns, and the others on their products with `rows`."""

    hessian: Floats
    gradient: Floats
    rows: Floats
    low: Floats
    high: Floats

    def with_soft_limits(self, rows: Floats, limits: Limits, firmness: Floats) -> "_Program":
        """Each limited row's excess is one more unknown."""
        is_limited = (limits.low > -np.inf) | (limits.high < np.inf)
        size, count = len(self.gradient), int(is_limited.sum())
        hessian = np.diag(np.append(np.zeros(size), firmness[is_limited]))
        hessian[:size, :size], free = self.hessian, np.full(count, np.inf)
        hard, soft = np.zeros((len(self.rows), count)), -np.eye(count)
        return _Program(
            hessian,
            np.append(self.gradient, np.zeros(count)),
            np.block([[self.rows, hard], [rows[is_limited], soft]]),
            np.concatenate([self.low[:size], -free, self.low[size:], limits.low[is_limited]]),
            np.concatenate([self.high[:size], free, self.high[size:], limits.high[is_limited]]),
        )

    def minimum(self) -> Floats:
        """With no penalty on moves it can be too flat to solve, until a ridge is added."""
        size = len(self.gradient)
        unit = self.hessian.trace() / size or 1.0
        for ridge in _RIDGES if np.isfinite(unit) else ():
            hessian = self.hessian / unit
            hessian.ravel()[:: size + 1] += ridge
            found, _, status, _ = daqp.solve(
                hessian, self.gradient / unit, self.rows, self.high, self.low, primal_tol=1e-9
            )
            if status > 0:
                return np.asarray(found)
        raise Diverged(
            "No plan was found, since the request's numbers or the model's slopes differ too much "
            "in size. Check the units, or use a shorter `horizon`."
        )


@lru_cache(maxsize=4)
def _differences(steps: int, free: int) -> Floats:
    """From a plan, less the last inputs, to its moves."""
    return np.eye(steps * free) - np.eye(steps * free, k=-free)
