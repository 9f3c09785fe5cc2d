"""Runs equations, which are given as tapes of operations on registers. Nothing is generated.

A row takes three tapes: BEGIN at the first row of a piece, ADVANCE from the row before, as often as
its error demands, and READ. Values must be found one after another. But once they are known, the
derivatives of many such events are independent, so they are found side by side, in lanes, and only
then chained.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.compiling import INT, inlined, kernel
from netfit_engine.kernels.observer import OBSERVER, Observer, add_disturbance, correct

OPERATIONS = (
    "add", "sub", "mul", "div", "mul_add", "chain", "chain_add", "neg", "copy", "abs", "min",
    "max", "where", "less", "at_most", "equal", "sign", "finite", "sqrt", "pow", "exp", "log",
    "sin", "cos", "tan", "atan", "tanh",
)  # fmt: skip
(
    ADD, SUB, MUL, DIV, MUL_ADD, CHAIN, CHAIN_ADD, NEG, COPY, ABS, MIN,
    MAX, WHERE, LESS, AT_MOST, EQUAL, SIGN, FINITE, SQRT, POW, EXP, LOG,
    SIN, COS, TAN, ATAN, TANH,
) = range(len(OPERATIONS))  # fmt: skip

BEGIN, ADVANCE, READ, PROLOGUE = range(4)
SPAN, SHARE, FIRST, LAST, FLAGS = range(5)
"""The registers hold the variables, a row of inputs, four flags, the sizes and the weights."""
DONE, PAUSED, UNDEFINED, TOO_SLOW = range(4)
PIECE, ROW, CREDIT, MOST_ATTEMPTS = range(4)
LANES = 16
LEAST_SHARE = 2.0**-50
EASY_ERROR = 1 / 32
"""Below this the next step is twice as long."""
_WORK_BETWEEN_PAUSES = 50_000_000

Codes = NDArray[np.uint32]


class Tapes(NamedTuple):
    code: Codes
    """Rows of an operation, its result's register and three arguments' registers."""
    code_bounds: Ints
    results: Codes
    """Rows of a register and, for a derivative, its row and its column: a variable, or else one of
    the Jacobian's columns, counted on from there."""
    result_bounds: Ints
    registers: Floats
    """As at the start, with the numbers in place."""


class Drive(NamedTuple):
    inputs: Floats
    elapsed: Floats
    """For each row, the steps since the row before."""
    pieces: Ints
    """Rows of a first row, a stop, and whether a sequence begins there."""
    starts: Floats
    """The variables at each piece's first row."""
    step: float
    measured: Floats
    attempts_per_step: int
    most_credit: int
    """The attempts that can be saved up for a hard row."""
    tracks_sizes: bool


class Trace(NamedTuple):
    outputs: Floats
    variables: Floats
    jacobian: Floats
    """(rows, outputs, columns), zero at first. The last columns are for the starts."""
    learned_starts: int


class Scratch(NamedTuple):
    progress: Ints
    registers: Floats
    observed: Floats
    """The variables, then the observer's own state."""
    lanes: Floats
    """LANES values for each register of the derivatives' tapes."""
    staged: Floats
    """(tapes, slots, lanes)."""
    events: Ints
    """Rows of a tape, a lane and a row of the data."""
    counts: Ints
    """The events that wait for each tape, and in all."""
    carried: Floats
    """(2, variables, columns): the variables' derivatives, and room for the next."""


@inlined
def _operated(operation: int, a: float, b: float, c: float) -> float:
    if operation == ADD:
        return a + b
    if operation == SUB:
        return a - b
    if operation == MUL:
        return a * b
    if operation == DIV:
        return a / b
    if operation == MUL_ADD:
        return a * b + c
    if operation == CHAIN:
        return 0.0 if (a == 0.0) | (b == 0.0) else a * b
    if operation == CHAIN_ADD:
        return c if (a == 0.0) | (b == 0.0) else a * b + c
    if operation == NEG:
        return -a
    if operation == COPY:
        return a
    if operation == ABS:
        return abs(a)
    if operation == MIN:
        return a if (a <= b) | (a != a) else b
    if operation == MAX:
        return a if (a >= b) | (a != a) else b
    if operation == WHERE:
        return b if a != 0.0 else c
    if operation == LESS:
        return 1.0 if a < b else 0.0
    if operation == AT_MOST:
        return 1.0 if a <= b else 0.0
    if operation == EQUAL:
        return 1.0 if a == b else 0.0
    if operation == SIGN:
        return 1.0 if a > 0.0 else -1.0 if a < 0.0 else a
    if operation == FINITE:
        return a if abs(a) < math.inf else 0.0
    if operation == SQRT:
        return math.sqrt(a)
    if operation == POW:
        return math.pow(a, b)
    if operation == EXP:
        return math.exp(a)
    if operation == LOG:
        return math.log(a)
    if operation == SIN:
        return math.sin(a)
    if operation == COS:
        return math.cos(a)
    if operation == TAN:
        return math.tan(a)
    if operation == ATAN:
        return math.atan(a)
    return math.tanh(a)


