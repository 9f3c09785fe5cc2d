"""The schema of the weight JSON, which docs/reference/weight-json.md describes."""

from typing import Annotated, Literal, TypeVar

from pydantic import (
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
)

from netfit_engine.activations.registry import ActivationName
from netfit_engine.base.schema import Schema
from netfit_engine.data.calendar import Calendar
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import CategoryCoding, NumberCoding
from netfit_engine.dynamics.history import HistoryMode
from netfit_engine.equations.dynamics import MOST_ATTEMPTS
from netfit_engine.families.registry import AnyFamily
from netfit_engine.model.domain import MOST_ELLIPSOIDS, MOST_HOLES
from netfit_engine.model.estimates import LearnedTerm, Parameters
from netfit_engine.model.model import Combine, SteadyGains

MOST_LAYERS = 128
MOST_MEMBERS = 1_000
VERSION_2_FIELDS = frozenset(
    {"clock", "domain", "observer", "error_scales", "steady_gain", "feedback", "calendar"}
    | {"fitted", "parameters", "initial_states", "learned"}
)
"""Of the document or of a member. Each is None by default and is then not written, so that a
model which has none of them is a version 1 file."""

_Item = TypeVar("_Item")
Items = Annotated[list[_Item], Field(fail_fast=True)]
"""A long list of bad items gives one error, not one for each."""


def _kind_of_column(column: object) -> str:
    has_categories = isinstance(column, dict) and "categories" in column
    return "CategoryCoding" if has_categories else "NumberCoding"


_Coding = Annotated[
    Annotated[NumberCoding, Tag("NumberCoding")] | Annotated[CategoryCoding, Tag("CategoryCoding")],
    Discriminator(_kind_of_column),
]


class LayerDocument(Schema):
    size: PositiveInt
    activation: ActivationName
    bias: Items[float] | None


class ConnectionDocument(Schema):
    source: Literal["input"] | NonNegativeInt
    target: NonNegativeInt
    """Layers are counted from 0."""
    delays: Annotated[Items[NonNegativeInt], Field(min_length=1)]
    matrices: Items[Items[Items[float]]]
    """One for each delay, with a row for each source signal and a column for each target unit."""


class ObserverDocument(Schema):
    """Corrects a member from measurements."""

    gains: Items[Items[Items[float]]]
    """For each target and each gap between measurements, one for each entry of the state."""
    fast_decay: Annotated[float, Field(ge=0.0, le=1.0)]
    slow_decay: Annotated[float, Field(ge=0.0, le=1.0)]
    slow_limits: Items[NonNegativeFloat]
    start_rows: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """The rows of a history that it does not correct, if not the usual number."""


class NetDocument(Schema):
    scaling: Items[float]
    """Each argument's centre, then each one's spread, then the gain."""
    weights: Items[float]
    """Layer by layer and unit by unit: its weights and then, in a hidden layer, its bias."""


class FittedDocument(Schema):
    """The numbers of a member's equations."""

    parameters: dict[str, float]
    starts: dict[str, float]
    """The typical first value of each state, and of each parameter that is `per_sequence`."""
    sizes: dict[str, PositiveFloat]
    """Their typical sizes, which scale the state and the error that a step is allowed."""
    nets: Items[NetDocument]
    stiff: bool
    attempts: Annotated[int, Field(ge=1, le=MOST_ATTEMPTS)]
    """The most steps that were tried between two rows in training."""


class MemberDocument(Schema):
    network: AnyFamily | None = None
    """The request that builds these layers and connections, where there is one."""
    history: HistoryMode
    """How a measured past sets the hidden signals."""
    state_penalty: NonNegativeFloat = 0.0
    fit_window: Annotated[int, Field(ge=0, le=10**9)] = 0
    layers: Annotated[Items[LayerDocument], Field(max_length=MOST_LAYERS)] = Field(default=[])
    connections: Items[ConnectionDocument] = Field(default=[])
    fitted: FittedDocument | None = None
    """In place of layers and connections, for a `network` of equations."""
    observer: ObserverDocument | None = None


class EllipsoidDocument(Schema):
    centre: Items[float]
    axes: Annotated[Items[Items[float]], Field(min_length=1)]
    radii: Items[PositiveFloat]


class HoleDocument(Schema):
    columns: Annotated[Items[NonNegativeInt], Field(min_length=1)]
    centre: Items[float]
    radius: PositiveFloat


class DomainDocument(Schema):
    """Where the training data lay."""

    outputs: Items[NonNegativeInt]
    low: Items[float]
    high: Items[float]
    scale: Items[PositiveFloat]
    ellipsoids: Annotated[Items[EllipsoidDocument], Field(min_length=1, max_length=MOST_ELLIPSOIDS)]
    holes: Items[HoleDocument] = Field(default=[], max_length=MOST_HOLES)


class WeightDocument(Schema):
    """A whole model: its columns, scaling, structure and weights."""

    format: Literal["netfit-weights"]
    version: Literal[1, 2]
    inputs: Items[_Coding]
    targets: Annotated[Items[_Coding], Field(min_length=1)]
    min_history: Annotated[int, Field(ge=0, le=10**9)] = 0
    combine: Combine = "mean"
    members: Annotated[Items[MemberDocument], Field(min_length=1, max_length=MOST_MEMBERS)]
    held_out_errors: Items[Items[NonNegativeFloat]] | None = None
    """Rows of absolute scaled errors, ascending for each target. They give prediction intervals."""
    domain: DomainDocument | None = None
    clock: Clock | None = None
    error_scales: Annotated[Items[Items[PositiveFloat]], Field(min_length=1)] | None = None
    """Rows of a lead and each target's usual error at it."""
    steady_gain: SteadyGains | None = None
    feedback: bool | None = None
    calendar: Calendar | None = None
    """Its signals follow those of `inputs`."""
    parameters: Parameters | None = None
    """What the fit of equations found, like the next two. No prediction reads them."""
    initial_states: Parameters | None = None
    learned: Items[LearnedTerm] | None = None
