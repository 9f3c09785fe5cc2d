"""The times of some rows: from a column or from JSON, a number of steps on, and as text."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from typing import Literal, Self

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import listing
from netfit_engine.data.midnight import running_times
from netfit_engine.data.table import Column, ColumnSummary
from netfit_engine.data.zones import DAY, HOUR, offsets_at, to_instants

CalendarStep = Literal["month", "quarter", "year", "business_day"]
Step = float | CalendarStep
Cell = float | str | None
"""A time in JSON: ISO 8601, or a number."""

MONTHS: dict[CalendarStep, int] = {"month": 1, "quarter": 3, "year": 12}
_DATES = (-62135596800, 253402300800)
"""The years 1 to 9999."""
_BLOCK_ROWS = 20_000
"""Text is made for this many at a time, since each call holds the GIL."""


@dataclass(frozen=True)
class Times:
    values: Floats
    """Numbers or, for dates, seconds since 1970: UTC with a `zone`, else as the clock read."""
    are_dates: bool = False
    zone: str | None = None

    @classmethod
    def of(cls, column: Column) -> Self:
        return cls(running_times(column), holds_dates(column.summary), column.summary.time_zone)

    @classmethod
    def parse(cls, cells: Sequence[object], pointer: str, *, are_dates: bool) -> Self:
        """`pointer` has a place for the row. A number among dates is seconds since 1970."""
        values, zones = np.empty(len(cells)), set()
        for row, cell in enumerate(cells):
            try:
                values[row], zone = _parse(cell, are_dates)
            except (TypeError, ValueError, OverflowError):
                form = "ISO 8601, such as 2024-05-01T12:00:00" if are_dates else "a number"
                at = pointer.replace("{}", str(row), 1)
                found = "is missing" if cell is None else f"is {listing([cell])}"
                raise InvalidInput(f"The time at {at} {found}. Give it as {form}.", at) from None
            zones.add(zone)
        if None in zones and len(zones) > 1:
            raise InvalidInput(
                "Some times have a UTC offset and some have none. Write all in one way.",
                pointer.partition("/{}")[0],
            )
        offset = zone if cells else None
        return cls(values, are_dates, None if offset is None else _offset_name(offset))

    def at(self, rows: slice | Ints) -> Self:
        return replace(self, values=self.values[rows])

    def in_zone(self, zone: str | None, after: float = -np.inf) -> Self:
        """Times that name no zone are that zone's clock, in rows that follow `after`."""
        if zone is None or not self.are_dates:
            return self
        values = self.values if self.zone else to_instants(self.values, zone, after)
        return replace(self, values=values, zone=zone)

    @property
    def local(self) -> Floats:
        return self.values + offsets_at(self.values, self.zone) if self.zone else self.values

    def positions(self, step: Step) -> Floats:
        """In steps from some origin. A weekend has none among business days."""
        if not isinstance(step, str):
            values = self.local if self._counts_days(step) else self.values
            return np.asarray((values - values[0]) / step)
        local = self.local
        days = _days(local)
        if step == "business_day":
            count = np.busday_count("1970-01-01", days)
            return np.where(np.is_busday(days), count + local % DAY / DAY, np.nan)
        months = days.astype("datetime64[M]")
        first, next_first = _seconds(months), _seconds(months + 1)
        return np.asarray(
            (months.astype(int) + (local - first) / (next_first - first)) / MONTHS[step]
        )

    def stepped(self, step: Step, counts: Ints) -> Self:
        """The last of these times, moved on by each of those numbers of steps."""
        if not isinstance(step, str) and not self._counts_days(step):
            return replace(self, values=self.values[-1] + counts * step)._in_range()
        local = replace(self, values=self.values[-1:]).local
        day = _days(local)
        if not isinstance(step, str):
            moved = local + counts * step
        elif step == "business_day":
            moved = _seconds(np.busday_offset(day, counts, roll="backward")) + local % DAY
        else:
            month = day.astype("datetime64[M]")
            months = month + counts * MONTHS[step]
            moved = _seconds(months + 1) - DAY
            if _seconds(day + 1) != _seconds(month + 1):  # a month's last day stays the last
                moved = np.minimum(moved, _seconds(months) + _seconds(day) - _seconds(month))
            moved += local % DAY
        return replace(self, values=to_instants(moved, self.zone))._in_range()

    def cells(self) -> list[Cell]:
        """For JSON. Dates are ISO 8601, with the offset where there is a zone."""
        if not self.are_dates:
            return [None if value != value else value for value in self.values.tolist()]
        known = ~np.isnan(self.values)
        instants = self.values[known]
        offsets = offsets_at(instants, self.zone)
        whole = np.floor(instants)
        ticks = (whole + offsets).astype(np.int64) * 10**6
        ticks += np.rint((instants - whole) * 1e6).astype(np.int64)
        unit: Literal["s", "ms", "us"] = "us" if (ticks % 1000).any() else "ms"
        unit = unit if (ticks % 10**6).any() else "s"
        texts: list[str] = []
        for start in range(0, len(ticks), _BLOCK_ROWS):
            block = ticks[start : start + _BLOCK_ROWS].astype("datetime64[us]")
            texts += np.datetime_as_string(block, unit).tolist()
        if self.zone:
            names = {offset: _offset_name(offset) for offset in np.unique(offsets).tolist()}
            texts = [text + names[x] for text, x in zip(texts, offsets.tolist(), strict=True)]
        remaining = iter(texts)
        return [next(remaining) if is_known else None for is_known in known.tolist()]

    def _counts_days(self, step: float) -> bool:
        """Days follow the local clock, though it changes."""
        return self.zone is not None and step % DAY == 0

    def _in_range(self) -> Self:
        if not (can_be_dates(self.values) if self.are_dates else np.isfinite(self.values).all()):
            raise InvalidInput("The times run past the end of the calendar. Predict fewer steps.")
        return self