@inlined
def _execute(tapes: Tapes, tape: int, registers: Floats) -> None:
    code = tapes.code
    for line in range(np.uint64(tapes.code_bounds[tape]), np.uint64(tapes.code_bounds[tape + 1])):
        a, b, c = registers[code[line, 2]], registers[code[line, 3]], registers[code[line, 4]]
        registers[code[line, 1]] = _operated(code[line, 0], a, b, c)


@inlined
def _in_lanes(operation: int, lanes: Floats, result: int, a: int, b: int, c: int) -> None:
    for lane in range(LANES):
        lanes[result, lane] = _operated(operation, lanes[a, lane], lanes[b, lane], lanes[c, lane])


@inlined
def _execute_in_lanes(tapes: Tapes, tape: int, lanes: Floats) -> None:
    code = tapes.code
    for line in range(tapes.code_bounds[tape], tapes.code_bounds[tape + 1]):
        operation, result = code[line, 0], code[line, 1]
        a, b, c = code[line, 2], code[line, 3], code[line, 4]
        # A loop whose operation is fixed becomes vector code.
        if operation == CHAIN:
            _in_lanes(CHAIN, lanes, result, a, b, c)
        elif operation == CHAIN_ADD:
            _in_lanes(CHAIN_ADD, lanes, result, a, b, c)
        elif operation == MUL_ADD:
            _in_lanes(MUL_ADD, lanes, result, a, b, c)
        elif operation == ADD:
            _in_lanes(ADD, lanes, result, a, b, c)
        elif operation == SUB:
            _in_lanes(SUB, lanes, result, a, b, c)
        elif operation == MUL:
            _in_lanes(MUL, lanes, result, a, b, c)
        elif operation == DIV:
            _in_lanes(DIV, lanes, result, a, b, c)
        elif operation == WHERE:
            _in_lanes(WHERE, lanes, result, a, b, c)
        else:
            _in_lanes(operation, lanes, result, a, b, c)


@inlined
def _chain(
    slopes: Tapes, tape: int, lane: int, lanes: Floats, carried: Floats, out: Floats
) -> None:
    """Adds an event's derivatives by the Jacobian's columns to `out`."""
    variables, columns = carried.shape
    for entry in range(slopes.result_bounds[tape], slopes.result_bounds[tape + 1]):
        slope = lanes[slopes.results[entry, 0], lane]
        row, by = slopes.results[entry, 1], slopes.results[entry, 2]
        if by >= variables:
            out[row, by - variables] += slope
        elif slope != 0.0:
            for column in range(columns):
                out[row, column] += slope * carried[by, column]


@inlined
def _flush(slopes: Tapes, trace: Trace, scratch: Scratch) -> None:
    lanes, carried, fresh = scratch.lanes, scratch.carried[0], scratch.carried[1]
    variables, columns = carried.shape
    for tape in range(PROLOGUE):
        if scratch.counts[tape]:
            for slot in range(scratch.staged.shape[1]):
                for lane in range(LANES):
                    lanes[slot, lane] = scratch.staged[tape, slot, lane]
            _execute_in_lanes(slopes, tape, lanes)
            scratch.counts[tape] = 0
    for event in range(scratch.counts[PROLOGUE]):
        tape, lane = scratch.events[event, 0], scratch.events[event, 1]
        if tape == BEGIN:
            for variable in range(variables):
                own = columns - trace.learned_starts + variable
                for column in range(columns):
                    carried[variable, column] = 1.0 if column == own else 0.0
        out = trace.jacobian[scratch.events[event, 2]] if tape == READ else fresh
        _chain(slopes, tape, lane, lanes, carried, out)
        if tape != READ:
            for variable in range(variables):
                for column in range(columns):
                    carried[variable, column] = fresh[variable, column]
                    fresh[variable, column] = 0.0
    scratch.counts[PROLOGUE] = 0


@inlined
def _record(tape: int, row: int, scratch: Scratch) -> None:
    lane, event = scratch.counts[tape], scratch.counts[PROLOGUE]
    for slot in range(scratch.staged.shape[1]):
        scratch.staged[tape, slot, lane] = scratch.registers[slot]
    scratch.events[event, 0], scratch.events[event, 1], scratch.events[event, 2] = tape, lane, row
    scratch.counts[tape] += 1
    scratch.counts[PROLOGUE] += 1


@inlined
def _observe(observer: Observer, drive: Drive, row: int, outputs: Floats, scratch: Scratch) -> None:
    variables, observed = drive.starts.shape[1], scratch.observed
    add_disturbance(observer, observed[variables:], outputs)
    if len(drive.measured):
        for variable in range(variables):
            observed[variable] = scratch.registers[variable]
        correct(observer, observed, outputs, drive.measured[row])
        for variable in range(variables):
            scratch.registers[variable] = observed[variable]


