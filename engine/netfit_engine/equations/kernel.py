"""Runs equations, which are given as tapes of operations on registers.

A row takes three tapes: BEGIN at the first row of a piece, ADVANCE from the row before, as often as
its error demands, and READ. For a Jacobian, each has a twin that gives its derivatives, and those
are chained from row to row.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.compiling import INT, inlined, kernel
from netfit_engine.compiled.lanes import LANES, load, only, splat, store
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
PIECE, ROW, CREDIT, MOST_ATTEMPTS, ATTEMPTS = range(5)
LEAST_SHARE = 2.0**-50
EASY_ERROR = 1 / 32
"""Below this the next step is twice as long."""
_WORK_BETWEEN_PAUSES = 2_000_000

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
    addresses: Ints
    """Of each tape's machine code, or 0 while it has none."""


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
    """(rows, outputs, columns). The last columns are for the starts."""
    learned_starts: int


class Scratch(NamedTuple):
    progress: Ints
    registers: Floats
    observed: Floats
    """The variables, then the observer's own state."""
    slope_registers: Floats
    carried: Floats
    """The variables' derivatives, in rows that are padded to whole vectors."""
    fresh: Floats
    """Zeros: room for the next of those, or for the outputs'."""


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


@intrinsic  # type: ignore[untyped-decorator]
def _call(_: Any, address: Any, registers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(registers)(context, builder, arguments[1]).data
        function = ir.FunctionType(ir.VoidType(), [data.type])
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), [data])

    return numba.types.void(address, registers), generate


@inlined
def _execute(tapes: Tapes, tape: int, registers: Floats) -> None:
    if tapes.addresses[tape]:
        _call(tapes.addresses[tape], registers)
        return
    code = tapes.code
    for line in range(np.uint64(tapes.code_bounds[tape]), np.uint64(tapes.code_bounds[tape + 1])):
        a, b, c = registers[code[line, 2]], registers[code[line, 3]], registers[code[line, 4]]
        registers[code[line, 1]] = _operated(code[line, 0], a, b, c)


@inlined
def _differentiate(
    slopes: Tapes, tape: int, row: int, slots: int, trace: Trace, scratch: Scratch
) -> None:
    """Chains the derivatives of the tape that has just run."""
    registers, carried, fresh = scratch.slope_registers, scratch.carried, scratch.fresh
    (variables, stride), (_, outputs, columns) = carried.shape, trace.jacobian.shape
    for slot in range(slots):
        registers[slot] = scratch.registers[slot]
    _execute(slopes, tape, registers)
    if tape == BEGIN:
        for variable in range(variables):
            own = columns - trace.learned_starts + variable
            for column in range(stride):
                carried[variable, column] = 1.0 if column == own < columns else 0.0
    for entry in range(slopes.result_bounds[tape], slopes.result_bounds[tape + 1]):
        slope = registers[slopes.results[np.uint64(entry), 0]]
        out, by = slopes.results[np.uint64(entry), 1] * stride, slopes.results[np.uint64(entry), 2]
        if by >= variables:
            lane = (by - variables) & (LANES - 1)
            at = out + by - variables - lane
            store(fresh, at, load(fresh, at) + only(slope, lane))
        elif slope != 0.0:
            for at in range(0, stride, LANES):
                change = splat(slope) * load(carried, by * stride + at)
                store(fresh, out + at, load(fresh, out + at) + change)
    if tape == READ:
        for output in range(outputs):
            for column in range(columns):
                trace.jacobian[row, output, column] = fresh[output, column]
    for at in range(0, (outputs if tape == READ else variables) * stride, LANES):
        if tape != READ:
            store(carried, at, load(fresh, at))
        store(fresh, at, splat(0.0))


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
_TAPES = _type_of(Tapes, _C2, _I1, _C2, _I1, _F1, _I1)
_DRIVE = _type_of(Drive, _F2, _F1, _I2, _F2, 1.0, _F2, 1, 1, True)
_TRACE = _type_of(Trace, _F2, _F2, _F3, 1)
_SCRATCH = _type_of(Scratch, _I1, _F1, _F1, _F1, _F2, _F2)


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
    registers, progress = scratch.registers, scratch.progress
    variables, inputs = drive.starts.shape[1], drive.inputs.shape[1]
    flags, differentiates = variables + inputs, trace.jacobian.size > 0
    sizes = flags + FLAGS
    _execute(values, PROLOGUE, registers)
    if differentiates:
        _execute(slopes, PROLOGUE, scratch.slope_registers)
    for piece in range(progress[PIECE], len(drive.pieces)):
        first, stop, begins = drive.pieces[piece, 0], drive.pieces[piece, 1], drive.pieces[piece, 2]
        for row in range(max(progress[ROW], first), stop):
            if progress[ATTEMPTS] * attempt_work > _WORK_BETWEEN_PAUSES:
                progress[PIECE], progress[ROW] = piece, row
                return PAUSED
            for column in range(inputs):
                registers[variables + column] = drive.inputs[max(row - 1, first), column]
            if row == first:
                for variable in range(variables):
                    registers[variable] = drive.starts[piece, variable]
            registers[flags + SPAN] = drive.elapsed[row] * drive.step
            earned = drive.attempts_per_step * max(drive.elapsed[row], 1.0)
            credit = int(min(progress[CREDIT] + earned, drive.most_credit))
            tape = BEGIN if row == first else ADVANCE
            results, left, share, attempts = values.result_bounds[tape], 1.0, 1.0, 0
            while variables and left > 0.0:
                registers[flags + SHARE] = share = min(share, left)
                registers[flags + FIRST] = begins if tape == BEGIN else left == 1.0
                registers[flags + LAST] = share == left
                _execute(values, tape, registers)
                error = (
                    registers[values.results[results + variables, 0]] if tape == ADVANCE else 0.0
                )
                attempts += 1
                if attempts > credit:
                    return TOO_SLOW
                if share < LEAST_SHARE:
                    return UNDEFINED
                if not error <= 1.0:
                    share *= 0.5
                    continue
                if differentiates:
                    _differentiate(slopes, tape, row, sizes, trace, scratch)
                for variable in range(variables):
                    registers[variable] = value = registers[values.results[results + variable, 0]]
                    if drive.tracks_sizes:
                        registers[sizes + variable] = max(registers[sizes + variable], abs(value))
                left -= share
                share *= 2.0 if error < EASY_ERROR else 1.0
            progress[CREDIT] = credit - attempts
            progress[MOST_ATTEMPTS] = max(progress[MOST_ATTEMPTS], attempts)
            progress[ATTEMPTS] += max(attempts, 1)

            for column in range(inputs):
                registers[variables + column] = drive.inputs[row, column]
            _execute(values, READ, registers)
            if differentiates:
                _differentiate(slopes, READ, row, sizes, trace, scratch)
            for output in range(trace.outputs.shape[1]):
                result = values.results[values.result_bounds[READ] + output, 0]
                trace.outputs[row, output] = registers[result]
            if len(observer.slow_limits) and (row > first or begins):
                _observe(observer, drive, row, trace.outputs[row], scratch)
            for variable in range(variables):
                trace.variables[row, variable] = registers[variable]
    return DONE
