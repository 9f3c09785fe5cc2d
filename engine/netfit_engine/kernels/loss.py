"""The two losses: half the weighted squared error, and softmax cross-entropy.

A loss gives its value, its slope with respect to the outputs, and a Gauss-Newton factor F with
residuals r such that FᵀF is its curvature and Fᵀr its slope. For cross-entropy with
probabilities p, F = diag(√p)(I − 1pᵀ) and r = (p − y)/√p.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from netfit_engine.arrays import Floats
from netfit_engine.kernels.compiling import inlined
from netfit_engine.kernels.lanes import peek

_LEAST_PROBABILITY = 1e-30


class Rows(NamedTuple):
    inputs: Floats
    targets: Floats
    """NaN where missing."""
    weights: Floats
    """Zero for a row that is run through but not scored."""
    softmax: bool


def rows_of(inputs: Floats, targets: Floats, weights: Floats, softmax: bool = False) -> Rows:
    """Copies an array only where its layout does not suit the kernels."""
    inputs, targets, weights = (
        np.require(a, float, ["C", "W"]) for a in (inputs, targets, weights)
    )
    if not len(inputs) == len(targets) == len(weights):
        raise ValueError("inputs, targets and weights differ in length")
    return Rows(inputs, targets, weights, softmax)


ROWS = numba.typeof(rows_of(np.empty((0, 0)), np.empty((0, 0)), np.empty(0)))


@inlined
def row_loss(rows: Rows, row: int, outputs: Floats, first: int, miss: Floats) -> float:
    """The loss of the outputs that begin at `first`. Leaves output − target in `miss`, so the
    slope is `miss` times the row's weight."""
    weight, loss = rows.weights[row], 0.0
    if not rows.softmax:
        for output in range(len(miss)):
            target = rows.targets[row, output]
            counts = weight > 0.0 and not math.isnan(target)
            miss[output] = peek(outputs, first + output) - target if counts else 0.0
            loss += 0.5 * miss[output] * miss[output]
        return float(weight * loss)
    largest, scale = -math.inf, 0.0
    for output in range(len(miss)):
        largest = max(largest, peek(outputs, first + output))
    for output in range(len(miss)):
        miss[output] = math.exp(peek(outputs, first + output) - largest)
        scale += miss[output]
    counts = weight > 0.0 and not math.isnan(rows.targets[row, 0])
    for output in range(len(miss)):
        target = rows.targets[row, output]
        miss[output] = miss[output] / scale - target if counts else 0.0
        if counts and target:
            loss += math.log(scale) + largest - peek(outputs, first + output)
    return float(weight * loss)


@inlined
def factor_row(rows: Rows, row: int, output: int, miss: Floats, factor: Floats) -> float:
    """Writes one row of F to `factor` and returns its residual. The target must not be missing."""
    root_weight = math.sqrt(rows.weights[row])
    if not rows.softmax:
        for other in range(len(miss)):
            factor[other] = root_weight if other == output else 0.0
        return float(root_weight * miss[output])
    root = math.sqrt(max(miss[output] + rows.targets[row, output], _LEAST_PROBABILITY))
    for other in range(len(miss)):
        probability = miss[other] + rows.targets[row, other]
        factor[other] = root_weight * root * ((other == output) - probability)
    return float(root_weight * miss[output] / root)
