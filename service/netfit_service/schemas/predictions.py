"""What predict, jacobian and evaluate take and give."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, model_validator

from netfit_engine.fields import Count, NumbersOnly, refusal
from netfit_engine.model import query
from netfit_engine.model.metrics import Metrics
from netfit_engine.schema import Schema
from netfit_engine.spec import ColumnRoles
from netfit_service.schemas.common import FileQuery, Reference, RowCount, bulk

ReplyFormat = Literal["json", "csv", "binary"]
Initial = Literal["steady", "zero"]

_Cell = float | str | None
_Rows = Annotated[Any, bulk(list[list[_Cell] | dict[str, _Cell]])]
_Matrix = list[list[float]]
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


class JacobianRequest(Schema):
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


class PredictRequest(JacobianRequest):
    dataset: Reference | None = None
    """In place of `inputs`: a stored table. The reply has a row for each of its rows."""
    sequence_column: str | None = None
    """With `dataset`: a new sequence starts wherever this column changes."""
    time_column: str | None = None
    """With `dataset`: rows are taken in this column's order, and gaps split the sequence."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        for field in ("inputs", "steps") if self.dataset else ("sequence_column", "time_column"):
            if getattr(self, field) is not None:
                fit = "does not go" if self.dataset else "only goes"
                raise refusal(field, f"`{field}` {fit} with `dataset`. Remove it.")
        return self


class PredictQuery(FileQuery):
    """All but `format` are for a file sent as the body."""

    format: ReplyFormat | None = None
    """By default JSON, or CSV under `Accept: text/csv`. `binary` is little-endian float64, one
    column after another."""
    warmup: int | None = Field(default=None, ge=0)
    """This many first rows of each sequence are history; by default, the model's minimum."""
    initial: Initial | None = None
    interval: _Share | None = None
    steps: int | None = Field(default=None, ge=0)
    """With only a `history` part, for a model that has no input."""
    sequence_column: str | None = None
    time_column: str | None = None


class Signal(Schema):
    member: int
    layer: str
    """`input`, `hidden 1`, `hidden 2`, …, `output`."""
    values: _Matrix


class Prediction(Schema):
    """For a table, warm-up rows and rows with a missing input hold nulls."""

    model: str
    outputs: list[list[float | None]]
    """In the targets' units or, from a classifier, probabilities in the order of `classes`."""
    classes: list[str | float] | None = None
    labels: list[str | float | None] | None = None
    lower: list[list[float | None]] | None = None
    upper: list[list[float | None]] | None = None
    state: State | None = None
    """After the last row."""
    state_before: State | None = None
    """After the history and before the first row."""
    signals: list[Signal] | None = None
    notices: list[str] | None = None
    """What to know of this prediction, such as inputs outside the training range."""


class OperatingPoint(Schema):
    state: _Matrix
    input: _Matrix
    next_state: _Matrix
    output: _Matrix


class Jacobian(Prediction):
    """A prediction with one matrix for each row, in the columns' own units."""

    input_names: list[str]
    output_names: list[str]
    jacobian: list[_Matrix] | None = None
    """Of a static model: ∂output/∂input."""
    state_names: list[str] | None = None
    A: list[_Matrix] | None = None
    """Of a dynamic model: ∂next state/∂state."""
    B: list[_Matrix] | None = None
    """∂next state/∂input."""
    C: list[_Matrix] | None = None
    """∂output/∂state."""
    D: list[_Matrix] | None = None
    """∂output/∂input."""
    operating_point: OperatingPoint | None = None


class EvaluateRequest(ColumnRoles):
    dataset: Reference
    warmup: RowCount | None = None
    """This many first rows of each sequence are history, and are not scored."""
    horizon: Count | None = None
    """Also report the error at each lead up to this many steps."""


class EvaluateQuery(FileQuery, ColumnRoles):
    """For a file sent as the body."""

    warmup: int | None = Field(default=None, ge=0)
    horizon: int | None = Field(default=None, ge=1)


class Evaluation(Metrics):
    model: str
