"""The state at which a network rests under a constant input.

At rest every delay reads the same signal, so the network equals one whose delays are all 1, with
the matrices of each connection summed. Newton's method finds that small network's fixed point.
It starts where a run of the real network settles, so that a stable rest point is preferred.
"""

from collections.abc import Callable

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.numerics import numerics
from netfit_engine.dynamics.forward import linearize, simulate
from netfit_engine.graph import INPUT, Connection, Graph

SETTLING_STEPS = 500
_NEWTON_STEPS = 50
_HALVINGS = 30
_TOLERANCE = 1e-12
_SINGULAR = 1e-9
_MOST_UNKNOWNS = 1_000


@numerics()
def steady_state(graph: Graph, weights: Floats, row: Floats) -> Floats:
    state = np.zeros(graph.state_size)
    graph.past(state, INPUT)[:] = row
    if not graph.is_recurrent:
        return state
    small, summed = _collapsed(graph, weights)
    if small.state_size > _MOST_UNKNOWNS:
        raise no_rest("feeds back too many signals for its rest point to be solved")
    held = np.tile(row, (SETTLING_STEPS + graph.memory, 1))
    settled = simulate(graph, weights, held, state).state
    delayed = [layer for layer in range(len(graph.layers)) if graph.lags[layer]]
    guess = np.concatenate([graph.past(settled, layer)[0] for layer in delayed])

    def stepped(state: Floats) -> Floats:
        return simulate(small, summed, held[:1], state).state

    def slope(state: Floats) -> Floats:
        return np.asarray(linearize(small, summed, held[:1], state).a[0])

    for start in (guess, np.zeros_like(guess)):
        if (rest := fixed_point(stepped, slope, start)) is not None:
            for layer in delayed:
                graph.past(state, layer)[:] = small.past(rest, layer)
            return state
    raise no_rest()


def no_rest(
    cause: str = "has no single rest point under the first input, as with an integrator",
) -> InvalidInput:
    return InvalidInput(
        f"The model {cause}. Give `history` with the level to start from, or use "
        '`"initial": "zero"`.',
        "/initial",
    )


def _collapsed(graph: Graph, weights: Floats) -> tuple[Graph, Floats]:
    sums: dict[tuple[int, int, int], Floats] = {}
    for link in graph.links:
        key = (link.source, link.target, 0 if link.source == INPUT else min(link.delay, 1))
        sums[key] = sums.get(key, 0.0) + weights[link.span]
    connections = tuple(Connection(source, target, (delay,)) for source, target, delay in sums)
    small = Graph(graph.inputs, graph.layers, connections)
    summed = np.empty(small.weight_count)
    for link in small.links:
        summed[link.span] = sums[link.source, link.target, link.delay]
    for new, old in zip(small.bias_spans, graph.bias_spans, strict=True):
        summed[new] = weights[old]
    return small, summed


def fixed_point(
    stepped: Callable[[Floats], Floats], step_slope: Callable[[Floats], Floats], state: Floats
) -> Floats | None:
    """None where Newton's method finds none, or finds one of a continuum."""

    def drift(state: Floats) -> Floats:
        return stepped(state) - state

    for _ in range(_NEWTON_STEPS):
        change = drift(state)
        size = np.abs(change).max()
        slope = np.eye(len(state)) - step_slope(state)
        if not (np.isfinite(size) and np.isfinite(slope).all()):
            return None
        if np.linalg.svd(slope, compute_uv=False)[-1] < _SINGULAR:
            return None
        step = np.linalg.solve(slope, change)
        if size <= _TOLERANCE * max(1.0, np.abs(state).max()):
            return state + step
        for _ in range(_HALVINGS):
            if np.abs(drift(state + step)).max() < size:
                break
            step /= 2.0
        state = state + step
    return None
