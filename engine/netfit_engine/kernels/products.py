"""The factors of a static network's JᵀJ, in a form whose cost hardly depends on the outputs.

A weight's derivative is δᵢ·xₐ, so the block of two layers is Σ over rows of (Σ over outputs of
δᵢδⱼ)·(xₐx_b): one matrix product of the δ pairs with the x pairs. Within one layer, both are
symmetric, and only their upper triangles are needed.
"""

import math

import numba
import numpy as np
from numba import types

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import VECTOR, inlined, kernel
from netfit_engine.compiled.lanes import LANES, fma, load, peek, splat, store
from netfit_engine.kernels.gradient import PASS, backward_from_factor
from netfit_engine.kernels.loss import factor_row, row_loss
from netfit_engine.kernels.program import Program, Records, record_type
from netfit_engine.kernels.segments import Scratch, enter
from netfit_engine.kernels.step import forward
from netfit_engine.likelihoods.likelihood import WeightedRows

PAIRING = record_type("first", "first_count", "second", "second_count", "is_taps")
"""Two runs of δ (by tape column) or of taps (by their order among the weights)."""

_PAIRINGS = numba.typeof(np.empty(0, PAIRING))


@inlined
def _gather_taps(program: Program, tape: Floats, now: int, taps: Floats) -> None:
    at = 0
    for index in range(len(program.links)):
        link = program.links[index]
        for source in range(0, link["units"], LANES):
            store(taps, at + source, load(tape, now + link["offset"] + source))
        at += link["units"]


@inlined
def _write_pairs(
    program: Program, pairings: Records, deltas: Floats, count: int, taps: Floats, out: Floats
) -> None:
    at = 0
    for number in range(len(pairings)):
        pairing = pairings[number]
        first, second, length = pairing["first"], pairing["second"], pairing["second_count"]
        shrink = 1 if first == second else 0
        for left in range(first, first + pairing["first_count"]):
            if pairing["is_taps"]:
                tap = splat(peek(taps, left))
                for right in range(0, length, LANES):
                    store(out, at + right, tap * load(taps, second + right))
            else:
                for right in range(0, length, LANES):
                    summed = splat(0.0)
                    for row in range(0, count * program.width, program.width):
                        delta = splat(peek(deltas, row + left))
                        summed = fma(delta, load(deltas, row + second + right), summed)
                    store(out, at + right, summed)
            at += length
            second += shrink
            length -= shrink


@kernel(
    *[
        (*PASS, _PAIRINGS, VECTOR, VECTOR, types.Array(precision, 2, "C"))
        for precision in (types.float32, types.float64)
    ],
    short_loops=True,
)
def write_products(
    program: Program,
    weights: Floats,
    rows: WeightedRows,
    segments: Records,
    initial: Floats,
    scratch: Scratch,
    pairings: Records,
    deltas: Floats,
    taps: Floats,
    out: Floats,
) -> int:
    """Writes the pairings' products for each scored row, and returns the number of such rows."""
    tape, written = scratch.tape, 0
    for number in range(len(segments)):
        segment = segments[number]
        now = enter(program, rows, segment, initial, scratch) - program.width
        for row in range(segment["start"], segment["stop"]):
            now += program.width
            if not rows.weights[row]:
                continue
            forward(program, weights, tape, now)
            row_loss(rows, row, tape, now + program.roots[0], scratch.miss)
            count = 0
            for output in range(program.outputs):
                if not math.isnan(rows.targets[row, output]):
                    at = count * program.width
                    factor_row(rows, row, output, scratch.miss, scratch.factor)
                    backward_from_factor(program, weights, scratch, now, deltas, at)
                    count += 1
            _gather_taps(program, tape, now, taps)
            _write_pairs(program, pairings, deltas, count, taps, out[written])
            written += 1
    return written
