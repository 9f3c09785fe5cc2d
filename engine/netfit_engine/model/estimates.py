"""What a fit has found out, with standard errors."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from netfit_engine.base.fields import where_it_applies
from netfit_engine.base.schema import Schema

_Numbers = Annotated[list[float], Field(fail_fast=True)]


class Estimate(Schema):
    value: float
    stderr: NonNegativeFloat | None
    """Null where the data does not tell it."""


class ParameterEstimate(Estimate):
    at_bound: Literal["min", "max"] | None = where_it_applies()
    confounded_with: Annotated[list[str], Field(fail_fast=True)] | None = where_it_applies()
    """Those that the data cannot tell it apart from."""
    by_sequence: Annotated[list[Estimate], Field(fail_fast=True)] | None = where_it_applies()
    """Where each recording has its own, in the data's order. `value` is then their mean."""


Parameters = dict[str, ParameterEstimate]


class Curve(Schema):
    """A `net` term along one argument, over its range in training."""

    argument: str
    at: _Numbers
    value: _Numbers
    stderr: _Numbers | None
    others: dict[str, float]
    """The other arguments, at their medians."""


class LearnedTerm(Schema):
    term: str
    pointer: str
    """Of its expression, within `network`."""
    curves: Annotated[list[Curve], Field(fail_fast=True)]