def can_be_dates(seconds: Floats) -> bool:
    return bool(((_DATES[0] < seconds) & (seconds < _DATES[1])).all())


def holds_dates(summary: ColumnSummary) -> bool:
    return summary.type == "time" and summary.unit is None


def step_text(step: Step, *, are_dates: bool, unit: str | None = None) -> str:
    if isinstance(step, str):
        return f"1 {step.replace('_', ' ')}"
    if not are_dates:
        return f"{step:.6g} {unit or ''}".strip()
    units = ((DAY, "d"), (HOUR, "h"), (60, "min"))
    larger = [f" ({step / size:.6g} {name})" for size, name in units if step % size == 0]
    return f"{step:.10g} s{''.join(larger[:1])}"


def _parse(cell: object, are_dates: bool) -> tuple[float, float | None]:
    """The value, and any offset from UTC."""
    if isinstance(cell, str):
        with suppress(ValueError):
            cell = cell if are_dates else float(cell)
    if isinstance(cell, str) and are_dates:
        moment = datetime.fromisoformat(cell.strip())
        if (offset := moment.utcoffset()) is None:
            return moment.replace(tzinfo=UTC).timestamp(), None
        return moment.timestamp(), offset.total_seconds()
    if isinstance(cell, str) and ":" in cell:
        clock = time.fromisoformat(cell.strip())
        return clock.hour * HOUR + clock.minute * 60 + clock.second + clock.microsecond / 1e6, None
    low, high = _DATES if are_dates else (-np.inf, np.inf)
    if isinstance(cell, bool) or not isinstance(cell, int | float) or not low < cell < high:
        raise ValueError
    return float(cell), None


def _offset_name(offset: float) -> str:
    hours, minutes = divmod(int(abs(offset)) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


def _days(seconds: Floats) -> np.typing.NDArray[np.datetime64]:
    return (seconds // DAY).astype(np.int64).astype("datetime64[D]")


def _seconds(dates: np.typing.NDArray[np.datetime64]) -> Floats:
    return dates.astype("datetime64[s]").astype(np.float64)
