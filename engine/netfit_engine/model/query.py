"""What a prediction is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from netfit_engine.base.arrays import Floats
from netfit_engine.base.limits import Limits
from netfit_engine.data.table import Table
from netfit_engine.model.model import Label

Rows = list[Any] | Floats | Table
"""Values in the user's units, in one of three forms:

- parsed JSON, not yet checked: rows in the model's column order, or records by column name;
- a (rows, columns) array;
- a table, whose columns are found by name.
"""

NUMBERS_PER_STEP = 5
"""Wide rows count towards `max_predict_steps` as one step for this many numbers."""


def check_numbers(numbers: int, subject: str, limits: Limits) -> None:
    steps = -(-numbers // NUMBERS_PER_STEP)
    found = f"{subject} {numbers:,} numbers, which count as {steps:,} rows"
    limits.check("max_predict_steps", steps, found=found, mend="Ask for fewer rows")


@dataclass(slots=True)
class History:
    """The measured past, oldest first. An output that was not measured is null or NaN."""

    inputs: Rows | None = None
    outputs: Rows | None = None


@dataclass(slots=True)
class State:
    """All that a dynamic model remembers, as scaled signals."""

    model: str
    values: Sequence[float] | Floats


@dataclass(slots=True)
class Query:
    inputs: Rows | None = None
    steps: int | None = None
    """In place of `inputs`, for a model that has none."""
    history: History | None = None
    warmup: int | None = None
    """In place of `history`: this many first records of `inputs`, which hold the targets too."""
    state: State | None = None
    initial: Literal["steady", "zero"] | None = None
    signals: bool = False
    interval: float | None = None
    category_indices: bool = False
    """Arrays give each text category as its place among the column's categories, from 0."""


@dataclass(slots=True)
class Signal:
    """The scaled input of one member, or the activations of one of its layers."""

    member: int
    layer: str
    """`input`, `hidden 1`, `hidden 2`, …, `output`."""
    values: Floats


@dataclass(slots=True)
class Prediction:
    model: str
    outputs: Floats
    """(rows, targets) in the targets' units, or (rows, classes) of probabilities."""
    classes: list[Label] | None = None
    labels: Sequence[Label | None] | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    state: State | None = None
    state_before: State | None = None
    signals: list[Signal] | None = None
    notices: list[str] | None = None

    def reply(self) -> dict[str, object]:
        """The fields that apply, for orjson with `OPT_SERIALIZE_NUMPY`."""
        return {
            name: value for name in self.__slots__ if (value := getattr(self, name)) is not None
        }
