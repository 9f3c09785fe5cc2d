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
_RIDGE = 1e-10
_OVERFLOW = (
    "The model overflows within the horizon: it is unstable there. Use a shorter `horizon`, or "
    "train on data that covers this state."
)


class Goals(NamedTuple):
    """For each output."""

    setpoints: Floats
    """(steps, outputs)."""
    weights: Floats
    limits: Limits | None
    firmness: Floats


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
        self._differences = _differences(steps, free)
        self._move_hessian = (self._differences.T * self._penalties).dot(self._differences)

    def solved(self) -> Plan:
        plan = self._tried(self._held)
        if not np.isfinite(plan.cost):
            raise Diverged(_OVERFLOW)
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
        """DAQP's first bounds are on the unknowns, and the others on the products with `rows`."""
        away, weighted = plan.inputs - self._held, slopes.T * self._weights
        hessian = weighted.dot(slopes) + self._move_hessian
        gradient = weighted.dot(plan.outputs - self._setpoints) + self._move_hessian.dot(away)
        if not np.isfinite(unit := hessian.trace() / len(away) or 1.0):
            raise Diverged(_OVERFLOW)
        hessian.ravel()[:: len(away) + 1] += _RIDGE * unit
        low, high, rows = self._low - plan.inputs, self._high - plan.inputs, hessian[:0]
        if self._max_change is not None:
            is_slow = self._max_change < np.inf
            rows, most = self._differences[is_slow], self._max_change[is_slow]
            low, high = (
                np.append(low, -most - rows.dot(away)),
                np.append(high, most - rows.dot(away)),
            )
        if self._limits:  # each limited output's excess is one more unknown
            is_limited = (self._limits.low > -np.inf) | (self._limits.high < np.inf)
            size, count = len(away), int(is_limited.sum())
            whole = np.diag(np.append(np.zeros(size), self._firmness[is_limited]))
            whole[:size, :size] = hessian
            hessian, gradient = whole, np.append(gradient, np.zeros(count))
            rows = np.block(
                [[rows, np.zeros((len(rows), count))], [slopes[is_limited], -np.eye(count)]]
            )
            low, high = (
                np.concatenate(
                    [
                        ends[:size],
                        np.full(count, far),
                        ends[size:],
                        (limit - plan.outputs)[is_limited],
                    ]
                )
                for ends, far, limit in zip(
                    (low, high), (-np.inf, np.inf), self._limits, strict=True
                )
            )
        found, _, status, _ = daqp.solve(
            hessian / unit, gradient / unit, rows, high, low, primal_tol=1e-9
        )
        if status < 0:
            raise Diverged(f"The solver found no plan (status {status}). Raise `move_penalty`.")
        return np.asarray(found[: len(away)])


@lru_cache(maxsize=4)
def _differences(steps: int, free: int) -> Floats:
    """From a plan, less the last inputs, to its moves."""
    return np.eye(steps * free) - np.eye(steps * free, k=-free)
