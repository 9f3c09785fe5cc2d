"""The Jacobian by real-time recurrent learning (Williams and Zipser 1989).

Backpropagating through one step from a root r (an output or a delayed unit) gives its direct
derivative D with respect to the weights, and its derivative A with respect to each delayed root.
The total derivative is then a linear, time-varying filter:

    S[t, r] = D[t, r] + Σ A[t, r, k] · S[t − lag(k), root(k)]

S lives in a ring that is as long as the longest delay.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.compiling import INDICES, INT, MATRIX, inlined, kernel
from netfit_engine.compiled.lanes import LANES, fma, load, peek, splat, store
from netfit_engine.kernels.gradient import PASS
from netfit_engine.kernels.loss import factor_row, row_loss
from netfit_engine.kernels.program import FROM_LAYER, Program, Records, aligned_zeros
from netfit_engine.kernels.segments import CARRY_ON, Scratch, anchored_value, enter
from netfit_engine.kernels.step import add_at, backward, fill_zeros, forward, read_state
from netfit_engine.kernels.weights import write_weight_derivatives
from netfit_engine.likelihoods.likelihood import WeightedRows

_BLOCK = 4 * LANES


class Ring(NamedTuple):
    sensitivities: Floats
    """(lags, roots, stride + LANES), flat."""
    gains: Floats
    """The terms of one weighted sum of rows: their gains, and below, their places."""
    places: Ints
    lags: int
    stride: int


def new_ring(program: Program, columns: int) -> Ring:
    lags = 1 + int(program.feeds["lag"].max(initial=0))
    stride = -(-columns // _BLOCK) * _BLOCK
    terms = 1 + max(len(program.feeds), program.outputs)
    sensitivities = aligned_zeros(lags * len(program.roots) * (stride + LANES))
    return Ring(sensitivities, np.zeros(terms), np.zeros(terms, np.int64), lags, stride)


_RING = numba.typeof(Ring(np.empty(0), np.empty(0), np.empty(0, np.int64), 0, 0))


@inlined
def _place(program: Program, ring: Ring, slot: int, root: int) -> int:
    """Where a root's row starts. `slot` may be up to one turn below zero."""
    slot += ring.lags if slot < 0 else 0
    return (slot * len(program.roots) + root) * (ring.stride + LANES)


@inlined
def _write_sum(ring: Ring, terms: int, out: Floats, start: int) -> None:
    source = ring.sensitivities
    for column in range(0, ring.stride, _BLOCK):
        a = b = c = d = splat(0.0)
        for term in range(terms):
            gain, at = splat(peek(ring.gains, term)), ring.places[term] + column
            a = fma(gain, load(source, at), a)
            b = fma(gain, load(source, at + LANES), b)
            c = fma(gain, load(source, at + 2 * LANES), c)
            d = fma(gain, load(source, at + 3 * LANES), d)
        store(out, start + column, a)
        store(out, start + column + LANES, b)
        store(out, start + column + 2 * LANES, c)
        store(out, start + column + 3 * LANES, d)


@inlined
def _restart(
    program: Program,
    rows: WeightedRows,
    segment: Any,
    ring: Ring,
    learned: bool,
    weight_columns: int,
) -> None:
    """Entries of the state that were set from outside depend on no weight."""
    column = weight_columns
    for index in range(len(program.slots)):
        slot = program.slots[index]
        is_anchored = not math.isnan(anchored_value(program, rows, segment, index))
        if slot["root"] >= 0 and (segment["sequence"] != CARRY_ON or is_anchored):
            at = _place(program, ring, segment["start"] % ring.lags - slot["lag"], slot["root"])
            fill_zeros(ring.sensitivities, at, at + ring.stride)
            if learned and not is_anchored:
                ring.sensitivities[at + column] = 1.0
        column += 1


@inlined
def _advance(
    program: Program,
    weights: Floats,
    scratch: Scratch,
    now: int,
    ring: Ring,
    slot: int,
    weight_columns: int,
) -> None:
    tape, adjoints, at = scratch.tape, scratch.adjoints, program.memory * program.width
    for root in range(len(program.roots)):
        fill_zeros(adjoints, at, at + program.width)
        add_at(adjoints, at + program.roots[root], 1.0)
        backward(program, weights, tape, now, adjoints, at, FROM_LAYER)
        own = _place(program, ring, slot, root)
        fill_zeros(ring.sensitivities, own + weight_columns, own + ring.stride)
        if weight_columns:
            write_weight_derivatives(program, tape, now, adjoints, at, ring.sensitivities, own)
        ring.gains[0], ring.places[0] = 1.0, own
        for index in range(len(program.feeds)):
            feed = program.feeds[index]
            ring.gains[index + 1] = peek(adjoints, at + feed["offset"])
            ring.places[index + 1] = _place(program, ring, slot - feed["lag"], feed["root"])
        for index in range(len(program.feeds)):
            store(adjoints, (at + program.feeds[index]["offset"]) & -LANES, splat(0.0))
        if len(program.feeds):
            _write_sum(ring, 1 + len(program.feeds), ring.sensitivities, own)


@kernel((*PASS, _RING, INT, MATRIX, INDICES))
def write_jacobian(
    program: Program,
    weights: Floats,
    rows: WeightedRows,
    segments: Records,
    initial: Floats,
    scratch: Scratch,
    ring: Ring,
    weight_columns: int,
    out: Floats,
    ends: Ints,
) -> float:
    """Writes a row of `out` for each scored target, and returns the loss.

    The columns are the weights (all or none), the sequence's initial state where `initial` has
    rows, and the residual. `ends` gets the number of rows written by each segment's end.
    """
    learned = len(initial) > 0
    residual_column = weight_columns + (len(program.slots) if learned else 0)
    loss, written = 0.0, 0
    for number in range(len(segments)):
        segment = segments[number]
        now = enter(program, rows, segment, initial, scratch)
        _restart(program, rows, segment, ring, learned, weight_columns)
        slot = segment["start"] % ring.lags
        for row in range(segment["start"], segment["stop"]):
            if program.memory or rows.weights[row]:
                forward(program, weights, scratch.tape, now)
                _advance(program, weights, scratch, now, ring, slot, weight_columns)
                loss += row_loss(rows, row, scratch.tape, now + program.roots[0], scratch.miss)
            for output in range(program.outputs if rows.weights[row] else 0):
                if math.isnan(rows.targets[row, output]):
                    continue
                residual, terms = factor_row(rows, row, output, scratch.miss, scratch.factor), 0
                for other in range(program.outputs):
                    ring.gains[terms] = scratch.factor[other]
                    ring.places[terms] = _place(program, ring, slot, other)
                    terms += scratch.factor[other] != 0.0
                _write_sum(ring, terms, out, written * ring.stride)
                out[written, residual_column] = residual
                written += 1
            now += program.width
            slot = slot + 1 if slot + 1 < ring.lags else 0
        read_state(program, scratch.tape, now, scratch.state)
        ends[number] = written
    return loss
