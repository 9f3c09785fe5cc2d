"""Finds the plan of least cost, by Gauss-Newton steps that are each a quadratic program.

    cost = Σ weight · (output − setpoint)² + Σ penalty · move² + Σ firmness · (excess over a limit)²

The states are eliminated, so the program is small and dense, which suits DAQP's dual active-set
method (Arnström, Bemporad and Axehill, 2022).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import daqp
import numpy as np

from netfit_engine.acting.columns import Limits
from netfit_engine.acting.forecast import Forecast
from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import Diverged
from netfit_engine.base.interruption import check

MOST_ITERATIONS = 30
_HALVINGS = 10
_WORTHWHILE = 5e-4
"""The share of the cost that a further step must promise."""
_LINEAR = 1e-4
"""A step that the slopes foretold this well, in squares, leaves nothing to gain."""
_RIDGE = 1e-9
_OVERFLOW = (
    "The model overflows within the horizon: it is unstable there. Use a shorter `horizon`, or "
    "train on data that covers this state."
)


class Plan(NamedTuple):
    inputs: Floats
    """(steps, free)."""
    outputs: Floats
    own: list[Floats]
    """Each member's outputs."""
    cost: float


@dataclass(frozen=True)
class Problem:
    """All is scaled. Arrays have an entry for each output, or for each input that can be set."""

    forecast: Forecast
    setpoints: Floats
    """(steps, outputs)."""
    weights: Floats
    limits: Limits
    firmness: Floats
    last: Floats
    """The inputs of the step before the plan."""
    penalties: Floats
    low: Floats
    high: Floats
    max_change: Floats

    def solved(self) -> Plan:
        plan = self._tried(np.tile(self.last, (len(self.setpoints), 1)))
        if not np.isfinite(plan.cost):
            raise Diverged(_OVERFLOW)
        for _ in range(MOST_ITERATIONS):
            check()
            slopes = self.forecast.slopes(plan.inputs, plan.own)
            step = self._step(plan, slopes)
            change = (slopes @ step.ravel()).reshape(plan.outputs.shape)
            promised = plan.cost - self._cost(plan.inputs + step, plan.outputs + change)
            better = self._tried(plan.inputs + step)
            surprise = np.square(better.outputs - plan.outputs - change).sum()
            is_last = promised <= _WORTHWHILE * plan.cost or surprise <= _LINEAR * np.vdot(
                change, change
            )
            if is_last and (better.cost <= plan.cost or promised <= _WORTHWHILE * plan.cost):
                return better if better.cost <= plan.cost else plan
            for halvings in range(_HALVINGS):
                if plan.cost - better.cost >= 0.1 * promised / 2**halvings:
                    break
                better = self._tried(plan.inputs + step / 2 ** (halvings + 1))
            if not better.cost < plan.cost * (1.0 - _WORTHWHILE / 10):
                return better if better.cost < plan.cost else plan
            plan = better
        return plan

    def _tried(self, inputs: Floats) -> Plan:
        inputs = np.minimum(np.maximum(inputs, self.low), self.high)
        outputs, own = self.forecast.run(inputs)
        return Plan(inputs, outputs, own, self._cost(inputs, outputs))

    def _moves(self, inputs: Floats) -> Floats:
        moves = inputs - self.last
        moves[1:] = inputs[1:] - inputs[:-1]
        return moves

    def _cost(self, inputs: Floats, outputs: Floats) -> float:
        by_step = np.square(outputs - self.setpoints) @ self.weights
        by_step += np.square(self._moves(inputs)) @ self.penalties
        if len(self._limited):
            by_step += np.square(self.limits.excess(outputs)) @ self.firmness
        return float(by_step.sum())

    @cached_property
    def _limited(self) -> Ints:
        """Among the outputs of all steps."""
        return np.flatnonzero(self._each_step(np.isfinite(self.limits).any(axis=0)))

    @cached_property
    def _differences(self) -> Floats:
        """From a change of the plan to that of its moves."""
        size = len(self.setpoints) * len(self.last)
        return np.eye(size) - np.eye(size, k=-len(self.last))

    def _each_step(self, values: Any) -> Any:
        return values[None].repeat(len(self.setpoints), axis=0).ravel()

    def _step(self, plan: Plan, slopes: Floats) -> Floats:
        """The unknowns are the change of the plan, and each limited output's excess."""
        size, limited, differences = plan.inputs.size, self._limited, self._differences
        moves = self._moves(plan.inputs)
        weighted = slopes.T * self._each_step(self.weights)
        penalised = differences.T * self._each_step(self.penalties)
        hessian, gradient = np.zeros((size + len(limited),) * 2), np.zeros(size + len(limited))
        hessian[:size, :size] = weighted @ slopes + penalised @ differences
        gradient[:size] = weighted @ (plan.outputs - self.setpoints).ravel()
        gradient[:size] += penalised @ moves.ravel()
        diagonal = hessian.reshape(-1)[:: len(hessian) + 1]
        diagonal[:size] += _RIDGE * (diagonal.max() or 1.0)
        lows, highs = [(self.low - plan.inputs).ravel()], [(self.high - plan.inputs).ravel()]
        rows = np.zeros((0, len(hessian)))
        if len(slowed := np.flatnonzero(self._each_step(self.max_change < np.inf))):
            rows = np.hstack([differences[slowed], np.zeros((len(slowed), len(limited)))])
            lows.append((-self.max_change - moves).ravel()[slowed])
            highs.append((self.max_change - moves).ravel()[slowed])
        if len(limited):
            diagonal[size:] = self._each_step(self.firmness)[limited]
            rows = np.vstack([rows, np.hstack([slopes[limited], -np.eye(len(limited))])])
            lows = [lows[0], np.full(len(limited), -np.inf), *lows[1:]]
            highs = [highs[0], np.full(len(limited), np.inf), *highs[1:]]
            lows.append((self.limits.low - plan.outputs).ravel()[limited])
            highs.append((self.limits.high - plan.outputs).ravel()[limited])
        unit = diagonal[:size].max()
        if not np.isfinite(unit):
            raise Diverged(_OVERFLOW)
        found, _, status, _ = daqp.solve(
            hessian / unit,
            gradient / unit,
            rows,
            np.concatenate(highs),
            np.concatenate(lows),
            primal_tol=1e-9,
        )
        if status < 0:
            raise Diverged(f"The solver found no plan (status {status}). Raise `move_penalty`.")
        return np.asarray(found[:size].reshape(plan.inputs.shape))
