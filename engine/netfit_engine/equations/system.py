"""Equations with their names resolved: terms over slots for variables, columns and weights."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, InvalidText, LimitExceeded, json_pointer
from netfit_engine.equations.parser import FUNCTIONS, NAME, Step, mistake, nearest_name, parse
from netfit_engine.equations.spec import Bounded, EquationSpec
from netfit_engine.equations.terms import (
    ONE,
    SWITCHES,
    Term,
    differs,
    dot,
    needed_for,
    substituted,
    term,
    variation,
)

MOST_TOTAL_CHARACTERS = 40_000
MOST_NET_WEIGHTS = 1_000
MOST_SIZE = 20_000
"""Of the operations times the states and the jumps, as a step's derivatives grow."""
_BUILT_IN = ("pi", "time")

_OPERATORS: dict[str, Callable[[Term, Term], Term]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: Term("div", a, b),
    "**": operator.pow,
    "<": operator.lt,
    "<=": operator.le,
    ">": lambda a, b: b < a,
    ">=": lambda a, b: b <= a,
    "==": lambda a, b: Term("equal", a, b),
    "!=": differs,
}


def _slots(count: int) -> list[Term]:
    return [Term("slot") for _ in range(count)]


@dataclass
class Variable:
    """A state, a parameter of one sequence, or the time."""

    name: str
    spec: Bounded
    slot: Term
    rate: Term | None = None
    next: Term | None = None
    initial: Term | None = None


class Column(NamedTuple):
    slot: Term
    pointer: str
    span: tuple[int, int]
    """Where it is first named."""


class Delay(NamedTuple):
    column: str
    dead_time: str | float
    """A parameter's name, or a number."""
    slot: Term
    slope: Term
    """A slot for the delayed input's derivative by the dead time."""


class Net(NamedTuple):
    """gain × layers((arguments − centres) / spreads). The last layer is linear, with no bias."""

    text: str
    pointer: str
    labels: list[str]
    arguments: list[Term]
    entries: list[Term]
    """The arguments, as terms that nothing else reads."""
    weights: list[Term]
    """Layer by layer and unit by unit: its weights, then its bias."""
    scaling: list[Term]
    """The centres, the spreads and the gain."""
    value: Term


