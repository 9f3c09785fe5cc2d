"""Whether a job's model reads the calendar, and the samples that it then trains on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.calendar import Calendar, local_clock
from netfit_engine.data.clock import Clock
from netfit_engine.data.logs import clock_for, only_timestamps, spelled, times_in
from netfit_engine.data.pace import seconds_of
from netfit_engine.data.packed import PackedSignals
from netfit_engine.data.roles import DataOptions
from netfit_engine.data.samples import Samples
from netfit_engine.data.selection import Selection
from netfit_engine.data.table import Table
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import CalendarUse, Plan
from netfit_engine.planning.request import FitRequest
from netfit_engine.seasons.profiles import LEAST_CYCLES, Choice, helpful, learned, possible_seasons
from netfit_engine.training.split import reserved_rows

_POINTER = "/network/calendar"
_PARTS = 4


def calendar_use(request: FitRequest, roles: DataOptions, initial: Model | None) -> CalendarUse:
    """As the request has it, before any time column is found."""
    asked = getattr(request.network, "calendar", False)
    if initial:
        if getattr(request.network, "calendar", None) not in (None, initial.calendar is not None):
            raise InvalidInput(
                "`calendar` differs from the initial model, whose network is kept. Remove it, or "
                "train a new model without `initial_model`.",
                _POINTER,
            )
        asked = initial.calendar is not None
    if asked is None:
        return "if_it_helps" if roles.time_column and not request.preset else "never"
    return "always" if asked else "never"


def checked_use(
    use: CalendarUse, clock: Clock, tables: Sequence[Table], initial: Model | None
) -> CalendarUse:
    """Refuses a calendar that was asked for and cannot be had."""
    columns = [times_in(table, clock) for table in tables] if use != "never" else []
    if not (clock.dates and all(columns)):
        if use == "always":
            raise InvalidInput(
                "The calendar needs the time of each row. Name a `time_column` of dates.", _POINTER
            )
        return "never"
    if use == "always" and not initial:
        times = np.concatenate([times.values for times in columns if times])
        if not possible_seasons(times, _step_seconds(clock)):
            raise InvalidInput(
                f"The calendar needs rows that go {LEAST_CYCLES} times through a day, a week or a "
                "year, in two or more steps. Use a longer record, or remove `calendar`.",
                _POINTER,
            )
    return use


def static_clock(roles: DataOptions, kept: Clock, tables: Sequence[Table]) -> Clock:
    """By which a static model that reads the calendar times these tables."""
    name = roles.time_column or spelled(kept.time_column, tables) or only_timestamps(tables)
    return clock_for(DataOptions(time_column=name, time_zone=roles.time_zone), kept, tables)


def local_times(selection: Selection, zone: str | None) -> Floats | None:
    if selection.times is None:
        return None
    parts = zip(selection.times, selection.counts, strict=True)
    return np.concatenate([local_clock(times, zone) for times, count in parts if count])


def zone_of(selection: Selection) -> str | None:
    return next((each.zone for each in selection.times or () if each and each.zone), None)


def with_learned_calendar(plan: Plan, samples: Samples, zone: str | None) -> Samples:
    """Each part of the record gets its signals from the rows before it, as later data will. Signals
    from a row's own target would flatter the model. The calendar that it keeps is from all rows."""
    assert samples.times is not None
    seasons = possible_seasons(samples.times, _step_seconds(plan.clock))
    choice = Choice(seasons, list(range(samples.widths[1])))
    if seasons and plan.calendar == "if_it_helps":
        choice = helpful(samples, seasons)
    if not choice.seasons:
        return replace(samples, times=None)
    times, count = samples.times, len(samples.times)
    tested = reserved_rows(samples, 0, contiguous=True).sum()
    last = np.nanquantile(times, 1.0 - tested / count)
    first = min(np.nanmin(times) + LEAST_CYCLES * choice.seasons[-1].period, last)
    signals = np.empty((count, len(choice.targets)))
    edges = np.unique(np.linspace(first, last, _PARTS))
    for edge in edges:
        earlier = learned(samples, times < edge, choice, zone)
        later = times >= edge
        if edge == last:  # the first rows have no earlier ones
            later |= ~(times >= first)
        signals[later] = earlier.signals(times[later])
    return _with(samples, learned(samples, np.ones(count, bool), choice, zone), signals)


def with_signals(samples: Samples, calendar: Calendar) -> Samples:
    """In place of any that they have."""
    assert samples.times is not None
    return _with(samples, calendar, calendar.signals(samples.times))


def _with(samples: Samples, calendar: Calendar, signals: Floats) -> Samples:
    """A static row with no time adds no error."""
    targets = samples.targets
    inputs: Floats | PackedSignals = samples.inputs
    if isinstance(inputs, PackedSignals):
        inputs = cast(Floats, inputs.beside(np.nan_to_num(signals)))
    else:
        inputs = np.hstack([samples.without_calendar().inputs, np.nan_to_num(signals)])
    if (is_untimed := np.isnan(signals[:, :1])).any():
        targets = np.where(is_untimed, np.nan, targets[:])
    return replace(samples, inputs=inputs, targets=targets, calendar=calendar)


def _step_seconds(clock: Clock) -> float | None:
    return None if clock.step is None else seconds_of(clock.step)
