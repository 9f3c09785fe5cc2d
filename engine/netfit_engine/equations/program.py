"""Equations on a model's scaled signals, ready to run. Each tape is made on first use."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.interruption import check
from netfit_engine.data.encoding import NumberCoding, key_for
from netfit_engine.equations import kernel
from netfit_engine.equations.integration import Integrator
from netfit_engine.equations.kernel import Drive, Trace
from netfit_engine.equations.spec import Bounded
from netfit_engine.equations.system import Delay, System, Variable
from netfit_engine.equations.tapes import (
    NO_STATE,
    NOTHING,
    Result,
    Routine,
    assemble,
    executed,
    tabulated,
)
from netfit_engine.equations.terms import ONE, ZERO, Term, clipped, derivatives, substituted, where
from netfit_engine.kernels.observer import NO_OBSERVER, Observer

By = Literal["weights", "inputs", "starts"]
"""What a Jacobian's first columns are for. Its last ones are always for the starts."""

_MOST_ROW_WORK = 1_000_000_000


class Method(NamedTuple):
    stiff: bool
    attempts_per_step: int
    most_credit: int
    """A run is given up once it has made this many attempts beyond its allowance."""


class Rows(NamedTuple):
    """The first fields of the kernel's `Drive`."""

    inputs: Floats
    elapsed: Floats
    pieces: Ints
    starts: Floats


class Solution(NamedTuple):
    """It is NaN from where it could not go on."""

    outputs: Floats
    variables: Floats
    jacobian: Floats
    is_too_slow: bool
    most_attempts: int
    """In one row."""