class System:
    """The weights are the shared parameters, the nets' weights, a typical start for each state
    and each parameter of one sequence, a typical size for each of those, and the nets' scaling."""

    def __init__(self, spec: EquationSpec) -> None:
        self.spec = spec
        self.columns: dict[str, Column] = {}
        self.delays: list[Delay] = []
        self.nets: list[Net] = []
        self.parameters = {
            n: Term("slot") for n, p in spec.parameters.items() if not p.per_sequence
        }
        own = {name: p for name, p in spec.parameters.items() if p.per_sequence}
        self.variables = [Variable(n, s, Term("slot")) for n, s in (spec.states | own).items()]
        self.time = Variable("time", Bounded(), Term("slot"))
        self._names = {
            **{"pi": term(math.pi), "time": self.time.slot},
            **{name: term(value) for name, value in spec.constants.items()},
            **self.parameters,
            **{variable.name: variable.slot for variable in self.variables},
        }
        self._used: set[str] = set()
        _check_names(spec)
        self._steps = _parsed(spec)
        for name in _in_order("define", {n: self._names_in("define", n) for n in spec.define}):
            self._names[name] = self._term("define", name)
        self.states = self.variables[: len(spec.states)]
        for state in self.states:
            for field in ("rate", "next", "initial"):
                if ("states", state.name, field) in self._steps:
                    setattr(state, field, self._term("states", state.name, field))
        self.outputs = {name: self._term("outputs", name) for name in spec.outputs}
        self._resolve_initials()

        self.uses_time = "time" in self._used
        self.net_weights = [weight for net in self.nets for weight in net.weights]
        self.shared = len(self.parameters) + len(self.net_weights)
        self.starts = slice(self.shared, self.shared + len(self.variables))
        self.sizes = slice(self.starts.stop, self.starts.stop + len(self.variables))
        self.weights = [*self.parameters.values(), *self.net_weights]
        self.weights += _slots(2 * len(self.variables))
        self.weights += [slot for net in self.nets for slot in net.scaling]
        self.places = {slot: place for place, slot in enumerate(self.weights)}
        changes = [term for state in self.states for term in (state.rate, state.next) if term]
        parts = needed_for([*changes, *self.outputs.values()])
        self.operations = len(parts)
        jumps = sum(part.operation in SWITCHES for part in parts) if self.states else 0
        self.has_jumps = jumps > 0
        if (
            size := self.operations * (max(len(self.states), len(self.outputs)) + jumps)
        ) > MOST_SIZE:
            raise LimitExceeded(
                f"The equations' operations times their states, outputs and jumps are {size:,}, "
                f"and the limit is {MOST_SIZE:,}. Use fewer of them, or smaller `net` terms.",
                "/network",
            )

    def __reduce__(self) -> tuple[object, ...]:
        """Its terms may be too deep to pickle."""
        return system_of, (self.spec,)

    @property
    def is_dynamic(self) -> bool:
        return bool(self.variables or self.delays or self.uses_time)

    @property
    def is_continuous(self) -> bool:
        """Whether it can be run to any time. Dead times and `next` values count even steps."""
        counts_steps = self.delays or any(state.next for state in self.states)
        return bool(self.states or self.uses_time) and not counts_steps

    @property
    def is_anchored(self) -> bool:
        return self.uses_time or any(state.initial for state in self.states)

    @property
    def unknown_starts(self) -> list[int]:
        """The variables that a sequence's measurements must tell."""
        return [number for number, variable in enumerate(self.variables) if not variable.initial]

    def dead_times(self, weights: Floats) -> list[float]:
        fitted = dict(zip(self.parameters, weights.tolist(), strict=False))
        times = [delay.dead_time for delay in self.delays]
        return [fitted[time] if isinstance(time, str) else time for time in times]

    def unused_parameters(self) -> list[str]:
        return [name for name in self.spec.parameters if name not in self._used]

    def unknown_name(self, name: str, columns: Iterable[str]) -> InvalidText:
        """For a name that was taken as a column, which the data does not have."""
        _, pointer, span = self.columns[name]
        nearest = nearest_name(name, [*self._names, *columns])
        mend = "Declare it, or name a column; one that is not a plain word goes in backticks."
        cause = f"{name[:80]!r} is no parameter, constant, definition, state or column"
        return mistake(cause, mend, pointer, span, nearest)

    def misused(self, name: str, cause: str, mend: str) -> InvalidText:
        return mistake(f"Column {name[:80]!r} {cause}", mend, *self.columns[name][1:])

    def _names_in(self, *path: str) -> set[str]:
        return {step.text for step in self._steps[path][1] if step.kind == "name"}

    def _resolve_initials(self) -> None:
        """One may read another."""
        given = {state.name: state for state in self.states if state.initial}
        reads = {}
        for name, state in given.items():
            parts = set(needed_for([state.initial or ONE]))
            reads[name] = {other.name for other in given.values() if other.slot in parts}
        known: dict[Term, Term] = {}
        for name in _in_order("states", reads):
            (first,) = substituted([given[name].initial or ONE], known)
            given[name].initial = known[given[name].slot] = first

    def _term(self, *path: str) -> Term:
        (text, steps), pointer = self._steps[path], json_pointer(["network", *path])
        stack: list[tuple[Term, Step]] = []
        for step in steps:
            operands = stack[len(stack) - step.arguments :]
            del stack[len(stack) - step.arguments :]
            values, parts = [value for value, _ in operands], [part for _, part in operands]
            if step.kind != "call":
                value = _operated(step, values) if values else self._leaf(step, pointer)
            elif step.text == "net":
                texts = [text[slice(*part.span)] for part in (step, *parts)]
                value = self._net(texts[0], pointer, texts[1:], values)
            elif step.text == "delay":
                value = self._delay(parts, values, pointer)
            elif step.text in ("min", "max"):
                value = reduce(lambda a, b, name=step.text: Term(name, a, b), values)  # type: ignore[misc]
            else:
                value = Term(step.text, *values)
            stack.append((value, step))
        return stack[0][0]

    def _leaf(self, step: Step, pointer: str) -> Term:
        if step.kind == "number":
            return term(float(step.text))
        if step.kind == "name" and step.text in self._names:
            self._used.add(step.text)
            return self._names[step.text]
        return self.columns.setdefault(step.text, Column(Term("slot"), pointer, step.span)).slot

    def _delay(self, parts: Sequence[Step], values: Sequence[Term], pointer: str) -> Term:
        (column, time), amount = parts, values[1]
        if column.text not in self.columns or values[0] is not self.columns[column.text].slot:
            mend = "Name one, as in `delay(flow, dead_time)`."
            raise mistake("`delay` takes an input column", mend, pointer, column.span)
        is_fitted = self.parameters.get(time.text) is amount
        least = self.spec.parameters[time.text].start if is_fitted else amount.value
        if not (is_fitted or amount.operation == "number") or least < 0:
            cause = "A dead time must be a number, a constant or a shared parameter, of 0 or more"
            nearest = nearest_name(time.text, [*self.parameters, *self.spec.constants])
            nearest = None if nearest == time.text else nearest
            raise mistake(cause, "Give one of those.", pointer, time.span, nearest)
        self.delays.append(Delay(column.text, time.text if is_fitted else least, *_slots(2)))
        delayed, slope = self.delays[-1][2:]
        return delayed + slope * variation(amount) if is_fitted else delayed

    def _net(self, text: str, pointer: str, labels: list[str], arguments: list[Term]) -> Term:
        count, sizes = len(arguments), [len(arguments), *self.spec.hidden]
        needed = sum((before + 1) * size for before, size in pairwise(sizes)) + sizes[-1]
        if needed + sum(len(net.weights) for net in self.nets) > MOST_NET_WEIGHTS:
            raise LimitExceeded(
                f"The `net` terms pass the limit of {MOST_NET_WEIGHTS:,} weights. Use fewer terms, "
                "arguments or hidden nodes.",
                "/network/hidden",
            )
        weights, scaling = _slots(needed), _slots(2 * count + 1)
        entries = [Term("mul", argument, ONE) for argument in arguments]
        signals = [(x - scaling[n]) * (ONE / scaling[count + n]) for n, x in enumerate(entries)]
        unused = iter(weights)
        for size in self.spec.hidden:
            sums = [
                dot(signals, [next(unused) for _ in signals]) + next(unused) for _ in range(size)
            ]
            signals = [Term("tanh", summed) for summed in sums]
        value = dot(signals, unused) * scaling[-1]
        place = pointer.removeprefix("/network")
        self.nets.append(Net(text, place, labels, arguments, entries, weights, scaling, value))
        return value


