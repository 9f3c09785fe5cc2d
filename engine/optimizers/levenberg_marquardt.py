"""Levenberg-Marquardt (Levenberg 1944, Marquardt 1963).

Each iteration solves (JᵀJ + μI) δ = −Jᵀe, raising the damping μ until the step lowers the
objective. μ then falls by a fixed factor, or follows the gain ratio: the real decrease over the one
that the quadratic model promised (Nielsen 1999).
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.optimizers.interface import Objective, OptimizerState, Step

_FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-17
"""Both relative to the largest curvature."""
_NEGLIGIBLE_GAIN = 1e-15


@dataclass(frozen=True)
class LevenbergMarquardt:
    damping: float | None = None
    factor: float | None = None

    def step(self, objective: Objective, point: Floats, state: OptimizerState) -> Step | None:
        value, gradient, curvature = objective.quadratic(point)
        scale = float(curvature.diagonal().max(initial=0.0))
        if not (0.0 < scale < np.inf and value < np.inf):
            return None
        damping = state.scalars.get("damping") or self.damping or _FIRST_DAMPING * scale
        damping, growth = max(damping, _LEAST_DAMPING * scale), 2.0
        while damping < np.inf:
            try:
                change = -curvature.solve(objective.penalties + damping, gradient)
            except np.linalg.LinAlgError:
                pass
            else:
                promised = 0.5 * float(change @ (damping * change - gradient))
                if abs(promised) <= _NEGLIGIBLE_GAIN * value:
                    return None
                reached = objective.value(trial := point + change)
                if reached < value:
                    damping *= self._relief((value - reached) / abs(promised))
                    scalars = {"damping": damping, "scale": scale}
                    return Step(trial, reached, OptimizerState(scalars=scalars))
            damping *= self.factor or growth
            growth *= 2.0
        return None

    def _relief(self, gain_ratio: float) -> float:
        if self.factor:
            return 1.0 / self.factor
        return max(1 / 3, 1.0 - (2.0 * min(gain_ratio, 1.0) - 1.0) ** 3)
