"""An autoregressive filter for each target, over the rows of a Jacobian."""

import math

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.compiling import INDICES, MATRIX, VECTOR, kernel


@kernel((MATRIX, INDICES, INDICES, VECTOR, MATRIX, MATRIX))
def whiten_rows(
    rows: Floats, targets: Ints, runs: Ints, gains: Floats, filters: Floats, past: Floats
) -> None:
    """Each row belongs to a target, of which a run of rows came just before it. It is filtered in
    place or, unless its gain is NaN, only scaled. `past` carries a ring of rows for each target."""
    taps, columns = filters.shape[1], past.shape[1]
    for index in range(len(targets)):
        target, run, row = targets[index], runs[index], rows[index]
        is_filtered, newest = math.isnan(gains[index]), past[target * taps + run % taps]
        own_gain = filters[target, 0] if is_filtered else gains[index]
        for column in range(columns):
            newest[column] = row[column]
            row[column] *= own_gain
        for lag in range(1, min(taps, run + 1) if is_filtered else 0):
            earlier, gain = past[target * taps + (run - lag) % taps], filters[target, lag]
            for column in range(columns):
                row[column] += gain * earlier[column]
