"""The state that a prediction starts from."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from operator import index
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import Diverged, InvalidInput, StateMismatch
from netfit_engine.base.limits import Limits
from netfit_engine.data.clock import Clock
from netfit_engine.data.times import Times
from netfit_engine.dynamics.observed import START_ROWS, Observed
from netfit_engine.model.coder import Coder
from netfit_engine.model.course import (
    Signals,
    Tail,
    counted_from,
    course_of,
    leading_up_to,
    times_of,
)
from netfit_engine.model.ensemble import (
    combined,
    measurements_needed,
    run_members,
    state_from_history,
)
from netfit_engine.model.model import Model
from netfit_engine.model.query import History, Query, State

IN_HISTORY = "In the history: "
_ZERO_ROWS = 100
"""Hidden signals come to rest over a past of this many zeros."""
_OVERFLOWED = 2.0**127
"""Stands in a state for what is not finite, which JSON cannot hold. It is exact in float32 too."""


def sendable(state: Floats) -> Floats:
    """A median ensemble's state, in which members may have overflowed."""
    return np.where(np.isfinite(state), state, _OVERFLOWED)


def finite_state(
    model: Model, inputs: Floats, targets: Floats, prior: Floats | None = None
) -> Floats:
    state = state_from_history(model, inputs, targets, prior)
    if not (model.takes_median or np.isfinite(state).all()):
        raise Diverged(
            "The model overflows over the rows before the first step. Give a shorter `history`, "
            "within the range of the training data."
        )
    return state


def zero_rows(model: Model) -> int:
    return max(_ZERO_ROWS, *(member.dynamics.memory for member in model.members))


def zero_state(model: Model, inputs: Coder, targets: Coder) -> Floats:
    """After a past whose inputs and outputs are zero in the user's units."""
    first = model.members[0]
    if (own := first.plant.zero_state()) is not None:
        return np.pad(own, (0, first.dynamics.state_size - len(own)))
    rows = zero_rows(model)
    model = replace(model, min_history=rows)  # no observer may take this past for a disturbance
    row = np.pad(inputs.zero, (0, model.input_width - len(inputs.zero)))
    return finite_state(model, np.tile(row, (rows, 1)), np.tile(targets.zero, (rows, 1)))


def check_warmup(model: Model, warmup: int) -> None:
    if warmup < model.min_history and model.needs_start:
        raise InvalidInput(
            f"`warmup` is {warmup}, and this model needs at least {model.min_history} rows of "
            "history. Raise it, or leave it out.",
            "/warmup",
        )


class Measured(NamedTuple):
    """Steps that have happened, as signals, and the state before them if one is known."""

    inputs: Floats
    targets: Floats
    prior: Floats | None


class Past(NamedTuple):
    state: Floats | None = None
    tail: Tail = Tail()
    measured: Measured | None = None
    """What led to the state."""


NO_PAST = Past()


