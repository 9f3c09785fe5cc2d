"""Online backpropagation with momentum (Rumelhart, Hinton and Williams 1986).

An iteration is an epoch. Without a given rate, the rate grows while epochs gain, and an epoch that
ends far worse than the best is undone and run again more slowly. Over the run it fades along a
half cosine, which stills the noise of single updates.
"""

from dataclasses import dataclass

import numpy as np

from netfit_engine.arrays import Floats
from netfit_engine.errors import Diverged
from netfit_engine.optimizers.interface import Descent, Objective, OptimizerState, Step

_FIRST_RATE = 0.02
_HIGHEST_RATE = 0.2
_LEAST_RATE = 1e-12
_RUNAWAY = 1e8
"""An objective that has grown by this factor has diverged, even if it is still finite."""


@dataclass(frozen=True)
class Backprop:
    rate: float | None
    momentum: float
    velocity: bool
    seed: tuple[int, ...]
    progress: float
    """The share of the run's epochs that is done."""

    def step(self, objective: Objective, point: Floats, state: OptimizerState) -> Step | None:
        first = state.scalars.get("first") or objective.value(point)
        best = state.scalars.get("best", first)
        epoch = int(state.scalars.get("epoch", 0))
        rate = self.rate or state.scalars.get("rate", _FIRST_RATE * (1.0 - self.momentum))
        memory = state.vectors.get("memory", np.zeros_like(point))
        fade = 1.0 if self.rate else 0.5 + 0.5 * np.cos(np.pi * self.progress)
        while True:
            descent = Descent(rate * fade, self.momentum, self.velocity, (*self.seed, 1, epoch))
            value, reached, new_memory = objective.epoch(point, memory, descent)
            if self.rate:
                if not (value <= _RUNAWAY * max(first, 1.0) and np.isfinite(reached).all()):
                    raise Diverged(
                        f"Training diverged in epoch {epoch + 1}: the error grew without bound. "
                        f"Lower learning_rate from {self.rate:g}, or leave it out."
                    )
                break
            value = objective.value(reached)
            if value <= 2.0 * best:
                rate = min(rate * (1.1 if value < best else 1.0), _HIGHEST_RATE)
                break
            rate, memory = rate / 2.0, np.zeros_like(point)
            if rate < _LEAST_RATE:
                return None
        scalars = {"first": first, "best": min(best, value), "epoch": epoch + 1.0, "rate": rate}
        return Step(reached, value, OptimizerState(scalars=scalars, vectors={"memory": new_memory}))
