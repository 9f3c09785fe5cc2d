"""The loss, its gradient by backpropagation through time (Werbos 1990), and online descent."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import MATRIX, VECTOR, inlined, kernel
from netfit_engine.compiled.lanes import LANES, Lanes, fma, load, peek, prefetch, splat, store
from netfit_engine.kernels.loss import ROWS, row_loss
from netfit_engine.kernels.program import FROM_LAYER, PROGRAM, Program, Records
from netfit_engine.kernels.segments import (
    CARRY_ON,
    SCRATCH,
    SEGMENTS,
    Scratch,
    anchored_value,
    run_segment,
)
from netfit_engine.kernels.step import add_at, backward, fill_zeros, read_state
from netfit_engine.kernels.weights import each_derivative, write_summed_derivatives
from netfit_engine.likelihoods.likelihood import WeightedRows

_SUMMED_STEPS = 32
"""Few enough for their signals to stay in the fastest cache."""

PASS = (PROGRAM, VECTOR, ROWS, SEGMENTS, MATRIX, SCRATCH)
"""The first arguments of every pass over the data."""


@kernel((*PASS, MATRIX), short_loops=True)
def sum_loss(
    program: Program,
    weights: Floats,
    rows: WeightedRows,
    segments: Records,
    initial: Floats,
    scratch: Scratch,
    outputs: Floats,
) -> float:
    """Also fills the segments' rows of `outputs`, unless that is empty."""
    loss = 0.0
    for number in range(len(segments)):
        segment = segments[number]
        loss += run_segment(program, weights, rows, segment, initial, scratch)
        for step in range(segment["stop"] - segment["start"] if len(outputs) else 0):
            first = (program.memory + step) * program.width + program.roots[0]
            for output in range(program.outputs):
                outputs[segment["start"] + step, output] = scratch.tape[first + output]
    return loss


@inlined
def _seed(
    program: Program, rows: WeightedRows, row: int, scratch: Scratch, now: int, outputs: Floats
) -> None:
    """Adds the loss's slope to the outputs' adjoints."""
    first = now + program.roots[0]
    if len(outputs):
        row_loss(rows, row, outputs, row * program.outputs, scratch.miss)
    else:
        row_loss(rows, row, scratch.tape, first, scratch.miss)
    for output in range(program.outputs):
        add_at(scratch.adjoints, first + output, rows.weights[row] * scratch.miss[output])


@inlined
def backward_from_factor(
    program: Program, weights: Floats, scratch: Scratch, now: int, deltas: Floats, at: int
) -> None:
    """The δ of the outputs times `scratch.factor`, in a network with no feedback."""
    fill_zeros(deltas, at + program.layers[0]["column"], at + program.width)
    for output in range(program.outputs):
        factor = peek(scratch.factor, output)
        if factor != 0.0:
            add_at(deltas, at + program.roots[0] + output, factor)
    backward(program, weights, scratch.tape, now, deltas, at, FROM_LAYER)


@inlined
def backpropagate(
    program: Program,
    weights: Floats,
    rows: WeightedRows,
    segment: Any,
    scratch: Scratch,
    outputs: Floats,
    gradient: Floats,
) -> None:
    """Adds the gradient of the segment on the tape, and moves `carry` from its end to its start."""
    tape, adjoints = scratch.tape, scratch.adjoints
    now = (program.memory + segment["stop"] - segment["start"]) * program.width
    fill_zeros(adjoints, 0, now)
    for index in range(len(program.slots)):
        adjoints[now + program.slots[index]["offset"]] = scratch.carry[index]
    for stop in range(segment["stop"], segment["start"], -_SUMMED_STEPS):
        steps = min(_SUMMED_STEPS, stop - segment["start"])
        for back in range(1, steps + 1):  # ahead of the steps, which wait for each other
            if program.memory or rows.weights[stop - back]:
                _seed(program, rows, stop - back, scratch, now - back * program.width, outputs)
        for row in range(stop - 1, stop - steps - 1, -1):
            now -= program.width
            if program.memory or rows.weights[row]:
                backward(program, weights, tape, now, adjoints, now, FROM_LAYER)
        write_summed_derivatives(program, tape, adjoints, now, steps, scratch.derivatives)
        for index in range(0, program.weight_count, LANES):
            store(gradient, index, load(gradient, index) + load(scratch.derivatives, index))
    read_state(program, adjoints, now, scratch.carry)
    for index in range(len(program.slots)):
        if not math.isnan(anchored_value(program, rows, segment, index)):
            scratch.carry[index] = 0.0


