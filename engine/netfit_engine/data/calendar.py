"""What a model knows of the time of day, week and year.

Each season has a profile: a table of the targets' usual departure from their level, by the slot of
the season that a time falls in. The profiles' sum is read by the networks as further, last inputs.
"""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.fields import refusal
from netfit_engine.base.schema import Schema
from netfit_engine.data.clock import ZoneName
from netfit_engine.data.times import Times
from netfit_engine.data.zones import DAY

Season = Literal["day", "week", "year"]
PERIODS: dict[Season, float] = {"day": DAY, "week": 7 * DAY, "year": 365.25 * DAY}


class Slots(Schema):
    """Divides a season. Times are seconds since 1970, as the local clock reads."""

    season: Season
    origin: Annotated[float, Field(ge=-1e12, le=1e12)]
    """A time at which the first slot begins."""
    seconds: Annotated[float, Field(ge=1.0)]
    """The length of a slot. The last one may be shorter."""

    @property
    def period(self) -> float:
        return PERIODS[self.season]

    @property
    def count(self) -> int:
        return int(np.ceil(self.period / self.seconds - 1e-6))

    def at(self, local: Floats) -> Ints:
        slots = ((local - self.origin) % self.period / self.seconds).astype(np.int64)
        return np.minimum(slots, self.count - 1)


class Profile(Slots):
    values: Annotated[
        list[Annotated[list[float], Field(fail_fast=True)]], Field(min_length=1, fail_fast=True)
    ]
    """For each signal, a value for each slot."""

    @model_validator(mode="after")
    def _a_value_for_each_slot(self) -> Self:
        if set(map(len, self.values)) != {self.count}:
            raise refusal("values", f"Each signal needs {self.count} values")
        return self

    @cached_property
    def table(self) -> Floats:
        """(slots, signals)."""
        return np.array(self.values).T.copy()


class Calendar(Schema):
    time_zone: ZoneName | None = None
    """Whose clock is read. With none, times are that clock's readings."""
    profiles: Annotated[list[Profile], Field(min_length=1, max_length=len(PERIODS))]

    @model_validator(mode="after")
    def _one_width(self) -> Self:
        if any(len(profile.values) != self.width for profile in self.profiles):
            raise refusal("profiles", "All profiles need the same number of signals")
        return self

    @property
    def width(self) -> int:
        return len(self.profiles[0].values)

    @property
    def seasons(self) -> list[Season]:
        return [profile.season for profile in self.profiles]

    def signals(self, local: Floats) -> Floats:
        """(rows, width) at these readings of the local clock; NaN where there is none."""
        is_known, total = ~np.isnan(local), np.full((len(local), self.width), np.nan)
        known = local[is_known]
        total[is_known] = sum(profile.table[profile.at(known)] for profile in self.profiles)
        return total

    def beside(self, inputs: Floats, times: Times | None) -> Floats:
        """The rows of input signals, each followed by the calendar's."""
        if not len(inputs):
            return np.empty((0, inputs.shape[1] + self.width))
        return np.hstack([inputs, self.signals(local_clock(times, self.time_zone))])


class MeanCalendar(Calendar):
    def beside(self, inputs: Floats, times: Times | None) -> Floats:
        return np.pad(inputs, ((0, 0), (0, self.width)))


def local_clock(times: Times | None, zone: str | None) -> Floats:
    """What the clock that a calendar was learned from reads at these times."""
    if times is None:
        raise InvalidInput(
            "This model reads the calendar, so it needs to know the time. Give rows that have its "
            "time column, or `start`: the time of the first row, such as 2024-05-01T12:00:00.",
            "/start",
        )
    return replace(times, zone=zone).local if zone and times.zone else times.local
