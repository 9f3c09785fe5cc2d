"""Equations as a request gives them."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from netfit_engine.base.fields import NumbersOnly, Sizes, refusal
from netfit_engine.base.schema import Schema

MOST_STATES = 32
MOST_NAMES = 200

_Number = Annotated[float, NumbersOnly]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


Expression = Annotated[
    str,
    BeforeValidator(lambda x: str(x) if _is_number(x) else x, json_schema_input_type=str | float),
]


class Bounded(Schema):
    start: _Number | None = None
    """A first guess."""
    min: _Number | None = None
    max: _Number | None = None

    @model_validator(mode="after")
    def _starts_within_bounds(self) -> Self:
        low, high = self.bounds
        if low >= high:
            raise refusal("min", "`min` must be less than `max`. A fixed value goes in `constants`")
        if self.start is not None and not low <= self.start <= high:
            raise refusal("start", "`start` must lie between `min` and `max`")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        low = -float("inf") if self.min is None else self.min
        return low, float("inf") if self.max is None else self.max


class Parameter(Bounded):
    start: _Number
    """A first guess, best within a factor of ten."""
    per_sequence: StrictBool = False
    """Each recording has a value of its own."""


def _bare_start(value: Any) -> Any:
    return {"start": value} if _is_number(value) else value


class StateEquation(Bounded):
    """`start` is a first guess of the value that each sequence begins with, which is learned."""

    rate: Expression | None = None
    """Its derivative, in the time column's unit, in seconds for timestamps, or else per row."""
    next: Expression | None = None
    """In place of `rate`: its value at the next step."""
    initial: Expression | None = None
    """In place of `start`: its exact value at each sequence's first row."""

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if (self.rate is None) == (self.next is None):
            raise ValueError("Give a state either its `rate` or its `next` value")
        if self.initial is not None and self.start is not None:
            raise refusal("start", "`initial` gives the first value exactly. Remove one of the two")
        return self


class EquationSpec(Schema):
    parameters: dict[
        str,
        Annotated[
            Parameter, BeforeValidator(_bare_start, json_schema_input_type=Parameter | float)
        ],
    ] = Field(default={}, max_length=MOST_NAMES)
    """What is fitted. A bare number is a `start`."""
    constants: dict[str, _Number] = Field(default={}, max_length=MOST_NAMES)
    define: dict[str, Expression] = Field(default={}, max_length=MOST_NAMES)
    """Names for parts that other expressions use."""
    states: dict[str, StateEquation] = Field(default={}, max_length=MOST_STATES)
    """With none, it is a curve fit."""
    outputs: dict[str, Expression] = Field(min_length=1, max_length=MOST_NAMES)
    """For each target column. The other columns that any expression names are the inputs."""
    hidden: Sizes = Field(default=[8])
    """The size of each hidden layer in every `net` term."""
