"""What a model keeps of how its data was timed, so that later data is treated alike."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, StrictBool

from netfit_engine.base.arrays import Floats
from netfit_engine.base.fields import Count, NumbersOnly, Positive
from netfit_engine.base.schema import Schema
from netfit_engine.data.times import CalendarStep, Step, step_text
from netfit_engine.data.zones import zone_named


def _known_zone(name: str) -> str:
    zone_named(name)
    return name


StepField = Positive | CalendarStep
ZoneName = Annotated[str, Field(max_length=100), AfterValidator(_known_zone)]
Hold = Annotated[int, Field(ge=0, le=10**9), NumbersOnly]


class Clock(Schema):
    time_column: str | None = None
    sequence_column: str | None = None
    dates: StrictBool = False
    """The times were timestamps, and a numeric `step` is in seconds."""
    unit: str | None = None
    """Of times that are numbers."""
    step: StepField | None = None
    time_zone: ZoneName | None = None
    max_hold: Hold | None = None
    """As the job set it."""
    holds: list[Hold] | None = None
    """Without `max_hold`: the most steps for which each input kept a reading in training."""
    longest_gap: Hold | None = None
    """Likewise, the most steps with no row at all that did not split a sequence."""
    season: Count | None = None
    """The steps after which the targets repeat best, if they have a season."""
    continuous: StrictBool = False
    """Rows keep their own times, and are not put on even steps. The members then read one more,
    last signal: by how many steps a row comes later than one step after the row before."""

    def text_of(self, step: Step) -> str:
        return step_text(step, are_dates=self.dates, unit=self.unit)


def evenly(inputs: Floats, clock: Clock) -> Floats:
    """The rows of input signals as if each came on the beat."""
    return np.pad(inputs[:, :-1], ((0, 0), (0, 1))) if clock.continuous else inputs
