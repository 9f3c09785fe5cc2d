"""The kinds of field that requests are made of, and the rule for options with several names."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    PlainValidator,
    StrictBool,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from netfit_engine.base.schema import Schema


def _error(message: str) -> PydanticCustomError:
    return PydanticCustomError("invalid", "{message}", {"message": message})


def refusal(field: str, message: str) -> ValidationError:
    """An error for a model's validator to raise, which points at one of the model's fields."""
    return ValidationError.from_exception_data(
        "request", [{"type": _error(message), "loc": (field,), "input": None}]
    )


def where_it_applies() -> Any:
    """A field that is left out of a reply where it is None."""
    return Field(default=None, exclude_if=lambda value: value is None)


def _numbers_only(value: object) -> object:
    if isinstance(value, bool | str):
        raise _error("Input should be a number, not text, true or false")
    return value


def _any_list(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | dict):
        raise ValueError("Input should be a list")
    return value


def bulk(shape: Any) -> PlainValidator:
    """A list documented as `shape`. Whatever turns it into an array checks its cells."""
    return PlainValidator(_any_list, json_schema_input_type=shape)


def _distinct(delays: list[int]) -> list[int]:
    if len(set(delays)) < len(delays):
        raise _error("A delay is listed twice. List each delay once.")
    return delays


NumbersOnly = BeforeValidator(_numbers_only)
"""Pydantic would read true as 1, and its strict mode would refuse 10.0 as a count."""

Count = Annotated[int, Field(ge=1, le=10**9), NumbersOnly]
Positive = Annotated[float, Field(gt=0.0), NumbersOnly]
NonNegative = Annotated[float, Field(ge=0.0), NumbersOnly]
Sizes = Annotated[list[Count], Field(max_length=100)]
Names = Annotated[list[str], Field(fail_fast=True)]
"""A list of any length stops at its first fault, since each takes much memory to report."""
Delays = Annotated[list[Count], Field(fail_fast=True), AfterValidator(_distinct)]
InputDelays = Annotated[
    list[Annotated[int, Field(ge=0, le=10**9), NumbersOnly]],
    Field(fail_fast=True),
    AfterValidator(_distinct),
]

ReadsCalendar = Annotated[
    StrictBool | None,
    Field(
        exclude_if=lambda value: value is None,
        description="Whether the model reads the time of day, week and year. By default it does "
        "if the request names a `time_column`, and that clearly helps.",
    ),
]

also = AliasChoices
"""A field's own name, then the other names that it is accepted under."""


class Options(Schema):
    """Options that may have other names. Giving one under two of its names is refused."""

    @classmethod
    def names(cls) -> dict[str, str]:
        """For every accepted name, the field that it sets."""
        names = {}
        for field, info in cls.model_fields.items():
            alias = info.validation_alias
            for name in alias.choices if isinstance(alias, AliasChoices) else [field]:
                names[str(name)] = field
        return names

    @model_validator(mode="before")
    @classmethod
    def _one_name_for_each_option(cls, data: Any) -> Any:
        given: dict[str, str] = {}
        for name, field in cls.names().items() if isinstance(data, dict) else ():
            if name in data and given.setdefault(field, name) != name:
                raise refusal(
                    name,
                    f"`{given[field]}` and `{name}` set the same option. Give only one of them.",
                )
        return data
