"""One step of differential equations, as terms: where it ends, and an estimate of its error.

A rate may jump, at a `sign` or a comparison. Error control then finds the place of the jump, but
two things need more (Filippov, Differential Equations with Discontinuous Righthand Sides). Where
both sides push towards the jump, as with friction that sticks, the state slides along it. And where
it is crossed, the derivatives must allow for the time of the crossing.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from netfit_engine.equations.spec import Bounded
from netfit_engine.equations.terms import (
    ONE,
    SWITCHES,
    ZERO,
    Term,
    clipped,
    derivatives,
    differs,
    dot,
    finite,
    greatest,
    needed_for,
    substituted,
    term,
    variation,
    where,
)

Vector = list[Term]
Rates = Callable[[Vector], Vector]

_TOLERANCE = 1e-7
"""Of one step's error, relative to the state's size."""
_LOW_ORDER_TOLERANCE = 1e-5
"""For an estimate that is the error of a method of lower order than the one used."""
_SMALLEST_SIZE = 1e-30
_AT_JUMP = 2.0**-12
"""A state is at a jump if it would reach it in this share of the time between rows."""


def _moved(start: Vector, stages: Sequence[Vector], factors: Sequence[Term | float]) -> Vector:
    return [x + dot(slopes, factors) for x, *slopes in zip(start, *stages, strict=True)]


def _merson(rates: Rates, x: Vector, first: Vector, h: Term) -> tuple[Vector, Vector]:
    """Merson's Runge-Kutta method, of order 4."""
    stages = [first]
    for row in ((1 / 3,), (1 / 6, 1 / 6), (1 / 8, 0, 3 / 8), (1 / 2, 0, -3 / 2, 2)):
        stages.append(rates(last := _moved(x, stages, [h * factor for factor in row])))
    end = _moved(x, stages, [h * factor for factor in (1 / 6, 0, 0, 2 / 3, 1 / 6)])
    return end, [(a - b) * (0.2 / _TOLERANCE) for a, b in zip(end, last, strict=True)]


def _rodas(rates: Rates, x: Vector, first: Vector, h: Term) -> tuple[Vector, Vector]:
    """The L-stable Rosenbrock method RODAS3, of order 3 (Sandu and others, 1997)."""
    half, nothing = h * 0.5, [ZERO] * len(x)
    solve = _solver(
        [
            [(ONE if i == j else ZERO) - half * slope for j, slope in enumerate(row)]
            for i, row in enumerate(derivatives(first, x))
        ]
    )
    k1 = solve(_moved(nothing, [first], [half]))
    k2 = solve(_moved(nothing, [first, k1], [half, 2.0]))
    third = _moved(x, [k1], [2.0])
    k3 = solve(_moved(nothing, [rates(third), k1, k2], [half, 0.5, -0.5]))
    fourth = _moved(third, [k3], [1.0])
    k4 = solve(_moved(nothing, [rates(fourth), k1, k2, k3], [half, 0.5, -0.5, -4 / 3]))
    return _moved(fourth, [k4], [1.0]), [k * (1 / _LOW_ORDER_TOLERANCE) for k in k4]


def _solver(matrix: list[Vector]) -> Rates:
    """LU factors with no pivoting. A small pivot spoils a step, which is then made shorter."""
    size = len(matrix)
    for pivot, top in enumerate(matrix):
        top[pivot] = ONE / top[pivot]
        for row in matrix[pivot + 1 :]:
            row[pivot] *= top[pivot]
            for column in range(pivot + 1, size):
                row[column] -= row[pivot] * top[column]

    def solve(right: Vector) -> Vector:
        values = list(right)
        for i, row in enumerate(matrix):
            values[i] -= dot(row[:i], values[:i])
        for i, row in reversed(list(enumerate(matrix))):
            values[i] = (values[i] - dot(row[i + 1 :], values[i + 1 :])) * row[i]
        return values

    return solve


class _Jump(NamedTuple):
    """A place where the rates jump, as seen from a step's start."""

    switch: Term
    distance: Term
    normal: Vector
    change: Vector
    """Of the rates, on its other side."""
    slides: Term


