"""What a model may be asked."""

from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, StrictBool

from netfit_engine.base.fields import NumbersOnly
from netfit_engine.base.schema import Schema
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.formats.registry import ExportFormat
from netfit_engine.model import query


def _any_list(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | dict):
        raise ValueError("Input should be a list")
    return value


def bulk(shape: Any) -> PlainValidator:
    """A list documented as `shape`. Whatever turns it into an array checks its cells."""
    return PlainValidator(_any_list, json_schema_input_type=shape)


Initial = Literal["steady", "zero"]
RowCount = Annotated[int, Field(ge=0, le=10**12), NumbersOnly]

_Cell = float | str | None
_Rows = Annotated[Any, bulk(list[list[_Cell] | dict[str, _Cell]])]
_Share = Annotated[float, Field(gt=0.0, lt=1.0)]


class History(Schema):
    """The measured past, oldest first."""

    inputs: _Rows | None = None
    outputs: _Rows | None = None
    """Null where an output was not measured."""


class State(Schema):
    """All that a dynamic model remembers. Send it back as it came."""

    model: str
    values: Annotated[Any, bulk(list[float])]


class RowsRequest(Schema):
    inputs: _Rows | None = None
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

    def to_query(self) -> query.Query:
        history, state = self.history, self.state
        return query.Query(
            inputs=self.inputs,
            steps=self.steps,
            history=query.History(history.inputs, history.outputs) if history else None,
            warmup=self.warmup,
            state=query.State(state.model, state.values) if state else None,
            initial=self.initial,
            signals=self.signals,
            interval=self.interval,
        )


class PredictOptions(Schema):
    """For a prediction on a table."""

    warmup: int | None = Field(default=None, ge=0)
    """This many first rows of each sequence are history; by default, the model's minimum."""
    initial: Initial | None = None
    interval: _Share | None = None
    steps: int | None = Field(default=None, ge=0)
    """With only a `history`, for a model that has no input."""
    sequence_column: str | None = None
    time_column: str | None = None


class EvaluateOptions(ColumnRoles):
    warmup: int | None = Field(default=None, ge=0)
    horizon: int | None = Field(default=None, ge=1)


class ExportOptions(Schema):
    format: ExportFormat = "json"
