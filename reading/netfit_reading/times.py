"""Dates and times of day as seconds since 1970. Times with no zone count as UTC."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.zones import zone_with
from netfit_reading.options import DateOrder
from netfit_reading.task import Task

DAY = 86_400

_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|\d\d?[-/ ][A-Za-z]{3,9}[-/ ](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d\d?,? \d{4}"
)
_DATE_WITH_NO_YEAR = r"\d\d?[-/]\d\d?|\d\d?\.\d\d?\.|\d\d?[- ][A-Za-z]{3}|[A-Za-z]{3} +\d\d?"
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONE_HOURS |= {"EEST": 3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6}
_ZONE_HOURS |= {"PST": -8, "PDT": -7}
_CLOCK = (
    r"(?P<hour>\d{1,6})[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-6]\d(?:[.,]\d+)?))?"
    rf" ?(?P<half>[AaPp][Mm])? ?(?P<zone_name>{'|'.join(_ZONE_HOURS)})?"
    r"(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?"
)
_MOMENT = (
    rf"^(?:(?P<days>\d+) days?|(?P<date>{_DATE})|(?P<day>{_DATE_WITH_NO_YEAR}))?"
    rf"(?:(?:^|[T_]|,? +){_CLOCK})?$"
)
_MOMENT_PATTERN = re.compile(_MOMENT)
_NO_TIME = re.compile(rf"\d+[.]\d+(?:[+-]\d+)?|\d+ days?|(?:{_DATE_WITH_NO_YEAR})(?: \d+\.\d+)?|")
_MINUTES = re.compile(r"^(\d\d:\d\d[.,]\d+)$")
_THREE_PAIRS = r"^\d\d?\.\d\d\.\d\d$"
_ISO_SECONDS = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)?")

# Two-digit years come first, because %Y would take 24 as the year 24.
_EITHER_ORDER = ("%d-%B-%y", "%d-%B-%Y", "%B-%d-%Y")
_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d-%m-%y", "%d-%m-%Y", *_EITHER_ORDER),
    "mdy": ("%m-%d-%y", "%m-%d-%Y", *_EITHER_ORDER),
}


@dataclass(frozen=True)
class Moments:
    seconds: Floats
    zone: str | None = None
    has_dates: bool = True


def is_time(cell: str) -> bool:
    if _NO_TIME.fullmatch(cell):
        return False
    return bool(_MOMENT_PATTERN.match(cell) or _MINUTES.match(cell))


def parse_times(name: str, cells: pl.Series, task: Task) -> Moments:
    """Seconds for each trimmed cell, or NaN. A time of day with no date counts from midnight."""
    if (moments := _parse_iso(cells)) is not None:
        return to_moments(moments)
    if cells.str.contains(_THREE_PAIRS).all() and _is_dotted_clock(name, cells):
        cells = cells.str.replace_all(".", ":", literal=True)
    cells = cells.str.replace(_MINUTES.pattern, "0:${1}")
    parts = cells.str.extract_groups(_MOMENT).struct.unnest()
    clock, offsets = parts.select(clock=_clock_seconds(), offset=_offset_minutes())
    clock -= 60 * offsets.fill_null(0)
    dates = parts["date"]
    if lacks_year := 2 * parts["day"].count() > cells.count():
        dates = parts["day"] + "-2000"  # a leap year, which has every day
        task.notes.append(f"The dates in {name!r} have no year, so they are put from 2001 on.")
    if not dates.count():
        return Moments(clock.to_numpy(writable=True), has_dates=False)
    seconds = _parse_dates(name, dates, clock.fill_null(0).to_numpy(), lacks_year, task)
    return Moments(seconds, _zone(offsets, seconds))


def _parse_iso(cells: pl.Series) -> pl.Series | None:
    """Datetimes, if every cell has the commonest form, which is quick to read."""
    first = cells.drop_nulls().first()
    if not isinstance(first, str) or not (iso := _ISO_SECONDS.fullmatch(first)):
        return None
    form = f"%Y-%m-%d{iso[1]}%H:%M:%S%.f{iso[3] or ''}"
    moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    if moments.null_count() > cells.null_count():
        return None
    return moments.dt.replace_time_zone("UTC" if iso[3] else None)


def to_moments(moments: pl.Series) -> Moments:
    """From a series of dates, datetimes, times of day or durations."""
    if moments.dtype == pl.Time:
        moments = moments.cast(pl.Duration("ns"))
    if isinstance(moments.dtype, pl.Duration):
        per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}[moments.dtype.time_unit]
        return Moments(moments.to_physical().to_numpy() / per_second, has_dates=False)
    return Moments(moments.dt.epoch().to_numpy() / 1e6, getattr(moments.dtype, "time_zone", None))


def _is_dotted_clock(name: str, cells: pl.Series) -> bool:
    """18.00.00 is a time of day, where 18.03.04 may be a date."""
    dates = cells.str.to_date("%d.%m.%y", strict=False)
    mostly_no_date = 2 * dates.count() < cells.count()
    return mostly_no_date or bool(re.match("time|zeit|uhr|ora|hora|heure", name, re.IGNORECASE))


def _number(part: str) -> pl.Expr:
    return pl.col(part).str.replace(",", ".").cast(pl.Float64, strict=False)


def _clock_seconds() -> pl.Expr:
    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(_number("hour"))
        .otherwise(_number("hour") % 12 + 12 * (half == "pm"))
    )
    hour += 24 * _number("days").fill_null(0)
    return (hour * 60 + _number("minute")) * 60 + _number("second").fill_null(0)


def _offset_minutes() -> pl.Expr:
    sign = 1 - 2 * pl.col("zone").str.starts_with("-").cast(pl.Int8)
    named = pl.col("zone_name").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Float64)
    return (_number("zone") * 60 + sign * _number("zone_minute").fill_null(0)).fill_null(60 * named)


def _zone(offsets: pl.Series, seconds: Floats) -> str | None:
    """A zone whose clocks changed as the offsets do. Failing that, the least: standard time."""
    is_given = offsets.is_not_null().to_numpy() & ~np.isnan(seconds)
    if not len(given := offsets.filter(is_given).to_numpy()):
        return None
    if np.ptp(given) and (zone := zone_with(seconds[is_given], 60.0 * given)):
        return zone
    least = int(given.min())
    hours, minutes = divmod(abs(least), 60)
    return f"{'-' if least < 0 else '+'}{hours:02}:{minutes:02}" if least else "UTC"


def _in_running_years(days: pl.Series) -> pl.Series:
    """From 2001, with a new year where the dates start again, or so that 29 February exists."""
    turns = (days.forward_fill().diff().dt.total_days() < -180).fill_null(False).cum_sum()
    leap_turns = turns.filter((days.dt.month() == 2) & (days.dt.day() == 29))
    years = turns + (2001 if leap_turns.is_empty() else 2004 - leap_turns[0])
    return (years.cast(pl.String) + days.dt.to_string("-%m-%d")).str.to_date("%F", strict=False)


def _parse_dates(
    name: str, dates: pl.Series, clock: Floats, lacks_year: bool, task: Task
) -> Floats:
    dashed = dates.str.replace_all("[/., ]+", "-").str.replace(r"^(\d{4}-\d\d)$", "${1}-01")

    def read(order: DateOrder) -> Floats:
        cell = pl.first()
        days = (
            pl.when(cell.str.contains(r"^\d{4}"))
            .then(cell.str.to_date("%Y-%m-%d", strict=False))
            .otherwise(pl.coalesce(cell.str.to_date(f, strict=False) for f in _FORMATS[order]))
        )
        parsed = dashed.to_frame().select(days).to_series()
        return to_moments(_in_running_years(parsed) if lacks_year else parsed).seconds + clock

    if task.options.date_order:
        return read(task.options.date_order)
    day_first, month_first = read("dmy"), read("mdy")
    unread = np.isnan(day_first).sum(), np.isnan(month_first).sum()
    if unread[0] != unread[1]:
        return day_first if unread[0] < unread[1] else month_first
    if np.array_equal(day_first, month_first, equal_nan=True):
        return day_first
    example = dates[int(np.nanargmax(np.abs(np.nan_to_num(day_first - month_first))))]
    example = example.removesuffix("-2000") if lacks_year else example
    if re.search("mm.dd", name, re.IGNORECASE):
        return month_first
    if re.search("dd.mm", name, re.IGNORECASE) or "." in example or task.decimal == ",":
        return day_first
    steps = [np.diff(times[~np.isnan(times)]) for times in (day_first, month_first)]
    # Readings that run evenly through midnight in only one order settle it.
    even = [len(step) > 1 and 0 < step.min() <= step.max() < DAY for step in steps]
    order_is_immaterial = np.array_equal(steps[0], steps[1]) or bool(task.codings)
    if not any(even) and not order_is_immaterial:
        raise InvalidInput(
            f"In column {name!r}, {example!r} could have the day or the month first. "
            "Say which with date_order=dmy or date_order=mdy."
        )
    first = "month" if even[1] and not even[0] else "day"
    task.notes.append(f"Read {example!r} in {name!r} with the {first} first; see date_order.")
    return day_first if first == "day" else month_first