class Integrator:
    def __init__(self, states: Vector, rates: Vector, bounds: Sequence[Bounded]) -> None:
        self._states, self._free_rates, self._bounds = states, rates, bounds
        moving, switches = set(states), []
        for each in needed_for(rates):
            if not moving.isdisjoint(each.arguments):
                moving.add(each)
                if each.operation in SWITCHES:
                    switches.append(each)
        self._switches = switches
        self._rates = list(map(_stopped_at_bounds, states, rates, bounds))

    def _within_bounds(self, point: Vector) -> Vector:
        return [clipped(x, b.min, b.max) for x, b in zip(point, self._bounds, strict=True)]

    def _at(self, terms: Vector, point: Vector) -> Vector:
        return substituted(terms, dict(zip(self._states, self._within_bounds(point), strict=True)))

    def step(
        self, span: Term, share: Term, sizes: Vector, *, stiff: bool
    ) -> tuple[Vector, Vector, Term]:
        """Over a share of the time between two rows: the end; the same value, with derivatives
        that allow for jumps; and the error as a multiple of what is allowed."""
        x, h, first = self._states, span * share, self._rates
        end, errors = (_rodas if stiff else _merson)(partial(self._at, first), x, first, h)
        jumps = [self._jump(switch, span) for switch in self._switches]
        if jumps:
            slides = greatest(jump.slides for jump in jumps)
            slid, slid_errors = self._slid(jumps, h)
            end = [where(slides, a, b) for a, b in zip(slid, end, strict=True)]
            errors = [where(slides, a, b) for a, b in zip(slid_errors, errors, strict=True)]
            # A state that starts from rest at a jump has no size yet.
            for jump in jumps:
                reach = [abs(change) * (span * _AT_JUMP) for change in jump.change]
                sizes = [greatest(pair) for pair in zip(sizes, reach, strict=True)]
        crossed = end
        for jump, after in zip(jumps, self._at(self._switches, end), strict=True):
            crosses = differs(after, jump.switch) * (ONE - jump.slides)
            lead = Term("copy", where(crosses, finite(ONE / dot(jump.normal, first)), 0.0))
            changes = [Term("copy", change) for change in jump.change]
            crossed = _moved(crossed, [changes], [lead * variation(jump.distance)])
            # The method's own estimate can miss a jump, and a pulse between its stages.
            missed = [abs(change) * (h * (1 / _LOW_ORDER_TOLERANCE)) for change in jump.change]
            errors = [abs(a) + where(crosses, b, 0.0) for a, b in zip(errors, missed, strict=True)]
        error = greatest(
            abs(error) / greatest([abs(before), abs(after), size, term(_SMALLEST_SIZE)])
            for error, before, after, size in zip(errors, x, end, sizes, strict=True)
        )
        pinned = map(_pinned, x, self._free_rates, self._within_bounds(crossed), self._bounds)
        return self._within_bounds(end), list(pinned), error

    def _jump(self, switch: Term, span: Term) -> _Jump:
        left, right, *_ = (*switch.arguments, ZERO)
        (normal,) = derivatives([distance := left - right], self._states)
        approach, other = dot(normal, self._rates), ONE - switch
        if switch.operation == "sign":
            other = where(switch, -switch, Term("sign", approach))
        beyond = substituted(self._rates, {switch: other})
        change = [
            ZERO if a is b else finite(a - b) for a, b in zip(beyond, self._rates, strict=True)
        ]
        turn = dot(normal, change)
        is_there = (abs(distance) <= abs(turn) * (span * _AT_JUMP)) * (approach * distance <= 0)
        return _Jump(
            switch, distance, normal, change, is_there * (approach * (approach + turn) < 0)
        )

    def _slid(self, jumps: list[_Jump], h: Term) -> tuple[Vector, Vector]:
        """Heun's method, on the blend of both sides' rates that stays at each jump."""

        def along(rates: Vector, closing: Term) -> Vector:
            for jump in jumps:
                drift = dot(jump.normal, rates) + jump.distance * closing
                blend = where(jump.slides, -drift / dot(jump.normal, jump.change), 0.0)
                rates = _moved(rates, [jump.change], [blend])
            return rates

        rough = _moved(self._states, [along(self._rates, finite(ONE / h))], [h])
        before, after = along(self._rates, ZERO), along(self._at(self._rates, rough), ZERO)
        bends = [(b - a) * (h * 0.5) for a, b in zip(before, after, strict=True)]
        return _moved(rough, [bends], [1.0]), [b * (1 / _LOW_ORDER_TOLERANCE) for b in bends]


def _stopped_at_bounds(state: Term, rate: Term, bounds: Bounded) -> Term:
    if bounds.min is not None:
        rate = where(state <= bounds.min, clipped(rate, 0.0, None), rate)
    if bounds.max is not None:
        rate = where(term(bounds.max) <= state, clipped(rate, None, 0.0), rate)
    return rate


def _pinned(state: Term, rate: Term, end: Term, bounds: Bounded) -> Term:
    """A state that is pressed against its bound forgets where it was."""
    for bound, is_pressed in ((bounds.min, rate < 0), (bounds.max, -rate < 0)):
        if bound is not None:
            stays = Term("equal", state, term(bound)) * Term("equal", end, term(bound))
            end = where(is_pressed * stays, bound, end)
    return end