class Program:
    def __init__(
        self,
        system: System,
        inputs: Sequence[NumberCoding],
        targets: Sequence[NumberCoding],
        step: float,
    ) -> None:
        """The codings name the system's columns and outputs, in any order."""
        self.system, self.inputs, self.targets, self.step = system, inputs, targets, step
        self.columns = [key_for(coding.name, system.columns) or "" for coding in inputs]
        self.outputs = [system.outputs[key_for(c.name, system.outputs) or ""] for c in targets]
        self.flags = [Term("slot") for _ in range(kernel.FLAGS)]
        self.variables = list(system.variables)
        self.has_rates = any(state.rate for state in system.states)
        if system.uses_time:
            slot, span = system.time.slot, self.flags[kernel.SPAN]
            rate, later = (ONE, None) if self.has_rates else (None, slot + span)
            self.variables.append(Variable("time", Bounded(), slot, rate, later))
        # Beside rates, a next value waits in a variable of its own for the end of the row.
        self._waiting = {s.name: Term("slot") for s in system.states if s.next and self.has_rates}
        self.variables += [Variable(f"next {n}", Bounded(), s) for n, s in self._waiting.items()]

        codings = [*inputs, *(inputs[self.source(delay)] for delay in system.delays)]
        named = [system.columns[name].slot for name in self.columns]
        named += [delay.slot for delay in system.delays]
        self._signals = [Term("slot") for _ in named]
        self._decoded = {
            slot: signal * coding.scale + coding.offset
            for slot, signal, coding in zip(named, self._signals, codings, strict=True)
        }
        self._state = [variable.slot for variable in self.variables]
        self._sizes = [Term("slot") for _ in self.variables]
        slopes = [delay.slope for delay in system.delays]
        self._varying = [*self._state, *self._signals, *slopes, *self.flags]
        self.varying = len(self._varying)
        self.slots = [*self._varying, *self._sizes, *system.weights]
        self._values: dict[bool, Routine] = {}
        self._tapes: dict[tuple[bool, By, bool], Routine] = {}
        self._needs_guards = False
        self._advances: dict[bool, tuple[list[Term], list[Term]]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """Its machine code belongs to this process."""
        return program_of, (self.system, tuple(self.inputs), tuple(self.targets), self.step)

    def source(self, delay: Delay) -> int:
        return self.columns.index(delay.column)

    def lags(self, weights: Floats) -> list[float]:
        """Each dead time, in steps."""
        return [time / self.step for time in self.system.dead_times(weights)]

    def with_delays(self, weights: Floats, inputs: Floats, firsts: Ints | int = 0) -> Floats:
        """The rows that the tapes read. An input stands still before each row's `firsts`."""
        if not self.system.delays:
            return inputs
        delayed, slopes, rows = [], [], np.arange(len(inputs))
        for delay, lag in zip(self.system.delays, self.lags(weights), strict=True):
            column, whole = self.source(delay), int(min(lag, len(inputs)))
            newer, older = (inputs[np.maximum(rows - whole - n, firsts), column] for n in (0, 1))
            delayed.append(newer + (lag % 1.0) * (older - newer))
            slopes.append((older - newer) * (self.inputs[column].scale / self.step))
        return np.column_stack([inputs, *delayed, *slopes])

    def _on_signals(self, terms: Sequence[Term]) -> list[Term]:
        return substituted(terms, self._decoded)

    @cached_property
    def _begin(self) -> list[Term]:
        is_first, begun = self.flags[kernel.FIRST], []
        for variable in self.variables:
            value = where(is_first, variable.initial or variable.slot, variable.slot)
            begun.append(clipped(value, variable.spec.min, variable.spec.max))
        return self._on_signals(begun)

    @cached_property
    def _read(self) -> list[Term]:
        pairs = zip(self._on_signals(self.outputs), self.targets, strict=True)
        return [(output - coding.offset) / coding.scale for output, coding in pairs]

    def _advance(self, stiff: bool) -> tuple[list[Term], list[Term]]:
        """The variables after a step and its error, and the variables to differentiate."""
        if stiff in self._advances:
            return self._advances[stiff]
        span, share, is_first, is_last = self.flags
        after: dict[Term, Term] = {}
        for variable in self.variables:
            if variable.next:
                value = clipped(self._on_signals([variable.next])[0], *_limits(variable))
                if waiting := self._waiting.get(variable.name):
                    after[waiting] = where(is_first, value, waiting)
                    value = where(is_last, after[waiting], variable.slot)
                after[variable.slot] = value
        moving = [n for n, variable in enumerate(self.variables) if variable.rate]
        slots, sizes = [self._state[n] for n in moving], [self._sizes[n] for n in moving]
        rates = self._on_signals([self.variables[n].rate or ZERO for n in moving])
        integrator = Integrator(slots, rates, [self.variables[n].spec for n in moving])
        *ends, error = integrator.step(span, share, sizes, stiff=stiff)
        moved = [after | dict(zip(slots, end, strict=True)) for end in ends]
        values, smooth = ([new.get(slot, slot) for slot in self._state] for new in moved)
        # An observer may have moved a state past its bound.
        bounded = {state.slot: clipped(state.slot, *_limits(state)) for state in self.system.states}
        both = substituted([*smooth, *values, error], bounded)
        return self._advances.setdefault(stiff, (both[len(smooth) :], both[: len(smooth)]))

    def terms(self, stiff: bool) -> tuple[list[Term], list[Term], list[Term]]:
        """The results of BEGIN, ADVANCE and READ."""
        return self._begin, self._advance(stiff)[0], self._read

    def values(self, stiff: bool) -> Routine:
        if stiff not in self._values:
            results = [[(term, 0, 0) for term in group] for group in self.terms(stiff)]
            varying = self.varying + len(self._sizes)
            self._values[stiff] = assemble(results, self.slots, varying)
        return self._values[stiff]

    def along(
        self, terms: Sequence[Term], weights: Floats, inputs: Floats, run: Solution
    ) -> Floats:
        """The terms' values at each row of a run."""
        rows = np.hstack([run.variables, inputs])
        return tabulated(self._on_signals(terms), self._varying, rows, self.system.weights, weights)

    def _slopes(self, stiff: bool, by: By, guarded: bool) -> Routine:
        """By the inputs, the first columns are for the row before, which is held while the
        variables advance, and the variables follow the outputs."""
        if (stiff, by, guarded) not in self._tapes:
            leaves = {"weights": self.system.weights[: self.system.shared], "inputs": self._signals}
            read = [*self._read, *self._state] if by == "inputs" else self._read
            groups, state = [], self._state
            for tape, terms in enumerate((self._begin, self._advance(stiff)[1], read)):
                shift = len(self._signals) if by == "inputs" and tape != kernel.ADVANCE else 0
                rows = derivatives(terms, state + leaves.get(by, []), guarded=guarded)
                entries: list[Result] = [
                    (slope, row, column if column < len(state) else column + shift)
                    for row, slopes in enumerate(rows)
                    for column, slope in enumerate(slopes)
                    if slope is not ZERO
                ]
                groups.append(entries)
                check()
            self._tapes[stiff, by, guarded] = assemble(groups, self.slots, self.varying)
        return self._tapes[stiff, by, guarded]

    def slot_values(self, weights: Floats) -> Floats:
        values, sizes = np.zeros(len(self.slots)), weights[self.system.sizes]
        values[self.varying : self.varying + len(sizes)] = sizes
        values[len(values) - len(weights) :] = weights
        return values

    def run(
        self,
        weights: Floats,
        rows: Rows,
        method: Method,
        *,
        by: By | None = None,
        tracks_sizes: bool = False,
        observer: Observer = NO_OBSERVER,
        observed: Floats = NO_STATE,
        measured: Floats = NOTHING,
    ) -> Solution:
        """With `tracks_sizes` an error is judged by the largest value so far, and otherwise by the
        size among the weights. `observed` is changed in place."""
        system, count, variables = self.system, len(rows.inputs), len(self.variables)
        learned, width = len(system.variables), self.varying - variables - len(self.flags)
        shapes = weights.shape, rows.inputs.shape, rows.elapsed.shape, rows.starts.shape
        wanted = (len(system.weights),), (count, width), (count,), (len(rows.pieces), variables)
        if shapes != wanted or measured.shape not in ((0, 0), (count, len(self.targets))):
            raise ValueError(f"arrays of shapes {shapes} do not fit the equations")
        values = self.values(method.stiff)
        slots = self.slot_values(weights)
        if tracks_sizes:
            slots[self.varying : self.varying + variables] = 0.0
        first = {None: 0, "starts": 0, "weights": system.shared, "inputs": 2 * len(self._signals)}
        results = len(self.targets) + (variables if by == "inputs" else 0)
        trace = Trace(
            np.full((count, len(self.targets)), np.nan),
            np.full((count, variables), np.nan),
            np.zeros((count if by else 0, results, first[by] + learned)),
            learned,
        )
        credit = min(method.most_credit, _MOST_ROW_WORK // (values.size + 1))
        allowance = method.attempts_per_step, credit, tracks_sizes
        drive = Drive(*rows, self.step, measured, *allowance)
        for guarded in (self._needs_guards, True):
            slopes = self._slopes(method.stiff, by, guarded) if by else values
            ending = executed(values, slopes, slots, drive, trace, observer, observed)
            if guarded or not by or not np.isnan(trace.jacobian).any():
                break
        if guarded and np.isfinite(trace.jacobian).all():  # else it was only an overflow
            self._needs_guards = True
        return Solution(*trace[:3], *ending)


def _limits(variable: Variable) -> tuple[float | None, float | None]:
    return variable.spec.min, variable.spec.max


@lru_cache(maxsize=16)
def program_of(
    system: System, inputs: tuple[NumberCoding, ...], targets: tuple[NumberCoding, ...], step: float
) -> Program:
    return Program(system, inputs, targets, step)
