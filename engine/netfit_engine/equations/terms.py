"""Formulas as graphs of operations, which can be copied with other leaves and differentiated."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from operator import attrgetter
from typing import Union

_serials = count()
Operand = Union["Term", float]
SWITCHES = ("sign", "less", "at_most")
"""The operations whose value jumps."""


class Term:
    """A `number`, a `slot` that holds a value at run time, or an operation on earlier terms."""

    __slots__ = ("arguments", "operation", "serial", "value")

    def __init__(self, operation: str, *arguments: "Term", value: float = 0.0) -> None:
        self.operation, self.arguments, self.value = operation, arguments, value
        self.serial = next(_serials)

    def __add__(self, other: Operand) -> "Term":
        other = term(other)
        return self if other is ZERO else other if self is ZERO else Term("add", self, other)

    def __sub__(self, other: Operand) -> "Term":
        other = term(other)
        return self if other is ZERO else -other if self is ZERO else Term("sub", self, other)

    def __mul__(self, other: Operand) -> "Term":
        return _product("mul", self, term(other))

    def __truediv__(self, other: Operand) -> "Term":
        other = term(other)
        return self if other is ONE or self is ZERO else Term("div", self, other)

    def __pow__(self, other: Operand) -> "Term":
        other = term(other)
        if other.operation == "number" and other.value in (1.0, 2.0, 3.0):
            return self if other is ONE else self * self ** (other.value - 1.0)
        return Term("pow", self, other)

    def __neg__(self) -> "Term":
        return term(-self.value) if self.operation == "number" else Term("neg", self)

    def __abs__(self) -> "Term":
        return Term("abs", self)

    def __lt__(self, other: Operand) -> "Term":
        return Term("less", self, term(other))

    def __le__(self, other: Operand) -> "Term":
        return Term("at_most", self, term(other))


ZERO, ONE = Term("number", value=0.0), Term("number", value=1.0)


def term(value: Operand) -> Term:
    if isinstance(value, Term):
        return value
    return ZERO if value == 0.0 else ONE if value == 1.0 else Term("number", value=float(value))


def _product(operation: str, left: Term, right: Term) -> Term:
    if left is ZERO or right is ZERO:
        return ZERO
    return right if left is ONE else left if right is ONE else Term(operation, left, right)


def total(terms: Iterable[Term]) -> Term:
    return sum(terms, ZERO)


def dot(left: Iterable[Term], right: Iterable[Operand]) -> Term:
    return total(a * b for a, b in zip(left, right, strict=True))


def where(condition: Term, chosen: Operand, otherwise: Operand) -> Term:
    chosen, otherwise = term(chosen), term(otherwise)
    if condition is ZERO or chosen is otherwise:
        return otherwise
    return Term("where", condition, chosen, otherwise)


def differs(left: Term, right: Term) -> Term:
    return ONE - Term("equal", left, right)


def greatest(terms: Iterable[Term]) -> Term:
    """Of terms that are not negative."""
    result = ZERO
    for each in terms:
        result = each if result is ZERO else result if each is ZERO else Term("max", result, each)
    return result


def clipped(value: Term, low: float | None, high: float | None) -> Term:
    value = value if low is None else Term("max", value, term(low))
    return value if high is None else Term("min", value, term(high))


def finite(value: Term) -> Term:
    """0 in place of an infinity or NaN."""
    return value if value.operation == "number" else Term("finite", value)


def variation(value: Term) -> Term:
    """Zero, with the derivatives of `value`."""
    return value - Term("copy", value)


def needed_for(results: Iterable[Term]) -> list[Term]:
    """The results and all that they are made of, each after its arguments."""
    found = set(results)
    waiting = list(found)
    while waiting:
        for argument in waiting.pop().arguments:
            if argument not in found:
                found.add(argument)
                waiting.append(argument)
    return sorted(found, key=attrgetter("serial"))


def substituted(results: Sequence[Term], changes: Mapping[Term, Term]) -> list[Term]:
    new = {old: other for old, other in changes.items() if other is not old}
    for each in needed_for(results) if new else ():
        if each not in new and not new.keys().isdisjoint(each.arguments):
            new[each] = Term(each.operation, *[new.get(a, a) for a in each.arguments])
    return [new.get(result, result) for result in results]


def _either(first: Term) -> tuple[Term, Term]:
    return first, ONE - first


_PARTIALS: dict[str, Callable[..., tuple[Term, ...]]] = {
    "add": lambda y, a, b: (ONE, ONE),
    "sub": lambda y, a, b: (ONE, -ONE),
    "mul": lambda y, a, b: (b, a),
    "chain": lambda y, a, b: (b, a),
    "div": lambda y, a, b: (ONE / b, -y / b),
    "neg": lambda y, a: (-ONE,),
    "pow": lambda y, a, b: (finite(b * Term("pow", a, b - ONE)), finite(y * Term("log", a))),
    "sqrt": lambda y, a: (finite(term(0.5) / y),),
    "exp": lambda y, a: (y,),
    "log": lambda y, a: (ONE / a,),
    "sin": lambda y, a: (Term("cos", a),),
    "cos": lambda y, a: (-Term("sin", a),),
    "tan": lambda y, a: (ONE + y * y,),
    "atan": lambda y, a: (ONE / (ONE + a * a),),
    "tanh": lambda y, a: (ONE - y * y,),
    "abs": lambda y, a: (Term("sign", a),),
    "min": lambda y, a, b: _either(a <= b),
    "max": lambda y, a, b: _either(b <= a),
    "where": lambda y, c, a, b: (ZERO, *_either(differs(c, ZERO))),
    "finite": lambda y, a: (Term("equal", y, a),),
}
"""From an operation's result and arguments. Any other operation is flat."""


def derivatives(
    results: Sequence[Term], leaves: Sequence[Term], *, guarded: bool = True
) -> list[list[Term]]:
    """A row for each result, by a reverse sweep.

    A `guarded` product is 0 if either factor is, so a branch that is not taken may be NaN. Plain
    products are three times as fast, and give either the same derivative or NaN.
    """
    varying, sweep, product = set(leaves), [], "chain" if guarded else "mul"
    for each in needed_for(results):
        if each.operation in _PARTIALS and not varying.isdisjoint(each.arguments):
            varying.add(each)
            partials = _PARTIALS[each.operation](each, *each.arguments)
            pairs = zip(each.arguments, partials, strict=True)
            sweep.append((each, [pair for pair in pairs if pair[0] in varying]))
    rows = []
    for result in results:
        slopes = {result: ONE}
        for each, links in reversed(sweep):
            if (slope := slopes.get(each)) is not None:
                for argument, partial in links:
                    part = _product(product, slope, partial)
                    slopes[argument] = slopes.get(argument, ZERO) + part
        rows.append([slopes.get(leaf, ZERO) for leaf in leaves])
    return rows
