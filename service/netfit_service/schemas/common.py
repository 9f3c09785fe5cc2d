"""Fields and parameters that several routes share."""

from typing import Annotated, Any

from fastapi import Path, Query
from pydantic import Field, PlainValidator

from netfit_engine.fields import NumbersOnly
from netfit_engine.schema import Schema
from netfit_reading import ReadOptions

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Reference = Annotated[str, Field(min_length=1, max_length=200)]
RowCount = Annotated[int, Field(ge=0, le=10**12), NumbersOnly]
Ref = Annotated[
    str,
    Path(
        description="A model's id, `name:3`, `name@alias`, or `name`: its `production` alias "
        "where one is set, otherwise its latest version.",
        examples=["line"],
    ),
]


def _any_list(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | dict):
        raise ValueError("Input should be a list")
    return value


def bulk(shape: Any) -> PlainValidator:
    """A list documented as `shape`. Whatever turns it into an array checks its cells."""
    return PlainValidator(_any_list, json_schema_input_type=shape)


class Paging(Schema):
    cursor: str | None = None
    """The `next` of the page before."""
    limit: int = Field(default=50, ge=1, le=1000)


PagingQuery = Annotated[Paging, Query()]


class FileQuery(ReadOptions):
    """Reading options, with whatever else a route takes in its query."""

    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))
