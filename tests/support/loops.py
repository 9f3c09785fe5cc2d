"""A model's plans, applied step by step to a simulated plant."""

from typing import NamedTuple

import numpy as np

STAGE = 150
"""The steps from each change to the next."""


class Loop(NamedTuple):
    """The setpoints step at once, and a load after STAGE steps. Errors are of the true outputs."""

    inputs: np.ndarray
    errors: np.ndarray
    setpoint_step: np.ndarray
    load_effect: np.ndarray
    """How far the load would move the outputs with no control."""

    @property
    def overshoot(self):
        """As a share of the setpoint's step."""
        return max((self.errors[:STAGE] / self.setpoint_step).max(), 0.0)

    @property
    def settling_steps(self):
        """Until the outputs stay within 5% of the setpoint's step."""
        is_out = np.abs(self.errors[:STAGE] / self.setpoint_step).max(axis=1) > 0.05
        return int(np.flatnonzero(is_out).max(initial=-1)) + 1

    @property
    def offset(self):
        """At the end, as a share of what the load would do."""
        return np.abs(self.errors[-30:].mean(axis=0)).max() / np.abs(self.load_effect).max()

    @property
    def swing(self):
        """The range at the end, in the same terms."""
        return np.ptp(self.errors[-30:], axis=0).max() / np.abs(self.load_effect).max()


def closed_loop(model, plant, *, noise=0.0, window=None, every=1, load=20.0, **fields):
    """With a `window`, each plan starts afresh from so many rows, and otherwise from the state.

    The targets are measured at `every` so many steps. The load is in multiples of a step of the
    plant's drift.
    """
    rng, inputs = np.random.default_rng(0), np.array(plant.inputs, float)
    state, calm = plant.rest(inputs), np.zeros(len(inputs))
    usual, load = plant.observe(state), load * plant.drift * np.array([1.0, -0.5])[: len(inputs)]
    step = plant.setpoint_range * np.array([0.5, -0.25])[: len(usual)]
    fields |= {"setpoints": dict(zip(model.targets, usual + step, strict=True))}
    fields.setdefault("bounds", dict.fromkeys(model.inputs, plant.bounds))

    def measure():
        return plant.observe(state) + rng.normal(0, noise * plant.noise, len(usual))

    def record(measured):
        return dict(zip(model.inputs + model.targets, [*inputs, *measured], strict=True))

    rows, plan, applied, errors = [record(measure()) for _ in range(window or 60)], None, [], []
    for number in range(2 * STAGE):
        if plan is None or window:
            plan = model.control(history=rows[-(window or 60) :], **fields)
        else:
            plan = model.control(history=rows[-1:], state=plan["state_before"], **fields)
        inputs = plan["inputs"][0]
        rows.append(record(measure() if number % every == 0 else [None] * len(usual)))
        applied.append(inputs)
        errors.append(plant.observe(state) - usual - step)
        state = plant.advance(state, inputs, load if number >= STAGE else calm)
    state = plant.rest(np.array(plant.inputs, float))
    for _ in range(STAGE):
        state = plant.advance(state, np.array(plant.inputs, float), load)
    return Loop(np.array(applied), np.array(errors), step, plant.observe(state) - usual)
