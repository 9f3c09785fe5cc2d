"""Activations and their slopes, eight units at a time."""

import math
import operator
from collections.abc import Callable
from typing import Any

from netfit_engine.activations.formula import Formula, Operation, X, Y, translate
from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.compiled import lanes
from netfit_engine.compiled.compiling import inlined, switch
from netfit_engine.compiled.lanes import Lanes, clip, fma, low_bits_as_exponent, splat

CODES = {name: code for code, name in enumerate(ACTIVATIONS)}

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
def _tanh(x: Lanes) -> Lanes:
    growth = _expm1(clip(x + x, -80.0, 80.0))
    result: Lanes = growth / (growth + splat(2.0))
    return result


@inlined
def _logistic(x: Lanes) -> Lanes:
    result: Lanes = splat(1.0) / (_expm1(clip(splat(0.0) - x, -700.0, 700.0)) + splat(2.0))
    return result


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "exp": lanes.exp,
    "log": lanes.log,
    "sin": lanes.sin,
    "cos": lanes.cos,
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
_value = switch([translate(a.value, _VARIABLES, _constant, _applied) for a in ACTIVATIONS.values()])
slope = switch([translate(a.slope, _VARIABLES, _constant, _applied) for a in ACTIVATIONS.values()])
"""Of a code, the sums and the signals."""


@inlined
def activate(code: int, sums: Lanes) -> Lanes:
    signals: Lanes = _value(code, sums, sums)
    return signals
