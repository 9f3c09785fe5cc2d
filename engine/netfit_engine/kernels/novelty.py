"""The distance of rows from a union of ellipsoids, cut to a box. It is 1 on their surface."""

from math import inf, sqrt

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import CONST_MATRIX, FLOAT, MATRIX, VECTOR, inlined, kernel


@inlined
def _squared_distance(
    point: Floats, centres: Floats, axes: Floats, weights: Floats, which: int, length: float
) -> float:
    """`length` is the squared distance from the centre, of which each axis takes its part."""
    rank, total = weights.shape[1] - 1, 0.0
    for axis in range(rank):
        along = 0.0
        for j in range(len(point)):
            along += axes[which * rank + axis, j] * (point[j] - centres[j, which])
        total += weights[which, axis] * along * along
        length -= along * along
    return total + weights[which, rank] * max(length, 0.0) if rank < len(point) else total


@kernel((CONST_MATRIX, MATRIX, MATRIX, MATRIX, MATRIX, FLOAT, VECTOR, VECTOR))
def distances(
    rows: Floats,
    box: Floats,
    centres: Floats,
    axes: Floats,
    weights: Floats,
    least: float,
    scratch: Floats,
    out: Floats,
) -> None:
    """No distance is given as less than `least`, which spares most of the search.

    `box` has each column's middle, 1 / half-width and 1 / scale. `centres` has a column for each
    ellipsoid. `weights` has a row for each: 1 / radius² along each of its `axes`, longest first,
    and then across them.
    """
    columns, count = centres.shape
    point, lengths = scratch[:columns], scratch[columns:]
    for row in range(len(rows)):
        enough = least * least
        for which in range(count):
            lengths[which] = 0.0
        for j in range(columns):
            enough = max(enough, ((rows[row, j] - box[0, j]) * box[1, j]) ** 2)
            value = point[j] = rows[row, j] * box[2, j]
            for which in range(count):
                lengths[which] += (value - centres[j, which]) ** 2
        nearest, shortest = 0, inf
        for which in range(count):
            if lengths[which] < shortest:
                nearest, shortest = which, lengths[which]
        best = inf
        for step in range(count):
            which = nearest + step - (count if nearest + step >= count else 0)
            if lengths[which] * weights[which, 0] < best:
                found = _squared_distance(point, centres, axes, weights, which, lengths[which])
                if found < best:
                    best = found
                if best <= enough:
                    break
        out[row] = sqrt(max(best, enough))
