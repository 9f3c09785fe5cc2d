"""A request's rows on a dynamic model's time steps, following on from what came before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import InvalidInput, json_pointer
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import Coding, key_for, spans, take
from netfit_engine.data.grid import SPARE_STEPS, Grid, lay_out
from netfit_engine.data.logs import times_in
from netfit_engine.data.pace import JITTER, seconds_of
from netfit_engine.data.table import Table
from netfit_engine.data.timeline import Channel, Log, arrange
from netfit_engine.data.times import Step, Times
from netfit_engine.dynamics.observed import START_ROWS
from netfit_engine.model.model import Model
from netfit_engine.model.query import Rows, State

SPARE_STEPS_PER_ROW = 100
"""A server judges a request's cost by its rows, so a few must not become millions of steps."""
_ROUNDING = 1e-10


class Tail(NamedTuple):
    """What later rows need of the last step that was taken."""

    time: Times | None = None
    inputs: Floats | None = None
    """The signals of each input's last reading."""
    ages: Sequence[int] | None = None
    """For each input, the steps since that reading; None if all are 0."""
    start: Floats | None = None
    """The inputs and targets of every step so far, while an observer waits for more."""

    def write_into(self, state: State | None) -> None:
        if state is not None:
            state.time = self.time.cells()[0] if self.time else None
            state.inputs, state.ages, state.start = self.inputs, self.ages, self.start


class Signals(NamedTuple):
    """Rows as they were sent, with NaN where a value is missing."""

    inputs: Floats
    targets: Floats | None = None
    times: Times | None = None
    recordings: Floats | None = None


@dataclass(frozen=True)
class Course:
    """`inputs` and `targets` have a row for each step. A calendar's signals end the inputs."""

    inputs: Floats
    targets: Floats | None
    runs: list[range]
    """The unbroken stretches of steps that have every input."""
    sent: Signals
    before: Tail
    follows_on: bool = True
    """Whether the first run begins where `before` ends."""
    grid: Grid | None = None
    """None where each row is one step."""
    codings: Sequence[Coding] = ()

    @property
    def _lead(self) -> int:
        """The grid's first row and step may be those of `before`."""
        return int(bool(self.grid and self.grid.line.log.is_continued))

    def row_steps(self) -> Ints | None:
        """The step of each row that was sent, or -1. None where each row is one step."""
        if self.grid is None:
            return None
        steps = np.full(self.grid.line.log.rows, -1)
        steps[self.grid.line.order] = self.grid.steps - self._lead
        return steps[self._lead :]

    def warm_up(self, run: range, rows: int) -> tuple[int, Ints]:
        """The steps that a run's first so many rows take up, and those rows."""
        if (grid := self.grid) is None:
            return rows, np.arange(run.start, min(run.start + rows, run.stop))
        first, stop = np.searchsorted(grid.steps, [run.start + self._lead, run.stop + self._lead])
        after = min(first + rows, stop)
        step = int(grid.steps[after]) - self._lead if after < stop else run.stop
        return step - run.start, grid.line.order[first:after] - self._lead

    def tail(self, stop: int) -> Tail:
        """After a free run over the steps up to `stop`."""
        tail, earlier, start = self._readings(stop), self.before.start, None
        if earlier is None:
            return tail
        if len(earlier) + stop < START_ROWS and len(self.runs) == 1:
            start = np.pad(earlier, ((0, stop), (0, 0)), constant_values=np.nan)
            start[len(earlier) :, : self.inputs.shape[1]] = self.inputs[:stop]
        return tail._replace(start=start)

    def _readings(self, stop: int) -> Tail:
        grid, inputs, times = self.grid, self.sent.inputs, self.sent.times
        if grid is None:
            if not stop:
                return self.before
            time = times and replace(times, values=times.values[stop - 1 : stop])
            return Tail(time, inputs[stop - 1] if inputs.size else None)
        if (step := stop - 1 + self._lead) < 0:
            return self.before
        signals, ages = np.empty(inputs.shape[1]), []
        for number, span in enumerate(spans(self.codings)):
            row, age = grid.last_reading(number, step)
            read = inputs[row - self._lead] if row >= self._lead else self.before.inputs
            if read is None or age < 0:
                return self.before
            signals[span] = read[span]
            ages.append(age)
        time = grid.time_of(step)
        if time is None and times:
            time = replace(times, values=times.values[stop - 1 : stop])
        return Tail(time, signals if signals.size else None, ages if any(ages) else None)

    def refuse_break(self, pointer: str, *, since: int = 0) -> None:
        """Unless the steps from `since` on are one run, which follows on if it is the first."""
        grid, steps = self.grid, range(since, len(self.inputs))
        if grid is None or (steps in self.runs and (since > 0 or self.follows_on)):
            return
        if not steps:
            raise InvalidInput(
                "No row falls on a step after those already taken. Give later rows.", pointer
            )
        broken = ~grid.usable | grid.starts
        if since or not self._lead:
            broken[since + self._lead] = not grid.usable[since + self._lead]
        step = since + self._lead + int(broken[since + self._lead :].argmax())
        place = min(int(np.searchsorted(grid.steps, step)), len(grid.steps) - 1)
        row = int(grid.line.order[place]) - self._lead
        at = f"{pointer}/{row}" if pointer else f"row {row + 1}"
        pointer = at if pointer else ""
        for coding, reading in zip(self.codings, grid.inputs, strict=True):
            if reading.rows[step] < 0 and not (step and grid.starts[step]):
                raise InvalidInput(
                    f"{coding.name!r} has no value at {at}, and no reading in the {reading.hold:,} "
                    "steps before it to hold. Give one, or raise `max_hold`.",
                    pointer,
                )
        raise InvalidInput(
            f"More than {grid.bridge:,} steps of {grid.clock.text_of(grid.step or 1)} are absent "
            f"before {at}. Give the rows between, start afresh after the gap, or raise `max_hold`.",
            pointer,
        )


