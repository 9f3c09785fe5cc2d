"""What a prediction is asked, and what it answers.

These are dataclasses, which are quick to make, but a schema may hold them as fields.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import with_config
from pydantic.json_schema import SkipJsonSchema

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.fields import bulk
from netfit_engine.base.limits import Limits
from netfit_engine.base.schema import Schema
from netfit_engine.data.encoding import take
from netfit_engine.data.table import Table
from netfit_engine.data.times import Times
from netfit_engine.model.model import Label

Initial = Literal["steady", "zero"]
_Cell = float | str | None
_Matrix = Annotated[Floats, bulk(list[list[float | None]])]

Rows = Annotated[list[Any] | Floats | Table, bulk(list[list[_Cell] | dict[str, _Cell]])]
"""Values in the user's units, in one of three forms:

- parsed JSON, not yet checked: rows in the model's column order, or records by column name;
- a (rows, columns) array;
- a table, whose columns are found by name.
"""

_NUMBERS_PER_STEP = 5
"""Wide rows count towards `max_predict_steps` as one step for this many numbers."""


def check_numbers(numbers: int, subject: str, limits: Limits) -> None:
    steps = -(-numbers // _NUMBERS_PER_STEP)
    if steps <= limits.max_predict_steps:
        return
    found = f"{subject} {numbers:,} numbers, which count as {steps:,} rows"
    limits.check("max_predict_steps", steps, found=found, mend="Ask for fewer rows")


@with_config(Schema.model_config)
@dataclass(slots=True)
class History:
    """The measured past, oldest first. An unmeasured output is null, or NaN in an array."""

    inputs: Rows | None = None
    outputs: Rows | None = None


@with_config(Schema.model_config)
@dataclass(slots=True)
class State:
    """All that a dynamic model remembers, as scaled signals. Pass it back unchanged."""

    model: str
    values: Annotated[Sequence[float] | Floats, bulk(list[float])]
    time: float | str | None = None
    """Of the last step, where it is known."""
    inputs: Annotated[Sequence[float] | Floats, bulk(list[float])] | None = None
    """The last readings, which are held where the next rows have none."""
    ages: Annotated[Sequence[int], bulk(list[int])] | None = None
    """The steps since each of those readings, unless all are 0."""
    start: (
        Annotated[Sequence[Sequence[float | None]] | Floats, bulk(list[list[float | None]])] | None
    ) = None
    """Each row so far, while they are so few that later ones will improve the start."""
    misses: Annotated[Sequence[float] | Floats, bulk(list[float])] | None = None
    """Only in a plan of control: by how much each member has lately missed each target."""


@dataclass(slots=True)
class Query:
    inputs: Rows | None = None
    steps: int | None = None
    """In place of `inputs`, for a model that has none."""
    history: History | None = None
    warmup: int | None = None
    """In place of `history`: this many first records of `inputs`, which hold the targets too."""
    state: State | None = None
    initial: Initial | None = None
    signals: bool = False
    interval: float | None = None
    start: float | str | None = None
    """The time of the first row of `inputs`."""
    max_hold: int | None = None
    category_indices: bool = False
    """Arrays give each text category as its place among the column's categories, from 0."""
    times: Times | None = None
    """For rows that cannot hold their times, such as arrays."""
    history_times: Times | None = None


@with_config(Schema.model_config)
@dataclass(slots=True)
class Signal:
    """The scaled input of one member, or the activations of one of its layers."""

    member: int
    layer: str
    """`input`, `hidden 1`, `hidden 2`, …, `output`."""
    values: Annotated[Floats, bulk(list[list[float]])]


@with_config(Schema.model_config)
@dataclass(slots=True)
class Prediction:
    """For a table, warm-up rows and rows with a missing input hold nulls."""

    model: str
    outputs: _Matrix
    """In the targets' units or, from a classifier, probabilities in the order of `classes`."""
    classes: list[Label] | None = None
    labels: Sequence[Label | None] | None = None
    lower: _Matrix | None = None
    upper: _Matrix | None = None
    state: State | None = None
    """After the last row."""
    state_before: State | None = None
    """After the history and before the first row."""
    signals: list[Signal] | None = None
    times: Annotated[Times, bulk(list[_Cell])] | None = None
    """Each row's time where it is known, as ISO 8601 or the time column's number."""
    unfamiliar: list[int] | None = None
    """The rows, counted from 0 among those sent, that are unlike the training data."""
    notices: list[str] | None = None
    """What to know of this prediction, such as inputs outside the training range."""
    novelty: SkipJsonSchema[Annotated[Floats, bulk(list[float])] | None] = None
    """`Domain.novelty` for each row of `outputs`, if the model has a domain. It is not sent."""
    error_sizes: SkipJsonSchema[_Matrix | None] = None
    """What an interval's width is a multiple of. It is not sent either."""

    def reply(self) -> dict[str, object]:
        """The fields that apply, for orjson with `OPT_SERIALIZE_NUMPY`."""
        reply = {
            name: value
            for name, value in zip(_SENT, _sent_values(self), strict=True)
            if value is not None
        }
        if self.times is not None:
            reply["times"] = self.times.cells()
        return reply

    def at_steps(self, steps: Ints) -> "Prediction":
        """With a row for each of these steps, which is empty for -1."""
        picked = replace(self, outputs=take(self.outputs, steps))
        for name in ("lower", "upper", "novelty"):
            if (values := getattr(self, name)) is not None:
                setattr(picked, name, take(values, steps))
        if self.labels is not None:
            labels = [*self.labels, None]
            picked.labels = [labels[step] for step in steps.tolist()]
        if self.signals is not None:
            picked.signals = [replace(s, values=take(s.values, steps)) for s in self.signals]
        return picked


_SENT = tuple(
    field.name for field in fields(Prediction) if field.name not in ("novelty", "error_sizes")
)
_sent_values = attrgetter(*_SENT)


def row_ranges(rows: Sequence[int], most: int | None = None) -> str:
    """Ascending numbers as `3-7, 12`, ending in `...` if there are more than `most` ranges."""
    numbers = np.asarray(rows)
    breaks = np.flatnonzero(np.diff(numbers) > 1)
    firsts, lasts = numbers[np.append(0, breaks + 1)], numbers[np.append(breaks, -1)]
    pairs = zip(firsts[:most].tolist(), lasts[:most].tolist(), strict=True)
    ranges = [str(first) if first == last else f"{first}-{last}" for first, last in pairs]
    return ", ".join(ranges if len(ranges) == len(firsts) else [*ranges, "..."])
