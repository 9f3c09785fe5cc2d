"""The factors of a static network's JᵀJ, in a form whose cost hardly depends on the outputs.

A weight's derivative is δᵢ·xₐ, so the block of two layers is Σ over rows of (Σ over outputs of
δᵢδⱼ)·(xₐx_b): one matrix product of the δ pairs with the x pairs. Within one layer, both are
symmetric, and only their upper triangles are needed.

Each signal and each pair has a row of its own, with a column for each scored row of the data.
"""

import math

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.compiling import EITHER_MATRIX, INDICES, INT, VECTOR, inlined, kernel
from netfit_engine.compiled.lanes import peek
from netfit_engine.kernels.gradient import PASS, backpropagate, backward_from_factor
from netfit_engine.kernels.loss import factor_row, row_loss
from netfit_engine.kernels.program import Program, Records
from netfit_engine.kernels.segments import Scratch, run_segment
from netfit_engine.kernels.step import fill_zeros
from netfit_engine.likelihoods.likelihood import WeightedRows


@inlined
def _gather(source: Floats, at: int, places: Ints, out: Floats, first: int, column: int) -> None:
    for index in range(len(places)):
        out[np.uint64(first + index), np.uint64(column)] = peek(source, at + places[index])


@kernel(*[(*PASS, INDICES, INDICES, out, VECTOR) for out in EITHER_MATRIX], short_loops=True)
def write_signals(
    program: Program,
    weights: Floats,
    rows: WeightedRows,
    segments: Records,
    initial: Floats,
    scratch: Scratch,
    taps: Ints,
    units: Ints,
    out: Floats,
    gradient: Floats,
) -> tuple[float, int]:
    """Writes the signals at `taps`, then for each output the δ at `units`, and adds the gradient.
    Returns the loss and the number of scored rows."""
    tape, deltas, loss, written = scratch.tape, scratch.adjoints, 0.0, 0
    for number in range(len(segments)):
        segment = segments[number]
        loss += run_segment(program, weights, rows, segment, initial, scratch)
        backpropagate(program, weights, rows, segment, scratch, initial[:0], gradient)
        for row in range(segment["start"], segment["stop"]):
            if not rows.weights[row]:
                continue
            now = (row - segment["start"]) * program.width
            _gather(tape, now, taps, out, 0, written)
            row_loss(rows, row, tape, now + program.roots[0], scratch.miss)
            for output in range(program.outputs):
                if math.isnan(rows.targets[row, output]):
                    fill_zeros(deltas, 0, program.width)
                else:
                    factor_row(rows, row, output, scratch.miss, scratch.factor)
                    backward_from_factor(program, weights, scratch, now, deltas, 0)
                _gather(deltas, 0, units, out, len(taps) + output * len(units), written)
            written += 1
    return loss, written


@kernel(*[(matrix, INDICES, INDICES, INDICES, INT, matrix) for matrix in EITHER_MATRIX])
def multiply_pairs(
    signals: Floats, firsts: Ints, seconds: Ints, shifts: Ints, columns: int, out: Floats
) -> None:
    """A row of `out` is the product of two rows of `signals`, plus those of the rows that lie
    each of `shifts` further on."""
    for pair in range(len(firsts)):
        product, first, second = out[pair], signals[firsts[pair]], signals[seconds[pair]]
        for column in range(columns):
            product[column] = first[column] * second[column]
        for shift in shifts:
            first, second = signals[firsts[pair] + shift], signals[seconds[pair] + shift]
            for column in range(columns):
                product[column] += first[column] * second[column]
