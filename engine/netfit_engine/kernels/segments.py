"""Training kernels work through *segments*: runs of rows that fit on the tape.

A segment either starts a sequence, from that sequence's initial state, or carries on from the
segment before it. With an `anchor` of n, the last n outputs in its state are replaced by the
measured ones: that is how a warm-up is replayed and how a horizon is imposed.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import inlined
from netfit_engine.compiled.lanes import LANES
from netfit_engine.kernels.loss import row_loss
from netfit_engine.kernels.program import Program, aligned_zeros, record_type, tape_size
from netfit_engine.kernels.step import begin, forward, read_state
from netfit_engine.likelihoods.likelihood import WeightedRows

CARRY_ON = -1
SEGMENT = record_type("start", "stop", "sequence", "anchor")
SEGMENTS = numba.typeof(np.empty(0, SEGMENT))


class Scratch(NamedTuple):
    """One thread's working memory."""

    tape: Floats
    adjoints: Floats
    derivatives: Floats
    state: Floats
    carry: Floats
    """The derivative with respect to the state."""
    miss: Floats
    factor: Floats


def new_scratch(program: Program, steps: int) -> Scratch:
    slots, outputs, size = len(program.slots), program.outputs, tape_size(program, steps)
    room = aligned_zeros(2 * size + program.weight_count + LANES)
    vectors = map(np.zeros, (slots, slots, outputs, outputs))
    return Scratch(room[:size], room[size : 2 * size], room[2 * size :], *vectors)


SCRATCH = numba.typeof(Scratch(*[np.empty(0)] * len(Scratch._fields)))


@inlined
def anchored_value(program: Program, rows: WeightedRows, segment: Any, index: int) -> float:
    """The measurement that replaces an entry of the state, or NaN."""
    slot = program.slots[index]
    if 0 <= slot["root"] < program.outputs and slot["lag"] <= segment["anchor"]:
        return float(rows.targets[segment["start"] - slot["lag"], slot["root"]])
    return math.nan


@inlined
def enter(
    program: Program, rows: WeightedRows, segment: Any, initial: Floats, scratch: Scratch
) -> int:
    """Lays out the segment and its state, and returns its first row's position on the tape.

    `initial` has a row for each sequence, or none where all start from zero.
    """
    state = scratch.state
    for index in range(len(state)):
        if segment["sequence"] != CARRY_ON:
            state[index] = initial[segment["sequence"], index] if len(initial) else 0.0
        measured = anchored_value(program, rows, segment, index)
        if not math.isnan(measured):
            state[index] = measured
    return begin(program, scratch.tape, state, rows.inputs, segment["start"], segment["stop"])


@inlined
def run_segment(
    program: Program,
    weights: Floats,
    rows: WeightedRows,
    segment: Any,
    initial: Floats,
    scratch: Scratch,
) -> float:
    """Returns the segment's loss, leaving its signals on the tape and the state after it."""
    now, loss = enter(program, rows, segment, initial, scratch), 0.0
    for row in range(segment["start"], segment["stop"]):
        if program.memory or rows.weights[row]:
            forward(program, weights, scratch.tape, now)
            loss += row_loss(rows, row, scratch.tape, now + program.roots[0], scratch.miss)
        now += program.width
    read_state(program, scratch.tape, now, scratch.state)
    return loss
