"""Online backpropagation with momentum (Rumelhart, Hinton and Williams 1986).

An iteration is an epoch. Without a given rate, the rate grows while epochs gain, and an epoch that
ends far worse than the best is undone and run again more slowly. Over the run it fades along a
half cosine, which stills the noise of single updates.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import Diverged
from netfit_engine.base.schema import Packed, Vector
from netfit_engine.optimizers.interface import (
    Descent,
    Objective,
    Optimizer,
    ProblemSize,
    Progress,
    Step,
    Traits,
)

_FIRST_RATE = 0.02
_HIGHEST_RATE = 0.2
_LEAST_RATE = 1e-12
_RUNAWAY = 1e8
"""An objective that has grown by this factor has diverged, even if it is still finite."""


class Momentum(Packed):
    kind: Literal["momentum"] = "momentum"
    memory: Vector
    rate: float
    epoch: int
    first_value: float
    best_value: float


@dataclass(frozen=True)
class Backprop(Optimizer[Momentum]):
    traits = Traits(
        name="backprop",
        state=Momentum,
        has_small_state=False,
        is_dense=False,
        is_online=True,
        stage_iterations=2000,
    )

    learning_rate: float | None
    momentum: float
    momentum_on: str
    truncation: int

    @staticmethod
    def matrix_floats(size: ProblemSize) -> int:
        return 0

    def precision(self, state: Momentum | None, penalties: Floats) -> None:
        return None

    def step(
        self, objective: Objective, point: Floats, state: Momentum | None, progress: Progress
    ) -> Step[Momentum] | None:
        state = state or self._first_state(objective, point)
        rate, memory = state.rate, state.memory
        fade = 1.0 if self.learning_rate else 0.5 + 0.5 * np.cos(np.pi * progress.share_done)
        velocity, seed = self.momentum_on == "velocity", (*progress.seed, 1, state.epoch)
        while True:
            descent = Descent(rate * fade, self.momentum, velocity, self.truncation, seed)
            value, reached, new_memory = objective.epoch(point, memory, descent)
            if self.learning_rate:
                _refuse_runaway(value, reached, state)
                break
            value = objective.value(reached)
            if value <= 2.0 * state.best_value:
                rate = min(rate * (1.1 if value < state.best_value else 1.0), _HIGHEST_RATE)
                break
            rate, memory = rate / 2.0, np.zeros_like(point)
            if rate < _LEAST_RATE:
                return None
        best = min(state.best_value, value)
        state = state.replace(memory=new_memory, rate=rate, epoch=state.epoch + 1, best_value=best)
        return Step(reached, value, state)

    def _first_state(self, objective: Objective, point: Floats) -> Momentum:
        value = objective.value(point)
        rate = self.learning_rate or _FIRST_RATE * (1.0 - self.momentum)
        memory = np.zeros_like(point)
        return Momentum(memory=memory, rate=rate, epoch=0, first_value=value, best_value=value)


def _refuse_runaway(value: float, point: Floats, state: Momentum) -> None:
    if not (value <= _RUNAWAY * max(state.first_value, 1.0) and np.isfinite(point).all()):
        raise Diverged(
            f"Training diverged in epoch {state.epoch + 1}: the error grew without bound. "
            f"Lower learning_rate from {state.rate:g}, or leave it out."
        )
