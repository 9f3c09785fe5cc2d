"""One update of Adam, in a single pass over the weights."""

import numpy as np
from numba import types

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import FLOAT, INT, VECTOR, kernel

_SINGLES = types.Array(types.float32, 1, "C")
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.999
_WARMUP_STEPS = 30
_RECENCY = 4.0
"""Step t counts in the average in proportion to about this power of t."""
_FLOOR = 1e-16
"""Added to each gradient and its square. It keeps their means from becoming subnormal, and slow."""


@kernel((*[_SINGLES] * 6, VECTOR, FLOAT, INT))
def update(
    weights: Floats,
    gradient: Floats,
    penalties: Floats,
    rates: Floats,
    means: Floats,
    squares: Floats,
    average: Floats,
    scale: float,
    step: int,
) -> None:
    """The objective's slope is `scale` × (gradient + penalties × weights). Steps count from 1."""
    correction = np.sqrt(1.0 - _SQUARE_DECAY**step) / (1.0 - _MEAN_DECAY**step)
    pace = np.float32(correction * min(step / _WARMUP_STEPS, 1.0))
    mean_share, square_share = np.float32(1.0 - _MEAN_DECAY), np.float32(1.0 - _SQUARE_DECAY)
    factor, floor = np.float32(scale), np.float32(_FLOOR)
    share = (_RECENCY + 1.0) / (_RECENCY + step)
    for index in range(len(weights)):
        slope = factor * (gradient[index] + penalties[index] * weights[index])
        means[index] += mean_share * (slope + floor - means[index])
        squares[index] += square_share * (slope * slope + floor - squares[index])
        weights[index] -= pace * rates[index] * means[index] / np.sqrt(squares[index])
    for index in range(len(weights)):
        average[index] += share * (weights[index] - average[index])
