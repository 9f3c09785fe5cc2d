"""The rows of a Jacobian, one for each scored target, and their product with other residuals."""

import math
from typing import Any

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.compiling import (
    EITHER_MATRIX,
    INDICES,
    INT,
    MATRIX,
    VECTOR,
    inlined,
    kernel,
)
from netfit_engine.compiled.lanes import LANES, fma, load, peek, splat, store
from netfit_engine.kernels.gradient import PASS, backward_from_factor
from netfit_engine.kernels.loss import ROWS, factor_row, row_loss
from netfit_engine.kernels.program import Program, Records
from netfit_engine.kernels.segments import CARRY_ON, SEGMENTS, Scratch, anchored_value, enter
from netfit_engine.kernels.sensitivities import WINDOW, Window, advance, place_of
from netfit_engine.kernels.step import fill_zeros, forward, read_state
from netfit_engine.kernels.weights import write_weight_derivatives
from netfit_engine.likelihoods.likelihood import WeightedRows


@inlined
def _restart(
    program: Program,
    rows: WeightedRows,
    segment: Any,
    window: Window,
    learned: bool,
    weight_columns: int,
) -> None:
    """Entries of the state that were set from outside depend on no weight."""
    for index in range(len(program.slots)):
        slot = program.slots[index]
        is_anchored = not math.isnan(anchored_value(program, rows, segment, index))
        if slot["root"] >= 0 and (segment["sequence"] != CARRY_ON or is_anchored):
            at = place_of(window, slot["root"], slot["lag"])
            fill_zeros(window.rows, at, at + window.stride)
            if learned and not is_anchored:
                window.rows[at + weight_columns + index] = 1.0


@inlined
def _terms_of_row(
    program: Program,
    weights: Floats,
    scratch: Scratch,
    now: int,
    window: Window,
    lag: int,
    weight_columns: int,
) -> int:
    """Sets out the outputs' derivatives times `scratch.factor` as a sum of so many rows."""
    if len(program.feeds):
        terms = 0
        for output in range(program.outputs):
            window.gains[np.uint64(terms)] = factor = peek(scratch.factor, output)
            window.places[np.uint64(terms)] = place_of(window, output, lag)
            terms += factor != 0.0
        return terms
    # With no feedback, one step says all.
    if weight_columns:
        backward_from_factor(program, weights, scratch, now, scratch.adjoints, 0)
        write_weight_derivatives(program, scratch.tape, now, scratch.adjoints, window.rows)
    window.gains[0], window.places[0] = 1.0, 0
    return 1


@inlined
def _write_row(
    window: Window, terms: int, residual: float, out: Floats, start: int, gradient: Floats
) -> None:
    gain, first = splat(peek(window.gains, 0) if terms else 0.0), window.places[0]
    for column in range(0, window.stride, LANES):
        summed = gain * load(window.rows, first + column)
        for term in range(1, terms):
            other = load(window.rows, window.places[np.uint64(term)] + column)
            summed = fma(splat(peek(window.gains, term)), other, summed)
        store(out, start + column, summed)
        if len(gradient):
            store(gradient, column, fma(splat(residual), summed, load(gradient, column)))


@kernel(*[(*PASS, WINDOW, INT, out, INDICES, VECTOR) for out in EITHER_MATRIX], short_loops=True)
def write_jacobian(
    program: Program,
    weights: Floats,
    rows: WeightedRows,
    segments: Records,
    initial: Floats,
    scratch: Scratch,
    window: Window,
    weight_columns: int,
    out: Floats,
    ends: Ints,
    gradient: Floats,
) -> float:
    """Writes a row of `out` for each scored target, and returns the loss.

    The columns are the weights (all or none), the sequence's initial state where `initial` has
    rows, and the residual. `ends` gets the number of rows written by each segment's end. Unless
    `gradient` is empty, the rows times their residuals are added to it before they are rounded.
    """
    learned = len(initial) > 0
    residual_column = weight_columns + (len(program.slots) if learned else 0)
    loss, written = 0.0, 0
    for number in range(len(segments)):
        segment = segments[number]
        now = enter(program, rows, segment, initial, scratch)
        _restart(program, rows, segment, window, learned, weight_columns)
        for start in range(segment["start"], segment["stop"], window.steps):
            steps = min(window.steps, segment["stop"] - start)
            for step in range(steps if program.memory or rows.weights[start] else 0):
                forward(program, weights, scratch.tape, now + step * program.width)
            if len(program.feeds):
                advance(program, weights, scratch, now, steps, window)
            for row in range(start, start + steps):
                if program.memory or rows.weights[row]:
                    loss += row_loss(rows, row, scratch.tape, now + program.roots[0], scratch.miss)
                for output in range(program.outputs if rows.weights[row] else 0):
                    if math.isnan(rows.targets[row, output]):
                        continue
                    residual = factor_row(rows, row, output, scratch.miss, scratch.factor)
                    lag = start + steps - row
                    terms = _terms_of_row(
                        program, weights, scratch, now, window, lag, weight_columns
                    )
                    _write_row(window, terms, residual, out, written * window.stride, gradient)
                    out[written, residual_column] = residual
                    written += 1
                now += program.width
        read_state(program, scratch.tape, now, scratch.state)
        ends[number] = written
    return loss


@kernel(
    *[(ROWS, SEGMENTS, out, MATRIX, MATRIX, MATRIX, INT) for out in EITHER_MATRIX], short_loops=True
)
def pull_back(
    rows: WeightedRows,
    segments: Records,
    jacobian: Floats,
    outputs: Floats,
    room: Floats,
    sums: Floats,
    sequence: int,
) -> int:
    """Adds the segments' rows of the Jacobian, times the residuals of these outputs, to each
    sequence's row of `sums`. Takes and returns the sequence that is under way."""
    miss, factor, stride, at = room[0], room[1], jacobian.shape[1], 0
    for number in range(len(segments)):
        segment = segments[number]
        sequence = max(sequence, segment["sequence"])
        own = sums[sequence]
        for row in range(segment["start"], segment["stop"]):
            if not rows.weights[row]:
                continue
            row_loss(rows, row, outputs, row * len(miss), miss)
            for output in range(len(miss)):
                if not math.isnan(rows.targets[row, output]):
                    residual = splat(factor_row(rows, row, output, miss, factor))
                    for column in range(0, stride, LANES):
                        store(
                            own,
                            column,
                            fma(residual, load(jacobian, at + column), load(own, column)),
                        )
                    at += stride
    return sequence
