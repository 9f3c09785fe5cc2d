"""Time zones, and the hours that clocks skip or repeat. Times are seconds since 1970."""

import re
from bisect import bisect_left
from datetime import datetime, tzinfo
from functools import lru_cache, partial
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from netfit_engine.base.arrays import Floats, Mask

HOUR = 3600
DAY = 24 * HOUR
_YEAR = 365 * DAY
_LAST_YEAR = 130
_OFFSET = re.compile(r"[+-]([01]\d|2[0-3]):[0-5]\d")
_COMMON_RULES = (
    "America/New_York",
    "Australia/Sydney",
    "Europe/Berlin",
    "Europe/Helsinki",
    "Europe/London",
    "Pacific/Auckland",
)
"""Nearly all clocks that change do so at the same local time as one of these."""
_FURTHER_ZONES = (
    "America/Anchorage",
    "America/Chicago",
    "America/Denver",
    "America/Halifax",
    "America/Los_Angeles",
    "Australia/Adelaide",
)


def zone_named(name: str) -> tzinfo:
    """Raises ValueError for what is neither an IANA name nor an offset such as `+01:00`."""
    if _OFFSET.fullmatch(name) and (fixed := datetime.strptime(name, "%z").tzinfo):
        return fixed
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("This is no time zone. Give an IANA name, such as Europe/Berlin") from None


def _offset(zone: str, instant: int) -> float:
    offset = datetime.fromtimestamp(instant, zone_named(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


def _has_offset(zone: str, offset: float, instant: int) -> bool:
    return _offset(zone, instant) == offset


@lru_cache(maxsize=4096)
def _changes_in(zone: str, year: int) -> list[tuple[int, float]]:
    """The start of a year since 1970 and each change in it, with the offset from then on."""
    marks = np.linspace(year * _YEAR, (year + 1) * _YEAR, 53).astype(int).tolist()
    changes = [(marks[0], _offset(zone, marks[0]))]
    for first, last in pairwise(marks):
        if (new := _offset(zone, last)) != changes[-1][1]:
            passed = bisect_left(range(first, last), True, key=partial(_has_offset, zone, new))
            changes.append((first + passed, new))
    return changes


def _changes(zone: str, times: Floats) -> tuple[Floats, Floats]:
    """The instants from which each offset holds, and those offsets, around these times."""
    known = times[~np.isnan(times)]
    span = np.array([known.min() - DAY, known.max() + DAY] if len(known) else [0, 0])
    first, last = np.clip(span // _YEAR, 0, _LAST_YEAR).astype(int).tolist()
    table = np.array([row for year in range(first, last + 1) for row in _changes_in(zone, year)])
    return table[:, 0], table[:, 1]


def all_changes(zone: str | None) -> tuple[Floats, Floats]:
    """For an export: the instants at which the offset changes, and the one more offsets between."""
    if zone is None:
        return np.empty(0), np.zeros(1)
    starts, offsets = _changes(zone, np.array([0.0, (_LAST_YEAR + 1.0) * _YEAR]))
    is_new = np.diff(offsets, prepend=np.nan) != 0
    return starts[is_new][1:], offsets[is_new]


def offsets_at(instants: Floats, zone: str | None) -> Floats:
    """What the zone's clocks are ahead of UTC."""
    if zone is None:
        return np.zeros(len(instants))
    starts, offsets = _changes(zone, instants)
    return offsets[np.searchsorted(starts[1:], instants, side="right")]


def zone_with(instants: Floats, offsets: Floats) -> str | None:
    """A common zone whose clocks had these offsets, in seconds, at these instants."""
    zones = (*_COMMON_RULES, *_FURTHER_ZONES)
    return next((zone for zone in zones if (offsets_at(instants, zone) == offsets).all()), None)


def to_instants(readings: Floats, zone: str | None, after: float = -np.inf) -> Floats:
    """UTC for a clock's readings. In a repeated hour, rows after the step back are the later."""
    if zone is None:
        return readings
    starts, offsets = _changes(zone, readings)
    earlier, later = (
        readings - offsets[np.searchsorted(starts[1:] + shift, readings, side="right")]
        for shift in (offsets[:-1], offsets[1:])
    )
    twice = later > earlier
    if not twice.any():
        return np.asarray(earlier)
    before = np.append(after, earlier[:-1])
    rows = np.arange(len(readings))
    stepped_back = twice & (earlier <= before) & (before < later + HOUR)
    last_step_back = np.maximum.accumulate(np.where(stepped_back, rows, -1))
    is_second = last_step_back > np.maximum.accumulate(np.where(twice, -1, rows))
    return np.where(is_second, later, earlier)


def clock_changes(readings: Floats, within: Mask, pace: float) -> Floats:
    """For a clock in no known zone: the seconds that it jumped between each row and the next.

    A jump is an hour more or less than the `pace`, at a moment when clocks do change, in a log
    that has few such steps. `within` marks the neighbours that belong to one recording.
    """
    steps, jumps = np.diff(readings), np.zeros(len(within))
    for jump in (HOUR, -HOUR):
        is_odd = steps > 1.5 * pace if jump > 0 else steps <= 0
        rows = np.flatnonzero(within & is_odd & (steps >= jump) & (steps <= jump + 1.5 * pace))
        if not len(rows):
            continue
        recordings = 1 + np.count_nonzero(~within)
        if len(rows) > recordings * (2 + 2 * np.ptp(readings) / _YEAR):
            continue
        hours = _changed_hours(readings[rows], jump)
        earlier, later = readings[rows], readings[rows + 1]
        if jump > 0:
            hour = hours[np.searchsorted(hours, earlier, side="right")]
            jumps[rows[later >= hour + HOUR]] = jump
        else:
            hour = hours[np.searchsorted(hours, later, side="right") - 1]
            jumps[rows[earlier < hour + HOUR]] = jump
    return jumps


def _changed_hours(around: Floats, jump: int) -> Floats:
    """The local starts of the hours that are skipped, or repeated, between two infinities."""
    hours = [np.array([-np.inf, np.inf])]
    for zone in _COMMON_RULES:
        starts, offsets = _changes(zone, around)
        local = starts[1:] + np.minimum(offsets[:-1], offsets[1:])
        hours.append(local[np.diff(offsets) == jump])
    return np.unique(np.concatenate(hours))