def _type_of(kind: Any, *fields: Any) -> Any:
    """Each field is a number, or an array's type and dimensions."""
    examples = (np.empty((0,) * f[1], f[0]) if isinstance(f, tuple) else f for f in fields)
    return numba.typeof(kind(*examples))


_F1, _F2, _F3, _I1, _I2, _C2 = (float, 1), (float, 2), (float, 3), (int, 1), (int, 2), ("u4", 2)
_TAPES = _type_of(Tapes, _C2, _I1, _C2, _I1, _F1)
_DRIVE = _type_of(Drive, _F2, _F1, _I2, _F2, 1.0, _F2, 1, 1, True)
_TRACE = _type_of(Trace, _F2, _F2, _F3, 1)
_SCRATCH = _type_of(Scratch, _I1, _F1, _F1, _F2, _F3, _I2, _I1, _F3)


@kernel((_TAPES, _TAPES, _DRIVE, OBSERVER, _TRACE, _SCRATCH, INT))
def run_equations(
    values: Tapes,
    slopes: Tapes,
    drive: Drive,
    observer: Observer,
    trace: Trace,
    scratch: Scratch,
    attempt_work: int,
) -> int:
    """Goes on from `scratch.progress`. A piece that follows on does not observe its first row."""
    registers, progress, counts = scratch.registers, scratch.progress, scratch.counts
    variables, inputs = drive.starts.shape[1], drive.inputs.shape[1]
    flags, differentiates = variables + inputs, trace.jacobian.size > 0
    sizes = flags + FLAGS
    _execute(values, PROLOGUE, registers)
    if differentiates:
        _execute_in_lanes(slopes, PROLOGUE, scratch.lanes)
    piece, row, credit = progress[PIECE], progress[ROW], progress[CREDIT]
    tape, left, share, attempts, work, status = READ, 0.0, 1.0, 0, 0, PAUSED
    while True:
        if tape == READ:  # the last row is complete
            if row == drive.pieces[piece, 1]:
                piece += 1
                if piece == len(drive.pieces):
                    status = DONE
                else:
                    row = drive.pieces[piece, 0]
            if status == DONE or work > _WORK_BETWEEN_PAUSES:
                left = -1.0
            elif row == drive.pieces[piece, 0]:
                tape, left = BEGIN, 0.0
                for variable in range(variables):
                    registers[variable] = drive.starts[piece, variable]
                for column in range(inputs):
                    registers[variables + column] = drive.inputs[row, column]
                registers[flags + FIRST] = drive.pieces[piece, 2]
            else:
                tape, left, share, attempts = ADVANCE, 1.0 if variables else 0.0, 1.0, 0
                for column in range(inputs):
                    registers[variables + column] = drive.inputs[row - 1, column]
                registers[flags + SPAN] = drive.elapsed[row] * drive.step
                earned = drive.attempts_per_step * max(drive.elapsed[row], 1.0)
                credit = int(min(credit + earned, drive.most_credit))
        fullest = max(counts[BEGIN], counts[ADVANCE], counts[READ])
        if fullest == LANES or (fullest and left < 0.0):
            _flush(slopes, trace, scratch)
        if left < 0.0:
            progress[PIECE], progress[ROW], progress[CREDIT] = piece, row, credit
            return status
        if tape == ADVANCE and left == 0.0:
            tape = READ
            for column in range(inputs):
                registers[variables + column] = drive.inputs[row, column]
        elif tape == ADVANCE:
            share = min(share, left)
            registers[flags + SHARE] = share
            registers[flags + FIRST], registers[flags + LAST] = left == 1.0, share == left

        _execute(values, tape, registers)
        results, work = values.result_bounds[tape], work + attempt_work
        if tape == ADVANCE:
            error = registers[values.results[results + variables, 0]]
            attempts, credit = attempts + 1, credit - 1
            progress[MOST_ATTEMPTS] = max(progress[MOST_ATTEMPTS], attempts)
            if credit < 0:
                return TOO_SLOW
            if not error <= 1.0:
                share *= 0.5
                if share < LEAST_SHARE:
                    return UNDEFINED
                continue
            left -= share
            share *= 2.0 if error < EASY_ERROR else 1.0
        if differentiates:
            _record(tape, row, scratch)
        if tape != READ:
            for variable in range(variables):
                registers[variable] = value = registers[values.results[results + variable, 0]]
                if drive.tracks_sizes:
                    registers[sizes + variable] = max(registers[sizes + variable], abs(value))
            tape = ADVANCE
            continue
        for output in range(trace.outputs.shape[1]):
            trace.outputs[row, output] = registers[values.results[results + output, 0]]
        if len(observer.slow_limits) and (row > drive.pieces[piece, 0] or drive.pieces[piece, 2]):
            _observe(observer, drive, row, trace.outputs[row], scratch)
        for variable in range(variables):
            trace.variables[row, variable] = registers[variable]
        row += 1
