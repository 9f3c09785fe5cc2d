"""Levenberg-Marquardt (Levenberg 1944, Marquardt 1963).

Each iteration solves (JᵀJ + μD) δ = −Jᵀe, raising the damping μ until the step lowers the
objective. In the classic method D is the identity, and μ rises and falls by a fixed factor.

In the adaptive method μ follows the gain ratio: the real decrease over the one that the quadratic
model promised (Nielsen 1999). A step that falls short has usually left a curved valley. Solving
again with the same J and the errors at the step's end bends it back, for the price of a gradient
(geodesic acceleration, Transtrum and Sethna 2012). That allows far longer steps. A step that
passes a limit is brought back along the path that costs the quadratic model least.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.schema import Packed
from netfit_engine.optimizers.curvature import (
    MOST_KEPT_VALUES,
    SINGLE_PRECISION_SHIFT,
    Factor,
    suits_dual,
)
from netfit_engine.optimizers.interface import (
    ROUNDING,
    Objective,
    Optimizer,
    Precision,
    ProblemSize,
    Progress,
    Step,
    Traits,
)

_FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-17
"""Both relative to the largest curvature."""
_RELEASE = 1e-4
"""A gain that is above rounding, but too small to want, may be so only for the damping."""
_GOOD_GAIN = 0.8
_CORRECTIONS = 3
_RETREATS = (1.0, 1.5, 2.0, 2.0)
"""Times the excess. A limit is curved, so what the first leaves must be outdone."""
_SCALING_RAMP = 20


class Damping(Packed):
    kind: Literal["damping"] = "damping"
    damping: float
    largest_curvature: float


@dataclass(frozen=True)
class LevenbergMarquardt(Optimizer[Damping]):
    traits = Traits(
        name="lm",
        state=Damping,
        has_small_state=True,
        is_dense=True,
        is_online=False,
        stage_iterations=200,
    )

    damping: float | None = None
    damping_factor: float | None = None
    """Selects the classic method."""

    @staticmethod
    def matrix_floats(size: ProblemSize) -> int:
        weights, threads = size.weights, size.threads
        sensitivities = 2 * threads * size.carried_states * weights
        # Each learned state has a row beside the weights' square, and its factor has two more.
        by_state = 4 * size.learned_states * (weights + size.carried_states)
        if suits_dual(weights, size.residuals, has_states=size.learned_states > 0):
            return 5 * size.residuals * (weights + size.learned_states) + sensitivities
        jacobian = size.residuals * weights if size.residuals * weights < MOST_KEPT_VALUES else 0
        return (3 + threads) * weights**2 + threads * jacobian + sensitivities + by_state

    def precision(self, state: Damping | None, penalties: Floats) -> Precision:
        if self.damping is not None:
            return np.float64
        if state is None:
            return np.float32
        shift = state.damping + np.sort(penalties)[len(penalties) // 2]
        is_harmless = shift > SINGLE_PRECISION_SHIFT * state.largest_curvature
        return np.float32 if is_harmless else np.float64

    def step(
        self, objective: Objective, point: Floats, state: Damping | None, progress: Progress
    ) -> Step[Damping] | None:
        value, gradient, curvature, _ = objective.quadratic(point)
        diagonal = curvature.diagonal()
        scale = float(diagonal.max(initial=0.0))
        if not (0.0 < scale < np.inf and value < np.inf):
            return None
        exponent = self._exponent(progress)
        shape = (diagonal / scale + 1e-12) ** exponent if exponent else 1.0
        damping = state.damping if state else self.damping or _FIRST_DAMPING * scale
        damping, growth = max(damping, _LEAST_DAMPING * scale), 2.0
        may_hide_a_gain = progress.resolution > ROUNDING
        while damping < np.inf:
            brake = damping * shape
            try:
                factor = curvature.factor(objective.penalties + brake)
            except np.linalg.LinAlgError:
                pass
            else:
                change = -factor.solve(gradient)
                promised = abs(0.5 * float(change @ (brake * change - gradient)))
                if promised <= progress.resolution * value:
                    if not may_hide_a_gain:
                        return None
                    damping, may_hide_a_gain = _RELEASE * damping, False
                    continue
                if self.damping_factor:
                    reached = objective.value(point + change)
                else:
                    wanted = value - _GOOD_GAIN * promised
                    change, reached = _corrected(objective, point, change, factor, brake, wanted)
                if reached < value:
                    damping *= self._relief((value - reached) / promised)
                    state = Damping(damping=damping, largest_curvature=scale)
                    return Step(point + change, reached, state)
            damping *= self.damping_factor or growth
            growth, may_hide_a_gain = 2.0 * growth, False
        return None

    def _exponent(self, progress: Progress) -> float:
        """D is this power of JᵀJ's diagonal: 0 is Levenberg's choice and 1 Marquardt's.

        Feedback gives curvatures of very different sizes. Scaling for them from the first step
        would let weights that barely matter yet jump into chaos.
        """
        if self.damping_factor or not progress.is_dynamic:
            return 0.0
        return 0.5 * min(progress.stage_iteration / _SCALING_RAMP, 1.0)

    def _relief(self, gain_ratio: float) -> float:
        if self.damping_factor:
            return 1.0 / self.damping_factor
        return max(1 / 3, 1.0 - (2.0 * min(gain_ratio, 1.0) - 1.0) ** 3)


def _corrected(
    objective: Objective,
    point: Floats,
    change: Floats,
    factor: Factor,
    brake: Floats | float,
    wanted: float,
) -> tuple[Floats, float]:
    """The change, bent while that helps and its value is above `wanted`, and that value."""
    if (allowed := _within_limits(objective, point, change, factor)) is None:
        return change, np.inf
    change = allowed
    reached, slope = objective.probe(point, point + change)
    for _ in range(_CORRECTIONS):
        if not wanted < reached < np.inf:
            break
        bent = change - factor.solve(slope() + brake * change)
        if (allowed := _within_limits(objective, point, bent, factor)) is None:
            break
        value, slope = objective.probe(point, point + allowed)
        if not value < reached:
            break
        change, reached = allowed, value
    return change, reached


def _within_limits(
    objective: Objective, point: Floats, change: Floats, factor: Factor
) -> Floats | None:
    for retreat in _RETREATS:
        if (overstep := objective.overstep(point + change)) is None:
            return change
        direction = factor.solve(overstep.gradient)
        change = change - direction * retreat * overstep.excess / (overstep.gradient @ direction)
    return None if objective.overstep(point + change) else change
