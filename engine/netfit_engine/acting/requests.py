"""What optimize, control and linearize are asked, by the columns' names and in their units."""

from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, Field, StrictBool, model_validator

from netfit_engine.base.fields import NonNegative, NumbersOnly, Positive, refusal
from netfit_engine.base.schema import Schema
from netfit_engine.model.query import History, State

MOST_STEPS = 1_000
MOST_FREQUENCIES = 10_000


def _ascending(ends: list[float | None]) -> list[float | None]:
    low, high = ends
    if low is not None and high is not None and low > high:
        raise ValueError("The lower end is above the upper one. Give [low, high]")
    return ends


_Item = TypeVar("_Item")
Number = Annotated[float, NumbersOnly]
Value = float | str
Range = Annotated[
    list[Number | None], Field(min_length=2, max_length=2), AfterValidator(_ascending)
]
Course = Annotated[list[_Item], Field(min_length=1, max_length=MOST_STEPS, fail_fast=True)]
Share = Annotated[float, Field(gt=0.0, lt=1.0), NumbersOnly]
Time = Annotated[str, Field(max_length=100)] | Number


class OptimizeRequest(Schema):
    """One of `maximize`, `minimize` and `setpoints`."""

    maximize: str | None = None
    """A target or, for a classifier, a probability such as `kind=a`."""
    minimize: str | None = None
    setpoints: Annotated[dict[str, Number], Field(min_length=1)] | None = None
    """Values to bring the targets as near to as can be."""
    fixed: dict[str, Value] = Field(default_factory=dict)
    """Inputs that are not to be chosen."""
    bounds: dict[str, Annotated[list[Value | None], Field(fail_fast=True)]] = Field(
        default_factory=dict
    )
    """[low, high] for an input, where null is the end of its training range; or the categories to
    choose from."""
    limits: dict[str, Range] = Field(default_factory=dict)
    """[low, high] for a target, where null is open."""
    within_data: StrictBool = True
    """Stay where the training data supports the model."""
    interval: Share | None = None
    """The share that `lower` and `upper` hold. By default 0.9, if the model has intervals."""
    start: Time | None = None
    """For a model that reads the calendar: the time to take it at."""

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if [self.maximize, self.minimize, self.setpoints].count(None) != 2:
            raise refusal("maximize", "Give one of `maximize`, `minimize` and `setpoints`.")
        return self


class ControlRequest(Schema):
    setpoints: Annotated[dict[str, Number | Course[Number]], Field(min_length=1)]
    """For a target, a number or one for each step."""
    history: History | None = None
    """The measured past or, with `state`, what was measured since that state."""
    state: State | None = None
    """The last plan's `state_before`."""
    horizon: Annotated[int, Field(ge=1, le=MOST_STEPS), NumbersOnly] | None = None
    """The steps to plan. By default, as many as a list here has, or as the model takes to
    respond."""
    fixed: dict[str, Value | Course[Value]] = Field(default_factory=dict)
    """For an input that cannot be set, a value or one for each step."""
    bounds: dict[str, Range] = Field(default_factory=dict)
    """Hard [low, high] for an input, where null is the end of its training range."""
    max_change: dict[str, NonNegative] = Field(default_factory=dict)
    """The most that an input may move in a step."""
    limits: dict[str, Range] = Field(default_factory=dict)
    """Soft [low, high] for a target, where null is open."""
    weights: dict[str, NonNegative] = Field(default_factory=dict)
    """Of a target's squared error, in units of its spread. By default 1."""
    move_penalty: dict[str, NonNegative] = Field(default_factory=dict)
    """Of an input's squared move, in units of its spread. By default it suits the model."""
    interval: Share | None = None
    """Add `lower` and `upper`, which hold this share of measurements between them."""
    start: Time | None = None
    """The time of the first step, where `history` and `state` do not tell it."""


class LinearizeRequest(Schema):
    at: dict[str, Value] = Field(default_factory=dict)
    """The inputs that are held. One that is left out has its `usual` value."""
    frequencies: (
        Annotated[list[Positive], Field(min_length=1, max_length=MOST_FREQUENCIES, fail_fast=True)]
        | None
    ) = None
    """In cycles per unit of `step`. By default, from below the slowest pole up to Nyquist's."""
    start: Time | None = None
    """For a model that reads the calendar: the time to take it at."""