def times_of(rows: Rows | None, clock: Clock, pointer: str) -> Times | None:
    """Those in a table's or in records' time column."""
    if clock.time_column is None:
        return None
    if isinstance(rows, Table):
        return times_in(rows, clock)
    if not (isinstance(rows, list) and rows and isinstance(rows[0], dict)):
        return None
    if (key := key_for(clock.time_column, rows[0])) is None:
        return None
    cells = [row.get(key) if isinstance(row, dict) else None for row in rows]
    return Times.parse(cells, pointer + "/{}" + json_pointer([key]), are_dates=clock.dates)


def counted_from(start: float | str, rows: int, clock: Clock, own: Times | None) -> Times:
    """The times of rows that are one step apart."""
    if own is not None:
        raise InvalidInput("The rows have times of their own. Remove `start`.", "/start")
    if clock.step is None:
        raise InvalidInput(
            "This model has no time step to count from `start`. Remove it, or train a dynamic "
            "model with a `time_column`.",
            "/start",
        )
    first = Times.parse([start], "/start", are_dates=clock.dates).in_zone(clock.time_zone)
    times = first.stepped(clock.step, np.arange(rows))
    if (
        times.values[:1].tolist() not in ([], first.values.tolist())
        and clock.step == "business_day"
    ):
        raise InvalidInput("`start` is on a weekend. Give a business day.", "/start")
    return times


def leading_up_to(times: Times, rows: int, clock: Clock) -> Times | None:
    """The times of so many steps, which end just before the earliest of these."""
    if clock.step is None or np.isnan(times.values).all():
        return None
    first = replace(times, values=np.array([np.nanmin(times.values)])).in_zone(clock.time_zone)
    return first.stepped(clock.step, np.arange(-rows, 0))


def with_calendar(model: Model, inputs: Floats, times: Times | None) -> Floats:
    return model.calendar.beside(inputs, times) if model.calendar else inputs


def course_of(
    model: Model, clock: Clock, sent: Signals, before: Tail, notices: list[str]
) -> Course:
    rows, step = len(sent.inputs), clock.step
    times, last = _in_one_zone(sent.times, before.time if step else None, clock)
    if step and times and last and _starts_again(times, last, step):
        notices.append("The time starts again, so the first row was taken as the next step.")
        last = None
    own = sent = sent._replace(times=times)
    if step and last and not times and sent.recordings is None:
        sent = sent._replace(times=last.stepped(step, np.arange(1, rows + 1)))
    has_gaps = bool(np.isnan(sent.inputs).any())
    is_uneven = times is not None and _is_uneven(times, last, clock)
    if not rows or not (has_gaps or is_uneven or sent.recordings is not None):
        inputs = with_calendar(model, sent.inputs, sent.times)
        inputs = np.pad(inputs, ((0, 0), (0, 1))) if clock.continuous else inputs
        return Course(inputs, sent.targets, [range(rows)], sent, before)

    ages = None
    if (times and last) or (has_gaps and before.inputs is not None):
        own = _after(before._replace(time=last), own, clock)
        ages = before.ages or [0] * len(model.inputs)
    grid, lead = _grid(model, clock, own, ages), int(ages is not None)
    notices += grid.notes()
    firsts, stops = (np.maximum(ends - lead, 0).tolist() for ends in grid.runs)
    runs = [run for run in map(range, firsts, stops) if run]
    follows_on = bool(runs) and runs[0].start == 0 and not (lead and grid.starts[1])
    sources = [reading.rows for reading in grid.inputs]
    inputs, targets = _gathered(model.inputs, own.inputs, sources, grid)[lead:], None
    if model.calendar:
        timed = grid.step_times()
        inputs = with_calendar(model, inputs, timed.at(slice(lead, None)) if timed else sent.times)
    if clock.continuous:
        inputs = np.column_stack([inputs, grid.lateness[lead:]])
    if own.targets is not None:
        sources = [grid.measured(channel) for channel in grid.line.log.targets]
        targets = _gathered(model.targets, own.targets, sources, grid)[lead:]
    return Course(inputs, targets, runs, sent, before, follows_on, grid, model.inputs)


