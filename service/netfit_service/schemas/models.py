"""A stored model and its aliases."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import Field

from netfit_engine.base.fields import NumbersOnly
from netfit_engine.base.schema import Schema
from netfit_engine.data.selection import LeftOut
from netfit_engine.formats.describe import Description
from netfit_engine.training.monitor import StopReason
from netfit_service.schemas.common import Name, Paging
from netfit_store import records

_Version = Annotated[int, Field(ge=1, le=10**12 - 1), NumbersOnly]


class Model(Description):
    id: str
    name: str | None
    version: int | None
    aliases: list[str]
    metrics: dict[str, Any] | None
    """From its training; an imported model has none."""
    stop_reason: StopReason | None
    notes: list[str]
    choice: str | None
    """What a search chose, and why."""
    left_out: list[LeftOut]
    """The bad readings that its training found."""
    origin: records.Origin
    bytes: int
    """What it takes of the storage quota."""
    created_at: datetime

    @classmethod
    def of(cls, record: records.ModelRecord, description: Description) -> Self:
        return cls(**dict(record) | dict(description))


class ModelList(records.Page[records.ModelRecord]):
    pass


class ModelFilter(Paging):
    name: Name | None = None
    """Only the versions of this name."""


class ImportQuery(Schema):
    name: Name | None = None
    """The model becomes the next version of this name."""


class AliasRequest(Schema):
    version: _Version
    expected: Annotated[int, Field(ge=0, le=10**12 - 1), NumbersOnly] | None = None
    """Move the alias only if it points at this version now or, with 0, if it is not set."""


class AliasCondition(Schema):
    expected: int | None = Field(default=None, ge=1, le=10**12 - 1)
    """Remove the alias only if it points at this version now."""


class AliasList(records.Page[records.Alias]):
    pass
