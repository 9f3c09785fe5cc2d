"""Kernels that run a trained network."""

import math

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import CONST_MATRIX, MATRIX, VECTOR, kernel
from netfit_engine.kernels.program import FROM_INPUT, INPUT_COLUMN, PROGRAM, Program
from netfit_engine.kernels.step import backward, begin, fill_zeros, forward, read_state


@kernel((PROGRAM, VECTOR, CONST_MATRIX, CONST_MATRIX, VECTOR, VECTOR, MATRIX))
def run(
    program: Program,
    weights: Floats,
    inputs: Floats,
    measured: Floats,
    tape: Floats,
    state: Floats,
    outputs: Floats,
) -> None:
    """Fills `outputs` and advances `state`, a tape's length at a time. `measured` may be empty."""
    block = len(tape) // program.width - program.memory
    for start in range(0, len(inputs), block):
        stop = min(start + block, len(inputs))
        now = begin(program, tape, state, inputs, start, stop)
        for row in range(start, stop):
            forward(program, weights, tape, now)
            for output in range(program.outputs):
                place = now + program.roots[output]
                outputs[row, output] = tape[place]
                if len(measured) and math.isfinite(measured[row, output]):
                    tape[place] = measured[row, output]
            now += program.width
        read_state(program, tape, now, state)


@kernel((PROGRAM, VECTOR, CONST_MATRIX, VECTOR, VECTOR, MATRIX, MATRIX, MATRIX))
def differentiate_steps(
    program: Program,
    weights: Floats,
    inputs: Floats,
    tape: Floats,
    adjoints: Floats,
    states: Floats,
    outputs: Floats,
    derivatives: Floats,
) -> None:
    """Fills `states` after its first row, `outputs`, and for each step and root a row of
    `derivatives` with respect to the state and then the input."""
    slots, roots = len(program.slots), len(program.roots)
    for row in range(len(inputs)):
        now = begin(program, tape, states[row], inputs, row, row + 1)
        forward(program, weights, tape, now)
        read_state(program, tape, now + program.width, states[row + 1])
        for output in range(program.outputs):
            outputs[row, output] = tape[now + program.roots[output]]
        for root in range(roots):
            fill_zeros(adjoints, 0, len(adjoints))
            adjoints[now + program.roots[root]] = 1.0
            backward(program, weights, tape, now, adjoints, now, FROM_INPUT)
            out = derivatives[row * roots + root]
            read_state(program, adjoints, now, out)
            for column in range(inputs.shape[1]):
                out[slots + column] = adjoints[now + INPUT_COLUMN + column]
