"""Kernels that run a trained network."""

import math

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import CONST_MATRIX, MATRIX, VECTOR, kernel
from netfit_engine.kernels.observer import OBSERVER, Observer, add_disturbance, correct
from netfit_engine.kernels.program import FROM_INPUT, INPUT_COLUMN, PROGRAM, Program
from netfit_engine.kernels.step import backward, begin, fill_zeros, forward, read_state, write_state


@kernel(
    (PROGRAM, VECTOR, CONST_MATRIX, CONST_MATRIX, OBSERVER, VECTOR, VECTOR, MATRIX),
    short_loops=True,
)
def run(
    program: Program,
    weights: Floats,
    inputs: Floats,
    measured: Floats,
    observer: Observer,
    tape: Floats,
    state: Floats,
    outputs: Floats,
) -> None:
    """Fills `outputs` and advances `state`, a tape's length at a time. `measured` may be empty.
    With no observer, measurements take the place of the outputs that are fed back."""
    is_observed, own = len(observer.gains) > 0, state[len(program.slots) :]
    block = len(tape) // program.width - program.memory
    for start in range(0, len(inputs), block):
        stop = min(start + block, len(inputs))
        now = begin(program, tape, state, inputs, start, stop)
        for row in range(start, stop):
            forward(program, weights, tape, now)
            for output in range(program.outputs):
                place = now + program.roots[output]
                outputs[row, output] = tape[place]
                if len(measured) and not is_observed and math.isfinite(measured[row, output]):
                    tape[place] = measured[row, output]
            now += program.width
            if is_observed:
                add_disturbance(observer, own, outputs[row])
            if is_observed and len(measured):
                read_state(program, tape, now, state)
                correct(observer, state, outputs[row], measured[row])
                write_state(program, tape, now, state)
        read_state(program, tape, now, state)


@kernel((PROGRAM, VECTOR, CONST_MATRIX, VECTOR, VECTOR, MATRIX, MATRIX, MATRIX), short_loops=True)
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
