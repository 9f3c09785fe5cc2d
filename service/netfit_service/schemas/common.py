"""Fields and parameters that several routes share."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from netfit_engine.base.schema import Schema
from netfit_reading import ReadOptions

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Reference = Annotated[str, Field(min_length=1, max_length=200)]
Ref = Annotated[
    str,
    Path(
        description="A model's id, `name:3`, `name@alias`, or `name`: its `production` alias "
        "where one is set, otherwise its latest version.",
        examples=["line"],
    ),
]


class Paging(Schema):
    cursor: str | None = None
    """The `next` of the page before."""
    limit: int = Field(default=50, ge=1, le=1000)


PagingQuery = Annotated[Paging, Query()]


class FileQuery(ReadOptions):
    """Reading options, with whatever else a route takes in its query."""

    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))
