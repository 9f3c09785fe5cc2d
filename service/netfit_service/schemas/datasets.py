"""A dataset as it is uploaded and as it is shown."""

from typing import Literal, Self

from pydantic import Field

from netfit_engine.base.schema import Schema
from netfit_engine.data.table import ColumnSummary
from netfit_reading import Understood
from netfit_service.schemas.common import FileQuery, Paging, Reference
from netfit_store import records


class UploadQuery(FileQuery):
    name: str | None = Field(default=None, max_length=255)
    """A label for lists; by default, the name of a multipart upload's file."""


class Dataset(records.DatasetEntry):
    columns: list[ColumnSummary]
    understood: Understood

    @classmethod
    def of(cls, dataset: records.Dataset) -> Self:
        fields = dict(dataset)
        return cls(understood=fields.pop("details"), **fields)


class DatasetList(records.Page[records.DatasetEntry]):
    pass


class DatasetFilter(Paging):
    model: Reference | None = None
    """Only those that have this model's inputs and targets. A page may then be short or empty."""


class ValuesQuery(Schema):
    columns: list[str] = Field(default=[])
    """Repeat it for each column; by default, all of them."""
    start: int = Field(default=0, ge=0)
    """The first row, counted from 0."""
    stop: int | None = Field(default=None, ge=0)
    """The row after the last; by default, the end."""
    points: int | None = Field(default=None, ge=2, le=1_000_000)
    """For plots: at most this many values a column, the least and the greatest of each stretch."""
    format: Literal["json", "binary"] = "json"
    """`binary` is little-endian float64, one column after another, with NaN where missing."""


class DatasetValues(Schema):
    start: int
    stop: int
    rows: list[int] | None
    """Where `points` reduced the values, the row at which to draw each."""
    columns: dict[str, list[float | None]]
    """Numbers, seconds since 1970, or positions in `labels`; null where missing."""
    labels: dict[str, list[str]]
    """The labels of each text column."""