@kernel((*PASS, MATRIX, MATRIX, VECTOR, MATRIX), short_loops=True)
def sum_gradient(
    program: Program,
    weights: Floats,
    rows: WeightedRows,
    segments: Records,
    initial: Floats,
    scratch: Scratch,
    outputs: Floats,
    starts: Floats,
    gradient: Floats,
    initial_gradient: Floats,
) -> float:
    """Returns the loss and adds its gradient. The segments must end with a sequence.

    Only the state at each segment's start is kept, in `starts`. Segments are run again on the
    way back, so memory does not grow with the signals. Unless `outputs` is empty, the loss's slope
    is taken there, in place of the network's own outputs.
    """
    slots, loss = len(program.slots), 0.0
    for number in range(len(segments) - 1 if slots else 0):
        run_segment(program, weights, rows, segments[number], initial, scratch)
        for index in range(slots):
            starts[number + 1, index] = scratch.state[index]
    for number in range(len(segments) - 1, -1, -1):
        segment = segments[number]
        for index in range(slots):
            scratch.state[index] = starts[number, index]
        loss += run_segment(program, weights, rows, segment, initial, scratch)
        backpropagate(program, weights, rows, segment, scratch, outputs, gradient)
        if segment["sequence"] != CARRY_ON:
            for index in range(slots):
                if len(initial):
                    initial_gradient[segment["sequence"], index] = scratch.carry[index]
                scratch.carry[index] = 0.0
    return loss


@inlined
def _fetch_row(rows: WeightedRows, row: int) -> None:
    """Shuffled rows would otherwise each be waited for."""
    inputs = rows.inputs.shape[1]
    for column in range(0, inputs + LANES - 1, LANES):
        prefetch(rows.inputs, row * inputs + column)
    prefetch(rows.targets, row * rows.targets.shape[1])
    prefetch(rows.weights, row)


class Mover(NamedTuple):
    """What an online update reads and writes, in the order of a spaced program's weights."""

    weights: Floats
    memory: Floats
    """The last step where `velocity` is set, and otherwise the last raw change."""
    decay: Floats
    """Times the weights, it is a part of each change."""
    rate: float
    momentum: float
    velocity: bool


_MOVER = numba.typeof(Mover(np.empty(0), np.empty(0), np.empty(0), 0.0, 0.0, True))


@inlined
def _move(mover: Mover, place: int, slopes: Lanes) -> None:
    old = load(mover.weights, place)
    change = load(mover.decay, place) * old - slopes
    step = fma(splat(mover.rate), change, splat(mover.momentum) * load(mover.memory, place))
    store(mover.weights, place, old + step)
    store(mover.memory, place, step if mover.velocity else change)


_move_by_one_step = each_derivative(_move)


@kernel((PROGRAM, _MOVER, *PASS[2:], VECTOR), short_loops=True)
def descend(
    program: Program,
    mover: Mover,
    rows: WeightedRows,
    segments: Records,
    initial: Floats,
    scratch: Scratch,
    gradient: Floats,
) -> float:
    """Updates the weights after each segment, and returns the sum of the losses that it met."""
    weights, loss = mover.weights, 0.0
    for number in range(len(segments)):
        segment = segments[number]
        _fetch_row(rows, segments[min(number + 1, len(segments) - 1)]["start"])
        loss += run_segment(program, weights, rows, segment, initial, scratch)
        if program.memory:
            for index in range(len(scratch.carry)):
                scratch.carry[index] = 0.0
            fill_zeros(gradient, 0, program.weight_count)
            backpropagate(program, weights, rows, segment, scratch, initial[:0], gradient)
            share = splat(1.0 / (segment["stop"] - segment["start"]))
            for index in range(0, program.weight_count, LANES):
                _move(mover, index, share * load(gradient, index))
        else:  # one row needs no sums
            fill_zeros(scratch.adjoints, 0, program.width)
            _seed(program, rows, segment["start"], scratch, 0, initial[:0])
            backward(program, weights, scratch.tape, 0, scratch.adjoints, 0, FROM_LAYER)
            _move_by_one_step(program, scratch.tape, 0, scratch.adjoints, mover)
    return loss
