"""Activations and their slopes, eight units at a time."""

import math
from typing import get_args

from netfit_engine.kernels.compiling import inlined
from netfit_engine.kernels.lanes import (
    Lanes,
    clip,
    fma,
    low_bits_as_exponent,
    splat,
    where_positive,
)
from netfit_engine.network.graph import Activation

CODES = {name: code for code, name in enumerate(get_args(Activation))}
_LINEAR, _TANH, _SIGMOID = CODES["linear"], CODES["tanh"], CODES["sigmoid"]

_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves the biased exponent in the low bits
_TAYLOR = tuple(1 / math.factorial(power) for power in range(2, 14))


@inlined
def _four_terms(first: int, r: Lanes, r2: Lanes) -> Lanes:
    low = fma(splat(_TAYLOR[first + 1]), r, splat(_TAYLOR[first]))
    high = fma(splat(_TAYLOR[first + 3]), r, splat(_TAYLOR[first + 2]))
    terms: Lanes = fma(high, r2, low)
    return terms


@inlined
def _expm1(x: Lanes) -> Lanes:
    """eˣ − 1 = 2ⁿ(eʳ − 1) + 2ⁿ − 1 with |r| ≤ ln 2 / 2; Estrin's scheme keeps the latency low."""
    shifted = fma(x, splat(1 / math.log(2)), splat(_ROUNDER))
    n = shifted - splat(_ROUNDER)
    r = fma(n, splat(-_LN2_LOW), fma(n, splat(-_LN2_HIGH), x))
    r2 = r * r
    r4 = r2 * r2
    series = fma(fma(_four_terms(8, r, r2), r4, _four_terms(4, r, r2)), r4, _four_terms(0, r, r2))
    power = low_bits_as_exponent(shifted)
    result: Lanes = fma(power, fma(series, r2, r), power - splat(1.0))
    return result


@inlined
def activate(code: int, x: Lanes) -> Lanes:
    if code == _TANH:
        growth = _expm1(clip(x + x, -80.0, 80.0))
        x = growth / (growth + splat(2.0))
    elif code == _SIGMOID:
        x = splat(1.0) / (_expm1(clip(splat(0.0) - x, -700.0, 700.0)) + splat(2.0))
    elif code != _LINEAR:
        x = clip(x, 0.0, math.inf)
    return x


@inlined
def times_slope(code: int, signal: Lanes, adjoint: Lanes) -> Lanes:
    """`adjoint` times the activation's slope where its output is `signal`."""
    if code == _TANH:
        adjoint = adjoint * (splat(1.0) - signal * signal)
    elif code == _SIGMOID:
        adjoint = adjoint * signal * (splat(1.0) - signal)
    elif code != _LINEAR:
        adjoint = where_positive(signal, adjoint)
    return adjoint