@dataclass(frozen=True)
class Starter:
    model: Model
    model_id: str
    inputs: Coder
    targets: Coder
    limits: Limits

    def past_of(
        self, query: Query, clock: Clock, notices: list[str], following: Times | None = None
    ) -> Past:
        """Where the query's `state` and `history` have brought the model. `following` are the
        times of the rows to predict."""
        prior = None if query.state is None else self._checked(query.state)
        if not self.model.is_dynamic:
            return NO_PAST
        self.check_one_start(query)
        past = NO_PAST
        if query.state is not None:
            past = Past(
                prior, self._tail_of(query.state)._replace(start=self._start_of(query.state))
            )
        if query.history is None:
            return past
        return self._after_history(query, past, clock, notices, following)

    def state_for(
        self, query: Query, past: Past, inputs: Floats, notices: list[str]
    ) -> Floats | None:
        """The joint state before the query's first row, or None for zero signals."""
        if not self.model.is_dynamic:
            return None
        if query.initial == "steady":
            return self._steady(inputs[:1], notices)
        if query.initial == "zero":
            return self._zero_state.copy()
        if past.state is None and self.model.needs_start:
            raise InvalidInput(
                "This model is dynamic, so it needs to know what came before the first row. Give "
                f"`history` with at least {self.model.min_history} measured rows, the `state` of "
                'the last result, or `"initial": "steady"` (at rest under the first input) or '
                '`"initial": "zero"`.',
                "/history",
            )
        return past.state

    def check_one_start(self, query: Query) -> None:
        is_led_into = query.history is not None or query.state is not None
        if query.initial and (is_led_into or query.warmup is not None):
            raise InvalidInput(
                "`initial` is for a prediction with no `history`, `warmup` or `state`. Remove it.",
                "/initial",
            )
        if is_led_into and query.warmup is not None:
            raise InvalidInput(
                "`warmup` is for a prediction with no `history` or `state`. Remove it.", "/warmup"
            )

    def with_history(self, query: Query) -> Query:
        """The query with its warm-up records moved from `inputs` to `history`."""
        self.check_one_start(query)
        records, warmup = query.inputs, query.warmup or 0
        if not isinstance(records, list) or not all(isinstance(r, dict) for r in records[:warmup]):
            raise InvalidInput(
                "`warmup` needs `inputs` as records that hold the targets too. With rows of "
                "numbers, give `history`.",
                "/warmup",
            )
        check_warmup(self.model, warmup)
        records = self.inputs.with_absent_keys(records) if self.model.is_dynamic else records
        past, future = records[:warmup], records[warmup:]
        # Checked before the split, so that an error points at the record as it was given.
        clock = self.model.clock
        self.inputs.encode(records, "/inputs", allow_missing=self.model.is_dynamic)
        self.targets.encode(past, "/inputs", allow_missing=True)
        times, start = times_of(records, clock, "/inputs"), query.start
        if start is not None:
            start = counted_from(start, warmup + 1, clock, times).cells()[-1]
        query = replace(query, warmup=None, start=start)
        if not (self.model.inputs or times):
            return replace(query, inputs=None, steps=len(future), history=History(None, past))
        return replace(query, inputs=future, history=History(past, past) if past else None)

    @property
    def knows_zero_state(self) -> bool:
        return "_zero_state" in vars(self)

    @cached_property
    def _zero_state(self) -> Floats:
        return zero_state(self.model, self.inputs, self.targets)

    def _checked(self, state: State) -> Floats:
        if state.model != self.model_id:
            raise StateMismatch(
                f"The state comes from model {state.model[:80]}, and this is {self.model_id}. Pass "
                "it to the model that made it, by its id, or start again from `history`."
            )
        with suppress(TypeError, ValueError, OverflowError):
            values = np.array(state.values, dtype=np.float64)
            if values.shape == (self.model.state_size,) and np.isfinite(values).all():
                if self.model.takes_median:
                    values[values == _OVERFLOWED] = np.nan
                return values
        raise InvalidInput(
            f"This model's state is {self.model.state_size} finite numbers. Pass `state` back "
            "as the last result gave it.",
            "/state/values",
        )

    def _tail_of(self, state: State) -> Tail:
        clock, time, inputs, ages = self.model.clock, None, None, state.ages
        if state.time is not None and clock.step:
            time = Times.parse([state.time], "/state/time", are_dates=clock.dates)
        if state.inputs is None:
            return Tail(time)
        with suppress(TypeError, ValueError, OverflowError):
            inputs = np.array(state.inputs, dtype=np.float64)
            are_ages = ages is None or (
                len(ages) == len(self.model.inputs)
                and all(a in range(2**40) for a in map(index, ages))
            )
            if inputs.shape == self.inputs.scale.shape and np.isfinite(inputs).all() and are_ages:
                return Tail(time, inputs, ages)
        raise InvalidInput(
            "The state's readings do not fit this model's inputs. Pass `state` back as the last "
            "result gave it.",
            "/state",
        )

    def _start_of(self, state: State) -> Floats | None:
        if state.start is None:
            return None
        inputs, targets = self.model.input_width, len(self.targets.scale)
        with suppress(TypeError, ValueError, OverflowError):
            rows = np.array(state.start, dtype=np.float64)
            fits = rows.shape[1:] == (inputs + targets,) and len(rows) < START_ROWS
            if fits and np.isfinite(rows[:, :inputs]).all():
                return rows
        raise InvalidInput(
            "The state's rows do not fit this model. Pass `state` back as the last result gave it.",
            "/state/start",
        )

    def _steady(self, row: Floats, notices: list[str]) -> Floats:
        states, members = [], self.model.members
        dispensable = (len(members) - 1) // 2 if self.model.takes_median else 0
        for member in members:
            try:
                states.append(member.dynamics.rest_state(member.weights, row[0]))
            except InvalidInput:
                if not dispensable:
                    raise
                dispensable -= 1
                states.append(np.full(member.dynamics.state_size, np.nan))
        state = np.concatenate(states)
        rest = combined(self.model, [run.outputs for run in run_members(self.model, row, state)])
        notices += [
            f"At rest, {clause}. If the system integrates or drifts, start it from `history`."
            for clause in self.targets.unfamiliar(rest)
        ]
        return state

    def _after_history(
        self, query: Query, past: Past, clock: Clock, notices: list[str], following: Times | None
    ) -> Past:
        history = query.history
        assert history is not None
        inputs, targets = self._history_signals(history, query.category_indices)
        self._check_history_size(len(inputs))
        times = query.history_times or times_of(history.inputs, clock, "/history/inputs")
        times = times or times_of(history.outputs, clock, "/history/outputs")
        if self.model.calendar and following and not (times or past.tail.time):
            times = leading_up_to(following, len(inputs), clock)
        said: list[str] = []
        course = course_of(self.model, clock, Signals(inputs, targets, times), past.tail, said)
        notices += [IN_HISTORY + notice for notice in said]
        self._check_history_size(count := len(course.inputs))
        if past.state is not None and not count:
            return Past(past.state, course.tail(0)._replace(start=past.tail.start))
        # After a long gap, what came before it no longer counts.
        run = course.runs[-1] if course.runs else range(0)
        is_whole = course.follows_on and not run.start
        if run.stop < count or not (is_whole or len(run) >= self.model.min_history):
            course.refuse_break("/history/inputs", since=run.start if run.stop < count else 0)
        prior = past.state if is_whole else None
        assert course.targets is not None
        inputs, targets = course.inputs[run.start :], course.targets[run.start :]
        if prior is None:
            self._check_history_length(targets)
        elif past.tail.start is not None:
            earlier_inputs, earlier_targets = np.hsplit(past.tail.start, [inputs.shape[1]])
            inputs, targets = (
                np.vstack([earlier_inputs, inputs]),
                np.vstack([earlier_targets, targets]),
            )
            prior = None
        is_observed = any(isinstance(member.dynamics, Observed) for member in self.model.members)
        is_starting = is_observed and prior is None and len(inputs) < START_ROWS
        tail = course.tail(count)._replace(
            start=np.hstack([inputs, targets]) if is_starting else None
        )
        measured = Measured(inputs, targets, prior)
        return Past(finite_state(self.model, *measured), tail, measured)

    def _check_history_size(self, rows: int) -> None:
        found, mend = f"`history` has {rows:,} rows", "Give only the latest"
        self.limits.check("max_predict_steps", rows, found=found, mend=mend, pointer="/history")

    def _history_signals(self, history: History, indexed: bool) -> tuple[Floats, Floats]:
        inputs = targets = None
        if self.model.inputs:
            if history.inputs is None:
                raise InvalidInput(
                    "`history` needs `inputs`, with one row for each past step.", "/history/inputs"
                )
            at = "/history/inputs"
            inputs = self.inputs.encode(history.inputs, at, indexed=indexed, allow_missing=True)
            self.inputs.check(inputs, at, allow_missing=True)
        if history.outputs is not None:
            at = "/history/outputs"
            targets = self.targets.encode(history.outputs, at, indexed=indexed, allow_missing=True)
            self.targets.check(targets, at, allow_missing=True)
        if inputs is None:
            inputs = np.empty((0 if targets is None else len(targets), 0))
        if targets is None:
            targets = np.full((len(inputs), len(self.targets.scale)), np.nan)
        if len(inputs) != len(targets):
            raise InvalidInput(
                f"`history` has {len(inputs):,} rows of inputs and {len(targets):,} of outputs. "
                "Give one row of each for every past step.",
                "/history/outputs",
            )
        return inputs, targets

    def _check_history_length(self, targets: Floats) -> None:
        if len(targets) < self.model.min_history:
            raise InvalidInput(
                f"`history` has {len(targets)} rows, and this model needs at least "
                f"{self.model.min_history}. Give more of the past.",
                "/history",
            )
        counts = np.count_nonzero(~np.isnan(targets), axis=0)
        if counts.min() < (needed := measurements_needed(self.model)):
            raise InvalidInput(
                f"`history.outputs` has {counts.min()} measurements of "
                f"{self.targets.signal_names[counts.argmin()]!r}, and this model needs at least "
                f"{needed}. Give more of the past.",
                "/history/outputs",
            )
