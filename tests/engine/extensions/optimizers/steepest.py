from dataclasses import dataclass
from typing import Literal

from netfit_engine.base.schema import Packed
from netfit_engine.optimizers.interface import Optimizer, Step, Traits


class StepLength(Packed):
    kind: Literal["step_length"] = "step_length"
    length: float


@dataclass(frozen=True)
class SteepestDescent(Optimizer):
    traits = Traits(
        name="steepest",
        state=StepLength,
        has_small_state=True,
        is_dense=False,
        is_online=False,
        stage_iterations=100,
    )

    learning_rate: float | None

    @staticmethod
    def matrix_floats(size):
        return 0

    def precision(self, state, penalties):
        return None

    def step(self, objective, point, state, progress):
        value, gradient = objective.gradient(point)
        length = 2 * state.length if state else self.learning_rate or 1.0
        for _ in range(60):
            if (reached := objective.value(point - length * gradient)) < value:
                return Step(point - length * gradient, reached, StepLength(length=length))
            length /= 2
        return None