def _grid(model: Model, clock: Clock, rows: Signals, ages: Sequence[int] | None) -> Grid:
    inputs = _channels(model.inputs, rows.inputs)
    targets = [] if rows.targets is None else _channels(model.targets, rows.targets)
    log = Log(len(rows.inputs), inputs, targets, rows.times, rows.recordings, ages)
    line = arrange(log, clock.step)
    if log.is_continued and rows.times and line.order[0]:
        reached = replace(rows.times, values=rows.times.values[:1]).cells()[0]
        raise InvalidInput(
            f"The rows begin before {reached}, which the `history` or `state` has reached. Give "
            "only later rows, or an earlier start.",
            "/inputs",
        )
    spare = min(SPARE_STEPS_PER_ROW * (log.rows + 100), SPARE_STEPS)
    return lay_out(line, clock, spare_steps=spare)


def _starts_again(times: Times, last: Times, step: Step) -> bool:
    """Each file of a logger may count its time from 0."""
    earliest = last.values[0] - seconds_of(step) / 2
    return not times.are_dates and bool((times.values < earliest).any())


def _in_one_zone(
    times: Times | None, last: Times | None, clock: Clock
) -> tuple[Times | None, Times | None]:
    zone = clock.time_zone or (times and times.zone) or (last and last.zone) or None
    last = last and last.in_zone(zone)
    if times and clock.step and times.are_dates != clock.dates:
        times = replace(times, are_dates=clock.dates, zone=None)  # as seconds since 1970
    return times and times.in_zone(zone, last.values[0] if last else -np.inf), last


def _is_uneven(times: Times, last: Times | None, clock: Clock) -> bool:
    if clock.step is None or np.isnan(times.values).any():
        return True
    if last is not None:
        times = replace(times, values=np.append(last.values, times.values))
    positions = times.positions(clock.step)
    if clock.continuous:
        return not (abs(np.diff(times.values) / seconds_of(clock.step) - 1) <= _ROUNDING).all()
    return np.isnan(positions[0]) or not (abs(np.diff(positions) - 1) <= JITTER).all()


def _after(before: Tail, sent: Signals, clock: Clock) -> Signals:
    """The rows, led by one for the last step that was taken."""

    def led(rows: Floats, first: Floats | float | None = None) -> Floats:
        return np.insert(rows, 0, np.nan if first is None else first, axis=0)

    times, labels = sent.times, sent.recordings
    if times is not None:
        step = clock.step or arrange(Log(len(times.values), [], [], times, labels)).step or 1.0
        first = replace(times, values=np.array([np.nanmin(times.values)]))
        last = (before.time or first.stepped(step, np.array([-1]))).values[0]
        # Rows in the first half of the last step still come after what that step has read.
        early = times.values - last + seconds_of(step) / 2
        values = np.where((early >= 0) & (times.values < last), last + early / 1000, times.values)
        times = replace(times, values=led(values, last))
    return Signals(
        led(sent.inputs, before.inputs),
        None if sent.targets is None else led(sent.targets),
        times,
        None if labels is None else led(labels, labels[np.isnan(labels).argmin()]),
    )


def _channels(codings: Sequence[Coding], signals: Floats) -> list[Channel]:
    columns = (signals[:, span.start] for span in spans(codings))
    return [
        Channel(coding.name, partial(np.asarray, column), int(np.isnan(column).sum()))
        for coding, column in zip(codings, columns, strict=True)
    ]


def _gathered(codings: Sequence[Coding], signals: Floats, rows: list[Ints], grid: Grid) -> Floats:
    gathered = np.empty((grid.count, signals.shape[1]))
    for span, sources in zip(spans(codings), rows, strict=True):
        gathered[:, span] = take(signals[:, span], sources)
    return gathered
