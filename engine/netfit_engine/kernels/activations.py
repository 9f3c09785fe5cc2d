"""Activations and their slopes, eight units at a time."""

import math
import operator
from collections.abc import Callable, Sequence

from netfit_engine.activations.formula import Formula, Operation, X, Y, translate
from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.compiled.expressions import Expression, cases, paired_cases

CODES = {name: code for code, name in enumerate(ACTIVATIONS)}

_HALF_LN2_PARTS = (0.3465728759765625, 7.143034101547087e-07)
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves the biased exponent in the low bits
_PADE_EVEN, _PADE_ODD = (1.0, 5 / 11, 2 / 99, 1 / 10395), (1.0, 4 / 33, 1 / 495)
_PI_PARTS = (3.141592651605606, 1.9841871479187034e-09, 1.1442377452219664e-17)
"""The first two are so short that their products with a number of half turns are exact."""
_SINE_TAYLOR = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(1, 13))


def _series(factors: Sequence[float], x: Expression) -> Expression:
    """Σ factor·xⁿ. Estrin's scheme keeps the latency low."""
    terms = [x.constant(factor) for factor in factors]
    while len(terms) > 1:
        pairs = [high.fma(x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _reduced(x: Expression, parts: Sequence[float]) -> tuple[Expression, Expression, Expression]:
    """s, p and q with e²ˣ = s(p + q)/(p − q): a power of two, and Padé's approximation of what is
    left. `parts` add up to ln 2 / 2."""
    shifted = x.fma(2 / math.log(2), _ROUNDER)
    for part in parts:
        x = (shifted - _ROUNDER).fma(-part, x)
    even, odd = _series(_PADE_EVEN, x * x), x * _series(_PADE_ODD, x * x)
    return shifted.low_bits_as_exponent(), even, odd


def _tanh(x: Expression) -> Expression:
    """It is flat where the rounding of ln 2 would tell."""
    power, even, odd = _reduced(x.clip(-40.0, 40.0), [math.log(2) / 2])
    less, more = power - 1.0, power + 1.0
    return less.fma(even, more * odd) / more.fma(even, less * odd)


def _logistic(x: Expression) -> Expression:
    power, even, odd = _reduced((x * -0.5).clip(-350.0, 350.0), _HALF_LN2_PARTS)
    return (even - odd) / power.fma(even + odd, even - odd)


def _wave(x: Expression, lead: float) -> Expression:
    """sin(x + lead·π) = (−1)ⁿ sin r with |r| ≤ π/2. Past 1e8, it loses as many digits as x has."""
    n = x.fma(1 / math.pi, lead).apply("rint")
    for part in _PI_PARTS:
        x = (n - lead).fma(-part, x)
    r, odd = x.clip(-2.0, 2.0), n - (n * 0.5).apply("rint") * 2.0
    return _series(_SINE_TAYLOR, r * r).fma(r * r * r, r) * (odd * -2.0).fma(odd, 1.0)


_OPERATIONS: dict[str, Callable[..., Expression]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "exp": lambda x: x.apply("exp"),
    "log": lambda x: x.apply("log"),
    "sin": lambda x: _wave(x, 0.0),
    "cos": lambda x: _wave(x, 0.5),
    "tanh": _tanh,
    "logistic": _logistic,
    "sign": Expression.sign,
    "ramp": lambda x: x.clip(0.0, math.inf),
}


def _applied(operation: Operation, operands: list[Expression]) -> Expression:
    return _OPERATIONS[operation.name](*operands)


def _written(formula: Formula) -> Callable[[Expression, Expression], Expression]:
    return lambda x, y: translate(formula, {X: x, Y: y}, x.constant, _applied)


_VALUES = [_written(activation.value) for activation in ACTIVATIONS.values()]
values_of_pair = paired_cases(_VALUES)
value = cases(_VALUES)
slope = cases([_written(activation.slope) for activation in ACTIVATIONS.values()])
"""These two are of a code, the sums and the signals. A value does not read the signals."""
