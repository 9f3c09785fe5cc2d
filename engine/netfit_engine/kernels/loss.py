"""The likelihoods as parts of kernels."""

import numba
import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import inlined, switch
from netfit_engine.likelihoods.likelihood import Likelihood, WeightedRows
from netfit_engine.likelihoods.registry import LIKELIHOODS

_row_loss = switch([inlined(likelihood.row_loss) for likelihood in LIKELIHOODS])
_factor_row = switch([inlined(likelihood.factor_row) for likelihood in LIKELIHOODS])


def rows_of(
    inputs: Floats, targets: Floats, weights: Floats, likelihood: Likelihood = LIKELIHOODS[0]
) -> WeightedRows:
    """Copies an array only where its layout does not suit the kernels."""
    inputs, targets, weights = (
        np.require(a, float, ["C", "W"]) for a in (inputs, targets, weights)
    )
    if not len(inputs) == len(targets) == len(weights):
        raise ValueError("inputs, targets and weights differ in length")
    return WeightedRows(inputs, targets, weights, LIKELIHOODS.index(likelihood))


ROWS = numba.typeof(rows_of(np.empty((0, 0)), np.empty((0, 0)), np.empty(0)))


@inlined
def row_loss(rows: WeightedRows, row: int, outputs: Floats, first: int, miss: Floats) -> float:
    return float(_row_loss(rows.likelihood, rows, row, outputs, first, miss))


@inlined
def factor_row(rows: WeightedRows, row: int, output: int, miss: Floats, factor: Floats) -> float:
    return float(_factor_row(rows.likelihood, rows, row, output, miss, factor))
