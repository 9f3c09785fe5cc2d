"""Levenberg-Marquardt (Levenberg 1944, Marquardt 1963).

Each iteration solves (JᵀJ + μD) δ = −Jᵀe, raising the damping μ until the step lowers the
objective. In the classic method D is the identity, and μ rises and falls by a fixed factor.

In the adaptive method μ follows the gain ratio: the real decrease over the one that the quadratic
model promised (Nielsen 1999). A step that falls short has usually left a curved valley. Solving
again with the same J and the errors at the step's end bends it back, for the price of a gradient
(geodesic acceleration, Transtrum and Sethna 2012). That allows far longer steps.
"""

from dataclasses import dataclass

import numpy as np

from netfit_engine.arrays import Floats
from netfit_engine.optimizers.curvature import Factor
from netfit_engine.optimizers.interface import Objective, OptimizerState, Step

_FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-17
"""Both relative to the largest curvature."""
_NEGLIGIBLE_GAIN = 1e-15
_GOOD_GAIN = 0.8
_CORRECTIONS = 3


@dataclass(frozen=True)
class LevenbergMarquardt:
    damping: float | None = None
    factor: float | None = None
    """Selects the classic method."""
    exponent: float = 0.0
    """The adaptive D is this power of JᵀJ's diagonal: 0 is Levenberg's choice and 1 Marquardt's."""

    def step(self, objective: Objective, point: Floats, state: OptimizerState) -> Step | None:
        value, gradient, curvature = objective.quadratic(point)
        diagonal = curvature.diagonal()
        scale = float(diagonal.max(initial=0.0))
        if not (0.0 < scale < np.inf and value < np.inf):
            return None
        shape = (diagonal / scale + 1e-12) ** self.exponent if self.exponent else 1.0
        damping = state.scalars.get("damping") or self.damping or _FIRST_DAMPING * scale
        damping, growth = max(damping, _LEAST_DAMPING * scale), 2.0
        while damping < np.inf:
            brake = damping * shape
            try:
                factor = curvature.factor(objective.penalties + brake)
            except np.linalg.LinAlgError:
                pass
            else:
                change = -factor.solve(gradient)
                promised = abs(0.5 * float(change @ (brake * change - gradient)))
                if promised <= _NEGLIGIBLE_GAIN * value:
                    return None
                if self.factor:
                    reached = objective.value(point + change)
                else:
                    enough = value - _GOOD_GAIN * promised
                    change, reached = _corrected(objective, point, change, factor, brake, enough)
                if reached < value:
                    damping *= self._relief((value - reached) / promised)
                    scalars = {"damping": damping, "scale": scale}
                    return Step(point + change, reached, OptimizerState(scalars=scalars))
            damping *= self.factor or growth
            growth *= 2.0
        return None

    def _relief(self, gain_ratio: float) -> float:
        if self.factor:
            return 1.0 / self.factor
        return max(1 / 3, 1.0 - (2.0 * min(gain_ratio, 1.0) - 1.0) ** 3)


def _corrected(
    objective: Objective,
    point: Floats,
    change: Floats,
    factor: Factor,
    brake: Floats | float,
    enough: float,
) -> tuple[Floats, float]:
    """The change, bent while that helps and its value is above `enough`, and that value."""
    reached, slope = objective.probe(point, point + change)
    for _ in range(_CORRECTIONS):
        if not enough < reached < np.inf:
            break
        bent = change - factor.solve(slope() + brake * change)
        value, slope = objective.probe(point, point + bent)
        if not value < reached:
            break
        change, reached = bent, value
    return change, reached
