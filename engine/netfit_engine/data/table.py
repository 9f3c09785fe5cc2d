"""A table of measurements: typed columns whose values load on first use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from netfit_engine.base.arrays import Floats
from netfit_engine.base.schema import Schema

ColumnType = Literal["number", "text", "time"]


class StrayValue(Schema):
    """A word in a column that otherwise holds numbers."""

    row: int
    """Counted from 1, without the header."""
    value: str


class ColumnSummary(Schema):
    """What is known of a column without reading its values."""

    name: str
    type: ColumnType
    missing: int
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    unit: str | None = None
    """As the file gives it. Times with no date, which count from midnight or a start, have `s`."""
    time_zone: str | None = None
    """The IANA name or offset, such as `+01:00`, that timestamps carried; the least offset where
    they had several. Their values are then true UTC, and otherwise the clock's own reading."""
    distinct: int | None = None
    """The number of different values in a text column."""
    is_index: bool = False
    """The column only numbers or names the rows, so it is no input by default."""
    suspect_value: float | None = None
    """A repeated round value that stands out from the rest, and may mark missing readings."""
    stray: StrayValue | None = None
    """The first word in this numeric column."""


@dataclass(frozen=True)
class Column:
    """Values are float64 with NaN where missing: numbers, seconds since 1970, or label indices."""

    summary: ColumnSummary
    load_values: Callable[[], Floats]
    load_labels: Callable[[], Sequence[str]] = tuple

    @cached_property
    def values(self) -> Floats:
        return self.load_values()

    @cached_property
    def labels(self) -> Sequence[str]:
        return self.load_labels()


@dataclass(frozen=True)
class Table:
    rows: int
    columns: dict[str, Column]
    """By name, in the file's order."""
