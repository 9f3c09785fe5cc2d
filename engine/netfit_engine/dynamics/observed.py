"""Dynamics with an observer: see `kernels.observer`."""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.dynamics.interface import Dynamics, Linearization, Simulation, StateBlock
from netfit_engine.dynamics.loss import Loss
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.kernels.observer import (
    FADING,
    FAST,
    FRESHNESS,
    GAPS,
    NO_OBSERVER,
    PARTS,
    PREDICTED,
    SLOW,
    Observer,
)
from netfit_engine.likelihoods.likelihood import WeightedRows

START_ROWS = 50
"""So many rows of a history set the state as if there were no observer. A filter with a steady gain
would take the error of a start from fewer for a shift of the plant."""
_FORGOTTEN = 1e-300


class Observed(Dynamics):
    def __init__(self, plant: Dynamics, observer: Observer, start_rows: int | None = None) -> None:
        """`start_rows` is for an observer that takes over at a row of its own, not `START_ROWS`."""
        count, start = plant.outputs, plant.state_size
        self.parts = [slice(start + n * count, start + (n + 1) * count) for n in range(len(PARTS))]
        own = [
            StateBlock("observer", f"{name} ", count, 1, span)
            for name, span in zip(PARTS, self.parts, strict=True)
        ]
        super().__init__(plant.inputs, count, plant.weight_count, [*plant.state_blocks, *own])
        if observer.gains.shape != (count, len(GAPS), self.state_size):
            raise ValueError(f"gains of shape {observer.gains.shape} do not fit the state")
        self.plant, self.observer, self.start_rows = plant, observer, start_rows

    def extended(self, plant_state: Floats, measured: Floats) -> Floats:
        """The whole state, with no disturbance, after rows that had these measurements."""
        state = np.append(plant_state, np.zeros(len(PARTS) * self.outputs))
        ages = np.arange(len(measured))[::-1, None]
        freshness = np.where(np.isnan(measured), 0.0, FADING**ages)
        state[self.parts[FRESHNESS]] = freshness.max(axis=0, initial=0.0)
        return state

    def ages(self, state: Floats) -> Floats:
        """The steps since each target was measured."""
        freshness = np.clip(np.nan_to_num(state[self.parts[FRESHNESS]]), _FORGOTTEN, 1.0)
        return np.asarray(np.round(np.log(freshness) / np.log(FADING)))

    def simulate(
        self,
        weights: Floats,
        inputs: Floats,
        state: Floats | None = None,
        *,
        measured: Floats | None = None,
        keep_layers: bool = False,
        observer: Observer = NO_OBSERVER,
    ) -> Simulation:
        return self.plant.simulate(
            weights,
            inputs,
            state,
            measured=measured,
            keep_layers=keep_layers,
            observer=self.observer,
        )

    def linearize(
        self, weights: Floats, inputs: Floats, state: Floats | None = None
    ) -> Linearization:
        state = np.zeros(self.state_size) if state is None else state
        size, parts, steps = self.plant.state_size, self.parts, len(inputs)
        plant = self.plant.linearize(weights, inputs, state[:size])
        decays = np.zeros(self.state_size)
        decays[parts[FAST]], decays[parts[FRESHNESS]] = self.observer.fast_decay, FADING
        is_lasting = np.abs(state[parts[SLOW]]) > self.observer.slow_limits
        decays[parts[SLOW]] = np.where(is_lasting, 1.0, self.observer.slow_decay)
        states = state * decays ** np.arange(steps + 1)[:, None]
        outputs = plant.outputs + states[1:, parts[FAST]] + states[1:, parts[SLOW]]
        states[:-1, :size], states[1:, parts[PREDICTED]] = plant.states, outputs

        a = np.tile(np.diag(decays), (steps, 1, 1))
        b = np.zeros((steps, self.state_size, self.inputs))
        c = a[:, parts[FAST]] + a[:, parts[SLOW]]
        a[:, :size, :size], b[:, :size], c[:, :, :size] = plant.a, plant.b, plant.c
        a[:, parts[PREDICTED]], b[:, parts[PREDICTED]] = c, plant.d
        return Linearization(states[:-1], outputs, a, b, c, plant.d)

    def rest_state(self, weights: Floats, row: Floats) -> Floats:
        state = self.extended(self.plant.rest_state(weights, row), np.empty((0, self.outputs)))
        state[self.parts[PREDICTED]] = self.simulate(weights, row[None], state).outputs[0]
        return state

    def loss(self, rows: WeightedRows, rollout: Rollout) -> Loss:
        return self.plant.loss(rows, rollout)
