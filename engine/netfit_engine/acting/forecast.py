"""A model's outputs over a horizon, and their slopes by the inputs that can be set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.dynamics.interface import Linearization
from netfit_engine.model.ensemble import combined
from netfit_engine.model.jacobian import member_shares
from netfit_engine.model.model import Model


@dataclass(frozen=True)
class Forecast:
    """All is scaled. A *plan* is the (steps, free) signals that replace those of `inputs`."""

    model: Model
    state: Floats
    inputs: Floats
    free: Ints
    biases: Sequence[Floats | float]
    """Added to each member's outputs."""

    def signals(self, plan: Floats) -> Floats:
        signals = self.inputs.copy()
        signals[:, self.free] = plan
        return signals

    def run(self, plan: Floats) -> tuple[Floats, list[Floats]]:
        """The outputs, and each member's own."""
        signals, model = self.signals(plan), self.model
        parts = zip(model.members, model.state_spans, self.biases, strict=True)
        own = [
            member.dynamics.simulate(member.weights, signals, self.state[span]).outputs + bias
            for member, span, bias in parts
        ]
        return combined(model, own), own

    def slopes(self, plan: Floats, own: list[Floats]) -> Floats:
        """(steps × outputs, steps × free), where `own` is from this plan's run."""
        signals, model = self.signals(plan), self.model
        total = np.zeros((*own[0].shape, plan.size))
        for member, span, share in zip(
            model.members, model.state_spans, member_shares(model, own), strict=True
        ):
            if share.any():  # a disturbance only adds to the outputs, so the plant has the slopes
                state = self.state[span][: member.plant.state_size]
                slopes = _chained(member.plant.linearize(member.weights, signals, state), self.free)
                total += share[..., None] * (
                    np.nan_to_num(slopes) if model.takes_median else slopes
                )
        return total.reshape(-1, plan.size)


def _chained(local: Linearization, free: Ints) -> Floats:
    """(steps, outputs, steps × free). Each step is one product, from the slopes of its state and
    inputs to those of its outputs and the next state."""
    steps, outputs, size = local.c.shape
    by_state = np.concatenate([local.c, local.a], axis=1)
    by_input = np.concatenate([local.d, local.b], axis=1)[:, :, free]
    slopes = np.zeros((steps + 1, outputs + size + len(free), steps * len(free)))
    slopes[:-1, outputs + size :] = np.eye(steps * len(free)).reshape(steps, len(free), -1)
    matrices = np.concatenate([by_state, by_input], axis=2)
    causes, effects = slopes[:-1, outputs:], slopes[1:, : outputs + size]
    for matrix, cause, effect in zip(matrices, causes, effects, strict=True):
        matrix.dot(cause, out=effect)
    return slopes[1:, :outputs]
