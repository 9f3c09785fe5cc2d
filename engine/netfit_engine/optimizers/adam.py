"""Minibatch Adam (Kingma and Ba 2015), in single precision. An iteration is an epoch.

The rate stays high, and the point is a running average of the steps' weights, which favours the
later ones (Shamir and Zhang 2013). That stills the noise as a fading rate would, but needs no end
in view: a run is as good as it can be wherever the clock or a search stops it.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import Diverged
from netfit_engine.base.schema import Packed, Vector
from netfit_engine.kernels.adam import update
from netfit_engine.optimizers.interface import (
    Objective,
    Optimizer,
    ProblemSize,
    Progress,
    Step,
    Traits,
)

_RATE = 0.08
"""Over the root of the number of signals that a weight's layer reads."""
_MOST_ROWS = 256


class Moments(Packed):
    kind: Literal["moments"] = "moments"
    weights: Vector
    means: Vector
    squares: Vector
    steps: int


def default_batch_size(rows: int) -> int:
    return min(round(2 * rows**0.5), _MOST_ROWS)


def epoch_seconds(weights: int, rows: int) -> float:
    """Roughly, on one core."""
    steps = rows / default_batch_size(rows)
    return 5e-4 + steps * (5e-5 + 1e-9 * weights) + rows * (4e-7 + 8e-11 * weights)


@dataclass(frozen=True)
class Adam(Optimizer[Moments]):
    traits = Traits(
        name="adam",
        state=Moments,
        has_small_state=False,
        is_dense=False,
        is_online=False,
        takes_minibatches=True,
        stage_iterations=2000,
    )

    learning_rate: float | None = None
    batch_size: int | None = None

    @staticmethod
    def matrix_floats(size: ProblemSize) -> int:
        return 0

    def precision(self, state: Moments | None, penalties: Floats) -> None:
        return None

    def step(
        self, objective: Objective, point: Floats, state: Moments | None, progress: Progress
    ) -> Step[Moments] | None:
        batches, penalties = objective.minibatches, objective.penalties
        if not batches.rows:
            return None
        zeros = np.zeros_like(point)
        state = state or Moments(weights=point, means=zeros, squares=zeros, steps=0)
        rates = zeros + (self.learning_rate or _RATE / np.sqrt(batches.fan_ins))
        count = -(-batches.rows // (self.batch_size or default_batch_size(batches.rows)))
        weights, means, squares, rates, shares = np.array(
            [state.weights, state.means, state.squares, rates, penalties / count], np.float32
        )
        average, steps, scale = point.copy(), state.steps, count / batches.rows
        for gradient in batches.gradients(weights, count, (*progress.seed, 1, steps)):
            steps += 1
            update(weights, gradient, shares, rates, means, squares, average, scale, steps)
        value = batches.estimate(average) + 0.5 * float((penalties * average) @ average)
        if not (np.isfinite(value) and np.isfinite(squares).all()):
            raise Diverged(
                f"Training diverged in epoch {progress.stage_iteration + 1}: its numbers outgrew "
                "single precision. Leave out `learning_rate` and `scaling`."
            )
        state = Moments(weights=weights, means=means, squares=squares, steps=steps)
        return Step(average, value, state)
