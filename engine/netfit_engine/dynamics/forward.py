"""A graph's run over given inputs, and its local linear model along that run."""

from collections.abc import Iterator

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.interruption import check
from netfit_engine.base.numerics import numerics
from netfit_engine.dynamics.batch import Batch, batch_rows, suits_batches
from netfit_engine.dynamics.interface import Linearization, Simulation
from netfit_engine.graph import INPUT, Graph
from netfit_engine.kernels.observer import NO_OBSERVER, PARTS, Observer
from netfit_engine.kernels.program import new_tape, padded, program_of
from netfit_engine.kernels.running import differentiate_steps, run

_BLOCK = 64
_LEAST_BATCH = 8
_BLOCK_SIGNALS = 2**22
"""Very wide layers get fewer rows at a time."""
_WORK_BETWEEN_CHECKS = 100_000_000
"""In multiplications."""
_NOTHING_MEASURED = np.empty((0, 0))


def _checked_start(
    graph: Graph, weights: Floats, inputs: Floats, state: Floats | None, observer: Observer
) -> Floats:
    """A copy of the state to start from. Kernels trust their shapes, so they are checked here."""
    size = graph.state_size + len(PARTS) * len(observer.slow_limits)
    start = np.zeros(size) if state is None else np.array(state, dtype=np.float64)
    shapes = (weights.shape, inputs.shape[1:], start.shape)
    if shapes != ((graph.weight_count,), (graph.inputs,), (size,)):
        raise ValueError(f"weights, inputs and state of shapes {shapes} do not fit the graph")
    return start


def _checked_slices(steps: int, length: int) -> Iterator[slice]:
    for start in range(0, steps, length):
        check()
        yield slice(start, start + length)


def simulate(
    graph: Graph,
    weights: Floats,
    inputs: Floats,
    state: Floats | None = None,
    *,
    measured: Floats | None = None,
    keep_layers: bool = False,
    observer: Observer = NO_OBSERVER,
) -> Simulation:
    program, steps = program_of(graph), len(inputs)
    state = _checked_start(graph, weights, inputs, state, observer)
    outputs = np.empty((steps, program.outputs))
    if measured is not None and measured.shape != outputs.shape:
        raise ValueError(f"measured outputs of shape {measured.shape} do not fit the graph")
    if steps >= _LEAST_BATCH and suits_batches(graph) and not keep_layers:
        batch = Batch(graph, np.asarray(weights, np.float64), min(steps, batch_rows(graph)))
        with numerics():
            for rows in _checked_slices(steps, batch_rows(graph)):
                outputs[rows] = batch.forward(inputs[rows])
        return Simulation(outputs, state, [])
    block = steps or 1
    if block > 1 and not keep_layers:
        block = min(block, max(min(_BLOCK, _BLOCK_SIGNALS // program.width + 1), program.memory))
    tape, weights = new_tape(program, block), padded(weights)
    fed_back = _NOTHING_MEASURED if measured is None else np.ascontiguousarray(measured, np.float64)
    inputs = np.ascontiguousarray(inputs, np.float64)
    length = _WORK_BETWEEN_CHECKS // (program.weight_count + 8 * program.width) + 1
    if keep_layers or steps <= length:
        check()
        run(program, weights, inputs, fed_back, observer, tape, state, outputs)
    else:
        for rows in _checked_slices(steps, length):
            run(
                program, weights, inputs[rows], fed_back[rows], observer, tape, state, outputs[rows]
            )
    if not keep_layers:
        return Simulation(outputs, state, [])
    taped = tape.reshape(-1, program.width)[program.memory :][:steps]
    hidden = [taped[:, column : column + units].copy() for column, units, *_ in program.layers[:-1]]
    return Simulation(outputs, state, [*hidden, outputs])


def linearize(
    graph: Graph, weights: Floats, inputs: Floats, state: Floats | None = None
) -> Linearization:
    program, steps, size = program_of(graph), len(inputs), graph.state_size
    check()
    states = np.empty((steps + 1, size))
    states[0] = _checked_start(graph, weights, inputs, state, NO_OBSERVER)
    outputs = np.empty((steps, graph.outputs))
    roots = np.empty((steps, len(program.roots), size + graph.inputs))
    differentiate_steps(
        program,
        padded(weights),
        np.ascontiguousarray(inputs, np.float64),
        new_tape(program, 1),
        new_tape(program, 1),
        states,
        outputs,
        roots.reshape(steps * len(program.roots), size + graph.inputs),
    )
    shifts, computed = _shifts(graph)
    transition = shifts[None].repeat(steps, axis=0)
    transition[:, computed] = roots.take(program.slots["root"][computed], axis=1)
    a, b = transition[..., :size], transition[..., size:]
    c, d = roots[:, : graph.outputs, :size], roots[:, : graph.outputs, size:]
    return Linearization(states[:-1], outputs, a, b, c, d)


def _shifts(graph: Graph) -> tuple[Floats, Ints]:
    """The part of [A B] that only hands signals on, and the rows that layers compute."""
    size = graph.state_size
    shifts, computed = np.zeros((size, size + graph.inputs)), []
    for source, span in graph.state_spans.items():
        units = graph.size(source)
        for entry in range(span.start, span.stop):
            if entry >= span.start + units:
                shifts[entry, entry - units] = 1.0
            elif source == INPUT:
                shifts[entry, size + entry] = 1.0
            else:
                computed.append(entry)
    return shifts, np.array(computed, np.int64)
