"""Dates and times of day as seconds since 1970. Times with no zone count as UTC."""

import re

import numpy as np
import polars as pl

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_reading.options import DateOrder
from netfit_reading.task import Task

DAY = 86_400

_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|\d\d?[-/ ][A-Za-z]{3,9}[-/ ](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d\d?,? \d{4}"
)
_CLOCK = (
    r"(?P<hour>\d{1,4})[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|GMT)?(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?"
)
_MOMENT = rf"^(?P<date>{_DATE})?(?:(?:^|[T_]|,? +){_CLOCK})?$"
_MOMENT_PATTERN = re.compile(_MOMENT)
_NUMBER_LIKE = re.compile(r"\d+\.\d+(?:[+-]\d+)?|")
_MINUTES = re.compile(r"^(\d\d:\d\d[.,]\d+)$")
_THREE_PAIRS = r"^\d\d?\.\d\d\.\d\d$"
_ISO_SECONDS = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?")

# Two-digit years come first, because %Y would take 24 as the year 24.
_EITHER_ORDER = ("%d-%B-%y", "%d-%B-%Y", "%B-%d-%Y")
_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d-%m-%y", "%d-%m-%Y", *_EITHER_ORDER),
    "mdy": ("%m-%d-%y", "%m-%d-%Y", *_EITHER_ORDER),
}


def is_time(cell: str) -> bool:
    if _NUMBER_LIKE.fullmatch(cell):
        return False
    return bool(_MOMENT_PATTERN.match(cell) or _MINUTES.match(cell))


def parse_times(name: str, cells: pl.Series, task: Task) -> Floats:
    """Seconds for each trimmed cell, or NaN. A time of day with no date counts from midnight."""
    if (moments := _parse_iso(cells)) is not None:
        return to_seconds(moments)
    if cells.str.contains(_THREE_PAIRS).all() and _is_dotted_clock(name, cells):
        cells = cells.str.replace_all(".", ":", literal=True)
    cells = cells.str.replace(_MINUTES.pattern, "0:${1}")
    parts = cells.str.extract_groups(_MOMENT).struct.unnest()
    clock = parts.select(_clock_seconds()).to_series()
    if parts["date"].null_count() == len(cells):
        return clock.to_numpy(writable=True)
    return _parse_dates(name, parts["date"], clock.fill_null(0).to_numpy(), task)


def _parse_iso(cells: pl.Series) -> pl.Series | None:
    """Datetimes, if every cell has the commonest form, which is quick to read."""
    first = cells.drop_nulls().first()
    if not isinstance(first, str) or not (iso := _ISO_SECONDS.fullmatch(first)):
        return None
    form = f"%Y-%m-%d{iso[1]}%H:%M:%S{'%.f' if iso[2] else ''}"
    moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return moments if moments.null_count() == cells.null_count() else None


def to_seconds(moments: pl.Series) -> Floats:
    """From a series of dates, datetimes, times of day or durations."""
    if moments.dtype == pl.Time:
        moments = moments.cast(pl.Duration("us"))
    ticks = moments.dt.total_microseconds() if moments.dtype == pl.Duration else moments.dt.epoch()
    return np.asarray(ticks.to_numpy() / 1e6)


def _is_dotted_clock(name: str, cells: pl.Series) -> bool:
    """18.00.00 is a time of day, where 18.03.04 may be a date."""
    dates = cells.str.to_date("%d.%m.%y", strict=False)
    mostly_no_date = 2 * dates.count() < cells.count()
    return mostly_no_date or bool(re.match("time|zeit|uhr|ora|hora|heure", name, re.IGNORECASE))


def _clock_seconds() -> pl.Expr:
    def number(part: str) -> pl.Expr:
        return pl.col(part).str.replace(",", ".").cast(pl.Float64, strict=False)

    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (half == "pm"))
    )
    zone_sign = 1 - 2 * pl.col("zone").str.starts_with("-").cast(pl.Int8)
    zone = number("zone") * 60 + zone_sign * number("zone_minute").fill_null(0)
    return (hour * 60 + number("minute") - zone.fill_null(0)) * 60 + number("second").fill_null(0)


def _parse_dates(name: str, dates: pl.Series, clock: Floats, task: Task) -> Floats:
    dashed = dates.str.replace_all("[/., ]+", "-").str.replace(r"^(\d{4}-\d\d)$", "${1}-01")

    def read(order: DateOrder) -> Floats:
        cell = pl.first()
        days = (
            pl.when(cell.str.contains(r"^\d{4}"))
            .then(cell.str.to_date("%Y-%m-%d", strict=False))
            .otherwise(pl.coalesce(cell.str.to_date(f, strict=False) for f in _FORMATS[order]))
        )
        return to_seconds(dashed.to_frame().select(days).to_series()) + clock

    if task.options.date_order:
        return read(task.options.date_order)
    day_first, month_first = read("dmy"), read("mdy")
    unread = np.isnan(day_first).sum(), np.isnan(month_first).sum()
    if unread[0] != unread[1]:
        return day_first if unread[0] < unread[1] else month_first
    if np.array_equal(day_first, month_first, equal_nan=True):
        return day_first
    example = dates[int(np.nanargmax(np.abs(np.nan_to_num(day_first - month_first))))]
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
