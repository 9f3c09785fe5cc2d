"""A model's outputs over a horizon, and their slopes by the inputs that can be set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.dynamics.interface import Linearization
from netfit_engine.model.ensemble import combined
from netfit_engine.model.jacobian import member_shares
from netfit_engine.model.model import Model

_MOST_KEPT = 20_000


@dataclass(frozen=True)
class Forecast:
    """All is scaled. A *plan* has each step's `free` signals, which replace those of `inputs`."""

    model: Model
    state: Floats
    inputs: Floats
    free: Ints
    biases: Sequence[Floats | float]
    """Added to each member's outputs."""
    constant_slopes: Floats | None = None

    def signals(self, plan: Floats) -> Floats:
        signals = self.inputs.copy()
        signals[:, self.free] = plan.reshape(len(signals), -1)
        return signals

    def run(self, plan: Floats) -> tuple[Floats, list[Floats]]:
        """The outputs, flat, and each member's own."""
        signals, model = self.signals(plan), self.model
        parts = zip(model.members, model.state_spans, self.biases, strict=True)
        own = [
            member.dynamics.simulate(member.weights, signals, self.state[span]).outputs + bias
            for member, span, bias in parts
        ]
        return combined(model, own).ravel(), own

    def slopes(self, plan: Floats, own: list[Floats]) -> Floats:
        """(steps × outputs, steps × free), where `own` is from this plan's run."""
        signals, model = self.signals(plan), self.model
        parts = []
        shares = member_shares(model, own)[..., None]
        for member, span, share in zip(model.members, model.state_spans, shares, strict=True):
            if model.takes_median and not share.any():
                continue
            # A disturbance only adds to the outputs, so the plant has all the slopes.
            state = self.state[span][: member.plant.state_size]
            slopes = _chained(member.plant.linearize(member.weights, signals, state), self.free)
            parts.append(
                np.where(share, share * slopes, 0.0) if model.takes_median else share * slopes
            )
        return sum(parts[1:], parts[0]).reshape(-1, len(plan))


def constant_slopes(model: Model, steps: int, free: tuple[int, ...]) -> Floats | None:
    """Those of every plan, if the model is linear and they are few enough to keep."""
    graphs = [member.plant.graph for member in model.members]
    is_linear = all(g and all(x.activation == "linear" for x in g.layers) for g in graphs)
    if not is_linear or (model.takes_median and len(graphs) > 1):
        return None
    if steps**2 * len(free) * len(model.targets) > _MOST_KEPT:
        return None
    inputs, plan = np.zeros((steps, model.input_width)), np.zeros(steps * len(free))
    forecast = Forecast(
        model, np.zeros(model.state_size), inputs, np.array(free), [0.0] * len(graphs)
    )
    return forecast.slopes(plan, forecast.run(plan)[1])


def _chained(local: Linearization, free: Ints) -> Floats:
    """(steps, outputs, steps × free). Each step is one product, from the slopes of its state and
    inputs to those of its outputs and the next state."""
    steps, outputs, size = local.c.shape
    matrices = np.empty((steps, outputs + size, size + len(free)))
    matrices[:, :outputs, :size], matrices[:, :outputs, size:] = local.c, local.d.take(free, axis=2)
    matrices[:, outputs:, :size], matrices[:, outputs:, size:] = local.a, local.b.take(free, axis=2)
    slopes = np.zeros((steps + 1, outputs + size + len(free), steps * len(free)))
    slopes[:-1, outputs + size :] = np.eye(steps * len(free)).reshape(steps, len(free), -1)
    causes, effects = slopes[:-1, outputs:], slopes[1:, : outputs + size]
    for matrix, cause, effect in zip(matrices, causes, effects, strict=True):
        matrix.dot(cause, effect)
    return slopes[1:, :outputs]
