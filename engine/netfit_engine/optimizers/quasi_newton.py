"""BFGS and L-BFGS with a strong-Wolfe line search (Nocedal and Wright 2006, chapters 3, 6 and 7).

Both learn the inverse Hessian from steps s and gradient changes y. BFGS holds it as a matrix;
L-BFGS keeps the last few pairs.
"""

from abc import abstractmethod
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy.optimize import LbfgsInvHessProduct, line_search

from netfit_engine.base.arrays import Floats
from netfit_engine.base.schema import Packed, Vector
from netfit_engine.optimizers.interface import (
    Objective,
    Optimizer,
    ProblemSize,
    Progress,
    Step,
    Traits,
)

_PAIRS = 20
_HUGE = 1e100
"""Stands for an overflow, which the search could not interpolate."""
_SUFFICIENT_DECREASE = 1e-4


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


class Secants(Packed):
    kind: Literal["secants"] = "secants"
    value: float
    gradient: Vector
    penalties: Vector
    """That the value and the gradient hold for."""
    memory: Vector | None
    """What the steps so far have taught of the inverse Hessian."""


class _QuasiNewton(Optimizer[Secants]):
    @abstractmethod
    def _apply(self, memory: Floats, gradient: Floats) -> Floats:
        """The inverse Hessian times the gradient."""

    @abstractmethod
    def _update(self, memory: Floats | None, s: Floats, y: Floats) -> Floats: ...

    def precision(self, state: Secants | None, penalties: Floats) -> None:
        return None

    def step(
        self, objective: Objective, point: Floats, state: Secants | None, progress: Progress
    ) -> Step[Secants] | None:
        if state and np.array_equal(state.penalties, objective.penalties):
            value, gradient = state.value, state.gradient
        else:
            value, gradient = objective.gradient(point)
        norm = float(np.linalg.norm(gradient))
        if not 0.0 < norm < np.inf:
            return None
        found, memory = None, state.memory if state else None
        if memory is not None:
            found = _search(objective, point, value, gradient, -self._apply(memory, gradient))
        if not found:
            memory = None
            found = _search(objective, point, value, gradient, -gradient / norm)
        if not found:
            return None
        reached, value, slope = found
        s, y = reached - point, slope - gradient
        if s @ y > 1e-12 * np.linalg.norm(s) * np.linalg.norm(y):
            memory = self._update(memory, s, y)
        state = Secants(value=value, gradient=slope, penalties=objective.penalties, memory=memory)
        return Step(reached, value, state)


class Bfgs(_QuasiNewton):
    """Its memory is the matrix."""

    traits = Traits(
        name="bfgs",
        state=Secants,
        has_small_state=False,
        is_dense=True,
        is_online=False,
        stage_iterations=2000,
    )

    @staticmethod
    def matrix_floats(size: ProblemSize) -> int:
        return 2 * size.runs * size.weights**2

    def _apply(self, memory: Floats, gradient: Floats) -> Floats:
        return memory.reshape(len(gradient), -1) @ gradient

    def _update(self, memory: Floats | None, s: Floats, y: Floats) -> Floats:
        sy = s @ y
        inverse = np.eye(len(s)) * sy / (y @ y) if memory is None else memory.reshape(len(s), -1)
        hy = inverse @ y
        # The update is t·sᵀ + s·tᵀ, which is one product of rank two.
        t = (0.5 * (1.0 + y @ hy / sy) * s - hy) / sy
        updated: Floats = np.stack([t, s], axis=1) @ np.stack([s, t])
        updated += inverse
        return updated.ravel()


class LimitedBfgs(_QuasiNewton):
    """Its memory is s, y, s, y, …, oldest first."""

    traits = replace(Bfgs.traits, name="lbfgs", is_dense=False)

    @staticmethod
    def matrix_floats(size: ProblemSize) -> int:
        return 0

    def _apply(self, memory: Floats, gradient: Floats) -> Floats:
        pairs = memory.reshape(-1, 2, len(gradient))
        s, y = pairs[:, 0], pairs[:, 1]
        # SciPy starts from the identity; scaling y and the result starts from γI instead.
        gamma = (s[-1] @ y[-1]) / (y[-1] @ y[-1])
        product: Floats = gamma * LbfgsInvHessProduct(s, gamma * y).matvec(gradient)
        return product

    def _update(self, memory: Floats | None, s: Floats, y: Floats) -> Floats:
        kept = [] if memory is None else [memory[-2 * (_PAIRS - 1) * len(s) :]]
        return np.concatenate([*kept, s, y])
