"""What lies between the matrix products of a static network's pass over a batch of rows.

A matrix has a row for each row of the batch. Its memory goes on for a vector past its end.
"""

from collections.abc import Callable

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.compiling import (
    EITHER_MATRIX,
    INDICES,
    INT,
    MATRIX,
    VECTOR,
    inlined,
    kernel,
    switch,
)
from netfit_engine.compiled.lanes import LANES, load, store
from netfit_engine.kernels.activations import CODES, slope, value
from netfit_engine.kernels.loss import ROWS, row_loss
from netfit_engine.likelihoods.likelihood import WeightedRows

_ARRAYS = [(matrix, matrix.copy(ndim=1)) for matrix in EITHER_MATRIX]


def _firing(code: int) -> Callable[..., None]:
    """A loop of its own for each activation, in which its value and slope share their terms."""

    @inlined
    def fire_all(signals: Floats, slopes: Floats) -> None:
        for index in range(0, signals.size, LANES):
            sums = load(signals, index)
            fired = value(code, sums, sums)
            store(signals, index, fired)
            if slopes.size:
                store(slopes, index, slope(code, sums, fired))

    return fire_all


_fire_all = switch(list(map(_firing, CODES.values())))


@kernel(*[(INT, matrix, vector, matrix) for matrix, vector in _ARRAYS])
def fire(activation: int, signals: Floats, bias: Floats, slopes: Floats) -> None:
    """Turns sums into signals, and writes their slopes. `bias` and `slopes` may be empty."""
    for row in range(len(signals)):
        for unit in range(len(bias)):
            signals[row, unit] += bias[unit]
    _fire_all(activation, signals, slopes)


@kernel(*[(matrix, matrix, vector) for matrix, vector in _ARRAYS])
def through_slopes(adjoints: Floats, slopes: Floats, bias_gradient: Floats) -> None:
    """Turns the derivatives by a layer's signals into those by its sums, and adds up the rows."""
    for unit in range(len(bias_gradient)):
        bias_gradient[unit] = 0.0
    for row in range(len(adjoints)):
        for unit in range(adjoints.shape[1]):
            adjoints[row, unit] *= slopes[row, unit]
        for unit in range(len(bias_gradient)):
            bias_gradient[unit] += adjoints[row, unit]


@kernel(*[(ROWS, INDICES, MATRIX, VECTOR, matrix) for matrix, _ in _ARRAYS])
def score(
    rows: WeightedRows, numbers: Ints, outputs: Floats, miss: Floats, adjoints: Floats
) -> float:
    """The loss of these outputs for the numbered rows. Writes its slopes to `adjoints`."""
    loss = 0.0
    for place in range(len(numbers)):
        row = numbers[place]
        loss += row_loss(rows, row, outputs, place * len(miss), miss)
        for output in range(len(miss)):
            adjoints[place, output] = rows.weights[row] * miss[output]
    return loss
