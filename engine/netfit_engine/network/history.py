"""The state that a measured past leads to."""

import numpy as np

from netfit_engine.arrays import Floats
from netfit_engine.kernels.loss import rows_of
from netfit_engine.network.cores import Cores
from netfit_engine.network.course import Course
from netfit_engine.network.forward import simulate
from netfit_engine.network.gauss_newton import GaussNewton
from netfit_engine.network.graph import Graph
from netfit_engine.network.loss import Loss
from netfit_engine.spec import HistoryMode

_MOST_STEPS = 30
_LEAST_PENALTY = 1e-12


def state_after(
    graph: Graph,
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
    measurements, with `penalty` on its squared distance from the prior's.
    """
    if mode == "fit":
        start = max(len(inputs) - window, 0) if window else 0
        guess = simulate(graph, weights, inputs[:start], prior).state
        inputs = inputs[start:]
        if not len(inputs):
            return guess
        course = Course([range(len(inputs))], learns_states=True)
        rows = rows_of(inputs, measured[start:], np.ones(len(inputs)))
        guess = np.where(np.isfinite(guess), guess, 0.0)
        fitted = fit_states(Loss(graph, rows, course), weights, guess, penalty)
        return simulate(graph, weights, inputs, fitted).state
    state = simulate(graph, weights, inputs, prior, measured=measured).state
    if mode == "zero":
        for hidden in range(graph.output_layer):
            graph.past(state, hidden)[:] = 0.0
    return state


def fit_states(loss: Loss, weights: Floats, prior: Floats, penalty: float) -> Floats:
    """Each sequence's initial state, flat, by damped Gauss-Newton steps from `prior`."""
    gauss_newton, cores = GaussNewton(loss, states_only=True), Cores()
    penalty = max(penalty, _LEAST_PENALTY)
    offset, damping = np.zeros_like(prior), 0.0
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            value, gradient, curvature = gauss_newton(np.append(weights, prior + offset), cores)
            value, gradient = (
                value + 0.5 * penalty * float(offset @ offset),
                gradient + penalty * offset,
            )
            scale = float(curvature.diagonal().max())
            if not 0.0 < scale < np.inf:
                break
            damping, reached = max(damping / 10.0, 1e-14 * scale), np.inf
            while not reached <= value and damping < 1e3 * scale:
                factor = curvature.factor(np.full(len(prior), penalty + damping))
                trial = offset - factor.solve(gradient)
                reached = loss.value(np.append(weights, prior + trial), cores)
                reached += 0.5 * penalty * float(trial @ trial)
                damping *= 1.0 if reached <= value else 100.0
            if reached <= value:
                offset = trial
            if not reached < value * (1.0 - 1e-3):
                break
    return prior + offset
