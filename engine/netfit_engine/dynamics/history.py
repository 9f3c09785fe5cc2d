"""The state that a measured past leads to."""

from typing import Literal

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.cores import Cores
from netfit_engine.base.numerics import numerics
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.dynamics.loss import Loss
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.kernels.loss import rows_of

HistoryMode = Literal["replay", "fit", "zero", "known"]

_MOST_STEPS = 30
_LEAST_PENALTY = 1e-12


def state_after(
    dynamics: Dynamics,
    weights: Floats,
    inputs: Floats,
    measured: Floats,
    *,
    mode: HistoryMode,
    prior: Floats | None = None,
    penalty: float = 0.0,
    window: int = 0,
) -> Floats:
    """The state after the given rows, where `prior` is the state before them.

    `replay` runs the rows with the measured outputs fed back. `zero` does so too, then clears the
    hidden signals. `fit` picks the state, `window` rows back, whose run best matches the
    measurements, with `penalty` on its squared distance from the prior's. `known` only runs
    the rows, since the dynamics give their own first state.
    """
    if mode == "fit":
        start = max(len(inputs) - window, 0) if window else 0
        is_first = prior is None
        if prior is None:
            prior = dynamics.guessed_state(measured)
            if not np.isnan(measured[dynamics.unexplained_rows :]).all():
                start = max(start, dynamics.unexplained_rows)
        guess = dynamics.simulate(weights, inputs[:start], prior).state
        inputs = inputs[start:]
        if not len(inputs):
            return guess
        guess = np.where(np.isfinite(guess), guess, 0.0)
        fitted = fitted_start(dynamics, weights, inputs, measured[start:], guess, penalty)
        if is_first and not start:
            fitted = dynamics.chosen_start(weights, inputs, measured, fitted, penalty)
        return dynamics.simulate(weights, inputs, fitted).state
    state = dynamics.simulate(weights, inputs, prior, measured=measured).state
    if mode == "zero":
        for block in dynamics.state_blocks:
            if block.kind == "hidden":
                state[block.span] = 0.0
    return state


def fitted_start(
    dynamics: Dynamics,
    weights: Floats,
    inputs: Floats,
    measured: Floats,
    prior: Floats,
    penalty: float,
) -> Floats:
    """The state before the rows."""
    rollout = Rollout([range(len(inputs))], learns_states=True)
    rows = rows_of(inputs, measured, np.ones(len(inputs)))
    return fit_states(dynamics.loss(rows, rollout), weights, prior, penalty)


@numerics()
def fit_states(loss: Loss, weights: Floats, prior: Floats, penalty: float) -> Floats:
    """Each sequence's initial state, flat, by damped Gauss-Newton steps from `prior`."""
    penalty = max(penalty, _LEAST_PENALTY)
    offset, damping = np.zeros_like(prior), 0.0
    for _ in range(_MOST_STEPS):
        value, gradient, curvature, _ = loss.state_quadratic(np.append(weights, prior + offset))
        value += 0.5 * penalty * float(offset @ offset)
        gradient = gradient + penalty * offset
        scale = float(curvature.diagonal().max())
        if not 0.0 < scale < np.inf:
            break
        damping, reached = max(damping / 10.0, 1e-14 * scale), np.inf
        while damping < 1e3 * scale:
            factor = curvature.factor(np.full(len(prior), penalty + damping))
            trial = offset - factor.solve(gradient)
            reached = loss.value(np.append(weights, prior + trial), Cores())
            reached += 0.5 * penalty * float(trial @ trial)
            if reached <= value:
                offset = trial
                break
            damping *= 100.0
        if not reached < value * (1.0 - 1e-3):
            break
    return prior + offset