def _operated(step: Step, values: list[Term]) -> Term:
    if len(values) == 2:
        return _OPERATORS[step.text](*values)
    return -values[0] if step.text == "-" else values[0]


def _check_names(spec: EquationSpec) -> None:
    owners: dict[str, str] = {}
    for field in ("parameters", "constants", "define", "states"):
        for name in getattr(spec, field):
            pointer, shown = json_pointer(["network", field, name[:200]]), repr(name[:80])
            if not NAME.fullmatch(name) or len(name) > 100:
                raise InvalidInput(
                    f"{shown} cannot be a name. Use up to 100 letters, digits and `_`, with no "
                    "digit first.",
                    pointer,
                )
            if name in FUNCTIONS or name in _BUILT_IN:
                raise InvalidInput(f"{shown} is built in. Choose another name.", pointer)
            if owners.setdefault(name, field) != field:
                raise InvalidInput(
                    f"{shown} is in `{owners[name]}` and in `{field}`. Rename one.", pointer
                )


def _expressions(spec: EquationSpec) -> Iterator[tuple[tuple[str, ...], str]]:
    for field in ("define", "outputs"):
        yield from (((field, name), text) for name, text in getattr(spec, field).items())
    for name, state in spec.states.items():
        for field in ("rate", "next", "initial"):
            if (text := getattr(state, field)) is not None:
                yield ("states", name, field), text


def _parsed(spec: EquationSpec) -> dict[tuple[str, ...], tuple[str, list[Step]]]:
    parsed, characters = {}, 0
    for path, text in _expressions(spec):
        parsed[path] = text, parse(text, json_pointer(["network", *path]))
        if (characters := characters + len(text)) > MOST_TOTAL_CHARACTERS:
            raise LimitExceeded(
                f"The expressions pass the limit of {MOST_TOTAL_CHARACTERS:,} characters in all. "
                "Name repeated parts in `define`.",
                "/network",
            )
    return parsed


def _in_order(field: str, reads: dict[str, set[str]]) -> list[str]:
    """Each name after those that it reads."""
    graph = {name: sorted(others & reads.keys()) for name, others in reads.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise InvalidInput(
            f"{cycle[0]!r} is given in terms of itself: {' reads '.join(cycle[:12])}. Break the "
            "circle.",
            json_pointer(["network", field, cycle[0]]),
        ) from None


def system_of(spec: EquationSpec) -> System:
    """Raises InvalidInput, with a pointer into a job request."""
    return _system(spec.model_dump_json(include=set(EquationSpec.model_fields)))


@lru_cache(maxsize=16)
def _system(text: str) -> System:
    return System(EquationSpec.model_validate_json(text))
