"""JᵀJ from the rows of J, where they lie.

BLAS first copies a matrix into a layout of its own, which costs as much as a narrow one's product.
"""

from functools import cache
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.compiling import EITHER_MATRIX, INDICES, kernel
from netfit_engine.compiled.lanes import (
    LANES,
    call,
    instruction,
    load_eight,
    repeat,
    store_transposed,
)
from netfit_engine.kernels.program import aligned_zeros

_VECTOR_BYTES = 64
_ROWS_AT_ONCE = 64
_MOST_COLUMNS = 1500


def _tile(vectors: int) -> Any:
    """Adds to eight rows of the product, over so many vectors of the matrix's own precision."""

    def add(builder: Any, matrix: Any, out: Any, where: Any) -> None:
        start, stop, stride, row, column, corner, pitch = cgutils.unpack_tuple(builder, where)
        count = LANES * (2 if isinstance(matrix.type.pointee, ir.FloatType) else 1)
        vector = ir.VectorType(matrix.type.pointee, count)

        def address(data: Any, first: Any, number: int) -> Any:
            pointer = builder.bitcast(builder.gep(data, [first]), vector.as_pointer())
            return builder.gep(pointer, [first.type(number)])

        places = list(product(range(LANES), range(vectors)))
        sums = {place: cgutils.alloca_once_value(builder, vector(None)) for place in places}
        with cgutils.for_range_slice(builder, start, stop, stride) as (at, _):
            values = builder.gep(matrix, [at])
            left = builder.gep(values, [row])
            for (i, j), summed in sums.items():
                factor = repeat(builder, builder.load(builder.gep(left, [at.type(i)])), count)
                right = builder.load(address(values, column, j), align=4)
                builder.store(call(builder, "fmuladd", factor, right, builder.load(summed)), summed)
        for (i, j), summed in sums.items():
            place = address(out, builder.add(corner, builder.mul(pitch, pitch.type(i))), j)
            total = builder.fadd(builder.load(place, align=4), builder.load(summed))
            builder.store(total, place, align=4)

    return instruction(types.void)(add)


_add_tile, _add_wide_tile = _tile(1), _tile(2)


@kernel(*[(matrix, matrix, INDICES) for matrix in EITHER_MATRIX], short_loops=True)
def write_gram(matrix: Floats, out: Floats, starts: Ints) -> None:
    """Sums the lower triangle into zeros, and mirrors it. `starts` has the places of the first
    eight rows of `out`. In float32, a tile reaches eight values past each row of both matrices."""
    stride, pitch, count = matrix.shape[1], out.shape[1], _VECTOR_BYTES // matrix.itemsize
    for start in range(0, matrix.size, _ROWS_AT_ONCE * stride):
        stop = min(start + _ROWS_AT_ONCE * stride, matrix.size)
        for row in range(0, stride, LANES):
            for column in range(0, row + LANES, 2 * count):
                where = start, stop, stride, row, column, row * pitch + column, pitch
                if column + count < row + LANES:
                    _add_wide_tile(matrix, out, where)
                else:
                    _add_tile(matrix, out, where)
    for row in range(0, stride, LANES):
        for column in range(0, row, LANES):
            block = load_eight(out, row * pitch + column, pitch)
            store_transposed(out, column * pitch + row, starts, block)


@cache
def beats_blas(columns: int) -> bool:
    """Only AVX-512 has the registers for a tile's sums."""
    *_, features = cpu_target.target_context.codegen().magic_tuple()
    return columns <= _MOST_COLUMNS and "+avx512f" in features


def gram_of(rows: Floats, columns: int) -> Floats:
    """Of the first columns. The rows are whole vectors, and another vector must follow them."""
    stride = rows.shape[1]
    if not beats_blas(columns):
        return rows[:, :columns].T @ rows[:, :columns]
    pitch = stride + 2 * LANES - stride % (2 * LANES)
    out = aligned_zeros(stride * pitch * rows.itemsize // 8).view(rows.dtype).reshape(stride, pitch)
    write_gram(rows, out, np.arange(0, LANES * pitch, pitch))
    return out[:columns, :columns]
