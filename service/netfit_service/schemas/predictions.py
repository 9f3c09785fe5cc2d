"""What predict, jacobian and evaluate take and give."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from netfit_engine.base.fields import Count, refusal
from netfit_engine.base.schema import Schema
from netfit_engine.model.metrics import Metrics
from netfit_engine.model.query import Prediction
from netfit_engine.operations.requests import (
    DiagnoseOptions,
    EvaluateOptions,
    PredictOptions,
    RowCount,
    RowsRequest,
)
from netfit_service.schemas.common import FileQuery, Reference

ReplyFormat = Literal["json", "csv", "binary"]
_Matrix = list[list[float]]


class JacobianRequest(RowsRequest):
    pass


class PredictRequest(RowsRequest):
    dataset: Reference | None = None
    """In place of `inputs`: a stored table. The reply has a row for each of its rows."""
    sequence_column: str | None = None
    """With `dataset`: a new sequence starts wherever this column changes."""
    time_column: str | None = None
    """With `dataset`: each row's time. By default, the model's own or the one of timestamps."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        for field in ("inputs", "steps") if self.dataset else ("sequence_column", "time_column"):
            if getattr(self, field) is not None:
                fit = "does not go" if self.dataset else "only goes"
                raise refusal(field, f"`{field}` {fit} with `dataset`. Remove it.")
        return self


class PredictQuery(PredictOptions, FileQuery):
    """All but `format` are for a file sent as the body."""

    format: ReplyFormat | None = None
    """By default JSON, or CSV under `Accept: text/csv`. `binary` is little-endian float64, one
    column after another."""


class OperatingPoint(Schema):
    state: _Matrix
    input: _Matrix
    next_state: _Matrix
    output: _Matrix


@dataclass(kw_only=True)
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


class StoredTables(Schema):
    """One of `dataset` and `datasets`."""

    dataset: Reference | None = None
    datasets: Annotated[list[Reference], Field(min_length=1, max_length=10_000)] | None = None
    """Stored tables, each a separate sequence."""
    warmup: RowCount | None = None
    """This many first rows of each sequence are history, and are not scored."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.dataset is None) == (self.datasets is None):
            raise refusal("dataset", "Give either `dataset` or `datasets`.")
        return self


class EvaluateRequest(StoredTables, EvaluateOptions):
    horizon: Count | None = None
    """Also report the error at each lead up to this many steps."""
    importance: StrictBool = False
    """Add each input's share in moving each target's prediction."""


class DiagnoseRequest(StoredTables, DiagnoseOptions):
    pass


class DiagnoseQuery(FileQuery, DiagnoseOptions):
    """All but `format` are for a file sent as the body."""

    format: Literal["json", "binary"] = "json"
    """`binary` is little-endian float64 and then the JSON, whose length is in the header
    `Netfit-Json-Bytes`. Each series or list of marks there is `{"floats_from", "floats_to"}`."""


class EvaluateQuery(FileQuery, EvaluateOptions):
    """For a file sent as the body."""


class Evaluation(Metrics):
    model: str
