"""The steady Kalman filter that corrects a member from measurements.

After the network's own state, the member holds four numbers for each target: a fast and a slow
disturbance, which add to the output; the last prediction; and the *freshness* of the last
measurement, which is FADING to the power of its age. A measurement moves the whole state by a gain
times its innovation. The gain depends only on that age, so every row costs the same.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import inlined

FAST, SLOW, PREDICTED, FRESHNESS = range(4)
PARTS = ("fast", "slow", "predicted", "freshness")
FADING = 0.999
GAPS = (1, 2, 6, 20, 80, 320)
"""The steps between measurements that each gain is made for."""
GAP_FRESHNESS = tuple(FADING**age for age in (1.5, 3.5, 11.5, 39.5, 159.5))
"""Below each, the next gain applies."""


class Observer(NamedTuple):
    gains: Floats
    """(targets, gaps, state)."""
    fast_decay: float
    slow_decay: float
    slow_limits: Floats
    """Past its limit, a slow disturbance is a lasting shift of the plant, and does not decay."""


NO_OBSERVER = Observer(np.empty((0, 0, 0)), 0.0, 0.0, np.empty(0))
OBSERVER = numba.typeof(NO_OBSERVER)


@inlined
def add_disturbance(observer: Observer, own: Floats, outputs: Floats) -> None:
    """Advances the observer's own part of the state by a step, and completes its outputs."""
    count = len(outputs)
    for target in range(count):
        fast, slow = FAST * count + target, SLOW * count + target
        own[fast] *= observer.fast_decay
        if abs(own[slow]) <= observer.slow_limits[target]:
            own[slow] *= observer.slow_decay
        own[FRESHNESS * count + target] *= FADING
        outputs[target] += own[fast] + own[slow]
        own[PREDICTED * count + target] = outputs[target]


@inlined
def correct(observer: Observer, state: Floats, outputs: Floats, measured: Floats) -> None:
    count = len(outputs)
    for target in range(count):
        if math.isfinite(measured[target]):
            freshness, gap = len(state) - count + target, 0
            for threshold in GAP_FRESHNESS:
                gap += state[freshness] < threshold
            innovation = measured[target] - outputs[target]
            for index in range(len(state) - count):
                state[index] += observer.gains[target, gap, index] * innovation
            state[freshness] = 1.0
