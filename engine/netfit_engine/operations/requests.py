"""What a model may be asked."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from netfit_engine.base.fields import NumbersOnly
from netfit_engine.base.schema import Schema
from netfit_engine.data.clock import Hold
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.formats.registry import ExportFormat
from netfit_engine.model.query import History, Initial, Query, Rows, State

RowCount = Annotated[int, Field(ge=0, le=10**12), NumbersOnly]

_Share = Annotated[float, Field(gt=0.0, lt=1.0)]
_Value = str | Annotated[float, NumbersOnly]


class RowsRequest(Schema):
    inputs: Rows | None = None
    """Rows in the model's column order, or records by column name."""
    steps: RowCount | None = None
    """In place of `inputs`, for a model that has none."""
    history: History | None = None
    """With `state`, what was measured since that state."""
    warmup: RowCount | None = None
    """In place of `history`: this many first records or rows, which hold the targets too."""
    state: State | None = None
    initial: Initial | None = None
    """With no history or state: start at rest under the first input, or from zero."""
    signals: StrictBool = False
    """Add every layer's activations."""
    interval: Annotated[_Share, NumbersOnly] | None = None
    """Add `lower` and `upper`, which hold this share of measurements between them."""
    start: Annotated[str, Field(max_length=100)] | Annotated[float, NumbersOnly] | None = None
    """The time of the first row of `inputs`, in ISO 8601 or as the time column's number."""
    max_hold: Hold | None = None
    """In place of the model's: the most steps for which an input keeps its last reading."""

    def to_query(self) -> Query:
        return Query(**{name: getattr(self, name) for name in RowsRequest.model_fields})


class PredictOptions(Schema):
    """For a prediction on a table."""

    warmup: int | None = Field(default=None, ge=0)
    """This many first rows of each sequence are history; by default, the model's minimum."""
    initial: Initial | None = None
    interval: _Share | None = None
    steps: int | None = Field(default=None, ge=0)
    """With only a `history`, for a model that has no input."""
    start: Annotated[str, Field(max_length=100)] | float | None = None
    """The time of the first row, for a table that has no time column."""
    max_hold: int | None = Field(default=None, ge=0, le=10**9)
    sequence_column: str | None = None
    time_column: str | None = None


class MeasuredOptions(ColumnRoles):
    """For tables that hold the targets too."""

    warmup: int | None = Field(default=None, ge=0)
    max_hold: int | None = Field(default=None, ge=0, le=10**9)


class DiagnoseOptions(MeasuredOptions):
    target: str | None = None
    """By default, the first."""
    inputs: list[str] | None = None
    """The numeric inputs to give, and to check the residuals against. By default, the first 3."""
    interval: _Share | None = None
    screen: Literal["auto", "robust"] | None = None
    """Mark the readings that training leaves out under this `loss`."""


class ResponseRequest(Schema):
    input: str | None = None
    """By default, the first."""
    between: Annotated[list[_Value], Field(min_length=2, max_length=2)] | None = None
    """The input before and after the step, or the ends of the curve."""
    at: dict[str, _Value] = Field(default={})
    """Values for the other inputs, in place of their `usual` ones."""
    interval: Annotated[_Share, NumbersOnly] | None = None
    """For a static model."""


class EvaluateOptions(MeasuredOptions):
    horizon: int | None = Field(default=None, ge=1)
    importance: bool = False
    """Add each input's share in moving each target's prediction."""


class ExportOptions(Schema):
    format: ExportFormat = "json"
