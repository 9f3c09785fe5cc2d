"""Activations and their slopes, eight units at a time."""

import math
import operator
from collections.abc import Callable
from typing import Any

from netfit_engine.activations.formula import Formula, Operation, X, Y, translate
from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.compiled import lanes
from netfit_engine.compiled.compiling import inlined, switch
from netfit_engine.compiled.lanes import (
    Lanes,
    clip,
    fma,
    low_bits_as_exponent,
    nearest_integer,
    splat,
)

CODES = {name: code for code, name in enumerate(ACTIVATIONS)}

_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves the biased exponent in the low bits
_TAYLOR = tuple(1 / math.factorial(power) for power in range(2, 14))
_PI_PARTS = (3.141592651605606, 1.9841871479187034e-09, 1.1442377452219664e-17)
"""The first two are so short that their products with a number of half turns are exact."""
_SINE_TAYLOR = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(1, 13))


@inlined
def _four_terms(factors: tuple[float, ...], first: int, r: Lanes, r2: Lanes) -> Lanes:
    low = fma(splat(factors[first + 1]), r, splat(factors[first]))
    high = fma(splat(factors[first + 3]), r, splat(factors[first + 2]))
    terms: Lanes = fma(high, r2, low)
    return terms


@inlined
def _twelve_terms(factors: tuple[float, ...], r: Lanes) -> Lanes:
    """Of a power series in r. Estrin's scheme keeps the latency low."""
    r2 = r * r
    r4 = r2 * r2
    high = fma(_four_terms(factors, 8, r, r2), r4, _four_terms(factors, 4, r, r2))
    terms: Lanes = fma(high, r4, _four_terms(factors, 0, r, r2))
    return terms


@inlined
def _expm1(x: Lanes) -> Lanes:
    """eˣ − 1 = 2ⁿ(eʳ − 1) + 2ⁿ − 1 with |r| ≤ ln 2 / 2."""
    shifted = fma(x, splat(1 / math.log(2)), splat(_ROUNDER))
    n = shifted - splat(_ROUNDER)
    r = fma(n, splat(-_LN2_LOW), fma(n, splat(-_LN2_HIGH), x))
    power = low_bits_as_exponent(shifted)
    result: Lanes = fma(power, fma(_twelve_terms(_TAYLOR, r), r * r, r), power - splat(1.0))
    return result


@inlined
def _tanh(x: Lanes) -> Lanes:
    growth = _expm1(clip(x + x, -80.0, 80.0))
    result: Lanes = growth / (growth + splat(2.0))
    return result


@inlined
def _logistic(x: Lanes) -> Lanes:
    result: Lanes = splat(1.0) / (_expm1(clip(splat(0.0) - x, -700.0, 700.0)) + splat(2.0))
    return result


@inlined
def _wave(x: Lanes, lead: float) -> Lanes:
    """sin(x + lead·π) = (−1)ⁿ sin r with |r| ≤ π/2. Past 1e8, it loses as many digits as x has."""
    n = nearest_integer(fma(x, splat(1 / math.pi), splat(lead)))
    back = splat(lead) - n
    r = fma(back, splat(_PI_PARTS[1]), fma(back, splat(_PI_PARTS[0]), x))
    r = clip(fma(back, splat(_PI_PARTS[2]), r), -2.0, 2.0)
    odd = n - splat(2.0) * nearest_integer(splat(0.5) * n)
    sine = fma(_twelve_terms(_SINE_TAYLOR, r * r), r * r * r, r)
    result: Lanes = sine * fma(splat(-2.0) * odd, odd, splat(1.0))
    return result


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "exp": lanes.exp,
    "log": lanes.log,
    "sin": inlined(lambda x: _wave(x, 0.0)),
    "cos": inlined(lambda x: _wave(x, 0.5)),
    "tanh": _tanh,
    "logistic": _logistic,
    "sign": lanes.sign,
    "ramp": inlined(lambda x: clip(x, 0.0, math.inf)),
}

_Part = Callable[[Lanes, Lanes], Lanes]
"""A formula of the sums and the signals."""


def _constant(value: float) -> _Part:
    return inlined(lambda x, y: splat(value))


def _applied(operation: Operation, operands: list[_Part]) -> _Part:
    function, first, last = _OPERATIONS[operation.name], operands[0], operands[-1]
    if len(operands) == 1:
        return inlined(lambda x, y: function(first(x, y)))
    return inlined(lambda x, y: function(first(x, y), last(x, y)))


_VARIABLES: dict[Formula, _Part] = {X: inlined(lambda x, y: x), Y: inlined(lambda x, y: y)}
VALUES = [translate(a.value, _VARIABLES, _constant, _applied) for a in ACTIVATIONS.values()]
SLOPES = [translate(a.slope, _VARIABLES, _constant, _applied) for a in ACTIVATIONS.values()]
_value = switch(VALUES)
slope = switch(SLOPES)
"""Of a code, the sums and the signals."""


@inlined
def activate(code: int, sums: Lanes) -> Lanes:
    signals: Lanes = _value(code, sums, sums)
    return signals
