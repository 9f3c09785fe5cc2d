"""BFGS and L-BFGS with a strong-Wolfe line search (Nocedal and Wright 2006, chapters 3, 6 and 7).

Both learn the inverse Hessian from steps s and gradient changes y. BFGS holds it as a matrix;
L-BFGS keeps the last few pairs.
"""

import warnings
from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np
from scipy.optimize import LbfgsInvHessProduct, line_search

from netfit_engine.arrays import Floats
from netfit_engine.optimizers.interface import Objective, OptimizerState, Step

Memory = dict[str, Floats]

_PAIRS = 20
_HUGE = 1e100
"""Stands for an overflow, which the search could not interpolate."""
_SUFFICIENT_DECREASE = 1e-4

# A failed search is handled below. The warning's class is private to SciPy.
warnings.filterwarnings("ignore", "The line search algorithm|Rounding errors prevent the line")


def _search(
    objective: Objective, point: Floats, value: float, gradient: Floats, direction: Floats
) -> tuple[Floats, float, Floats] | None:
    """The point, value and gradient where the search ends."""

    @lru_cache(maxsize=2)
    def at(length: float) -> tuple[float, Floats]:
        return objective.gradient(point + length * direction)

    slope = float(gradient @ direction)

    # The search runs along one coordinate, so that SciPy's separate calls share one evaluation.
    def value_at(x: Floats) -> float:
        return min(at(x[0])[0], _HUGE)

    def slope_at(x: Floats) -> Floats:
        along = float(at(x[0])[1] @ direction)
        return np.array([along if abs(along) < _HUGE else _HUGE])

    length = line_search(
        value_at,
        slope_at,
        np.zeros(1),
        np.ones(1),
        np.array([slope]),
        value,
        c1=_SUFFICIENT_DECREASE,
        maxiter=30,
    )[0]
    if length is None:  # a cliff or a kink: settle for any sufficient decrease
        lengths = (0.25**power for power in range(30))
        length = next(
            (x for x in lengths if at(x)[0] < value + _SUFFICIENT_DECREASE * x * slope), None
        )
    if length is None or not at(length)[0] < value:
        return None
    return point + length * direction, *at(length)


class _QuasiNewton(ABC):
    @abstractmethod
    def _apply(self, memory: Memory, gradient: Floats) -> Floats:
        """The inverse Hessian times the gradient."""

    @abstractmethod
    def _update(self, memory: Memory, s: Floats, y: Floats) -> Memory: ...

    def step(self, objective: Objective, point: Floats, state: OptimizerState) -> Step | None:
        memory = dict(state.vectors)
        penalties, gradient = memory.pop("penalties", None), memory.pop("gradient", None)
        if gradient is None or penalties is None or (penalties != objective.penalties).any():
            value, gradient = objective.gradient(point)
        else:
            value = state.scalars["value"]
        norm = float(np.linalg.norm(gradient))
        if not 0.0 < norm < np.inf:
            return None
        found = memory and _search(
            objective, point, value, gradient, -self._apply(memory, gradient)
        )
        if not found:
            memory = {}
            found = _search(objective, point, value, gradient, -gradient / norm)
        if not found:
            return None
        reached, value, new_gradient = found
        s, y = reached - point, new_gradient - gradient
        if s @ y > 1e-12 * np.linalg.norm(s) * np.linalg.norm(y):
            memory = self._update(memory, s, y)
        vectors = {**memory, "gradient": new_gradient, "penalties": objective.penalties}
        return Step(reached, value, OptimizerState(scalars={"value": value}, vectors=vectors))


class Bfgs(_QuasiNewton):
    def _apply(self, memory: Memory, gradient: Floats) -> Floats:
        return memory["inverse"].reshape(len(gradient), -1) @ gradient

    def _update(self, memory: Memory, s: Floats, y: Floats) -> Memory:
        sy = s @ y
        inverse = memory["inverse"].reshape(len(s), -1) if memory else np.eye(len(s)) * sy / (y @ y)
        hy = inverse @ y
        # The update is t·sᵀ + s·tᵀ, which is one product of rank two.
        t = (0.5 * (1.0 + y @ hy / sy) * s - hy) / sy
        updated = np.stack([t, s], axis=1) @ np.stack([s, t])
        updated += inverse
        return {"inverse": updated.ravel()}


class LimitedBfgs(_QuasiNewton):
    def _apply(self, memory: Memory, gradient: Floats) -> Floats:
        s, y = (memory[name].reshape(-1, len(gradient)) for name in "sy")
        # SciPy starts from the identity; scaling y and the result starts from γI instead.
        gamma = (s[-1] @ y[-1]) / (y[-1] @ y[-1])
        product: Floats = gamma * LbfgsInvHessProduct(s, gamma * y).matvec(gradient)
        return product

    def _update(self, memory: Memory, s: Floats, y: Floats) -> Memory:
        kept = (_PAIRS - 1) * len(s)
        return {
            name: np.concatenate([memory.get(name, s[:0])[-kept:], newest])
            for name, newest in (("s", s), ("y", y))
        }
