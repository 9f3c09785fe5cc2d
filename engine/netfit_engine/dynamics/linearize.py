"""The local linear model of a network along a run."""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.dynamics.forward import checked_start
from netfit_engine.dynamics.interface import Linearization
from netfit_engine.graph import INPUT, Graph
from netfit_engine.kernels.program import new_tape, padded, program_of
from netfit_engine.kernels.running import differentiate_steps


def linearize(
    graph: Graph, weights: Floats, inputs: Floats, state: Floats | None = None
) -> Linearization:
    program, steps, size = program_of(graph), len(inputs), graph.state_size
    states = np.empty((steps + 1, size))
    states[0] = checked_start(graph, weights, inputs, state)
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
    transition = np.zeros((steps, size, size + graph.inputs))
    for source, span in graph.state_spans.items():
        entries, units = np.arange(span.start, span.stop), graph.size(source)
        newest, older = entries[:units], entries[units:]
        transition[:, older, older - units] = 1.0
        if source == INPUT:
            transition[:, newest, size + newest] = 1.0
        else:
            transition[:, newest] = roots[:, program.slots["root"][newest]]
    output = roots[:, : graph.outputs]
    a, b = np.split(transition, [size], axis=2)
    c, d = np.split(output, [size], axis=2)
    return Linearization(states[:-1], outputs, a, b, c, d)
