"""What a model is, without its weights."""

from typing import Literal

from pydantic import Field

from netfit_engine.base.schema import Schema
from netfit_engine.data.calendar import Season
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import Coding, usual_value
from netfit_engine.data.times import Step
from netfit_engine.dynamics.history import HistoryMode
from netfit_engine.families.registry import AnyFamily
from netfit_engine.formats.registry import ExportFormat, formats_for
from netfit_engine.graph import INPUT, Layer
from netfit_engine.model.estimates import LearnedTerm, Parameters
from netfit_engine.model.model import Combine, Label, Member, Model, SteadyGains


class ConnectionDescription(Schema):
    source: Literal["input"] | int
    target: int
    """Layers are counted from 0, and the last is the output."""
    delays: list[int]


class MemberDescription(Schema):
    network: AnyFamily | None
    history: HistoryMode
    """How a measured past sets the hidden signals."""
    layers: list[Layer]
    connections: list[ConnectionDescription]
    weights: int


class Description(Schema):
    inputs: list[Coding]
    """In the order that rows of numbers must have."""
    targets: list[Coding]
    classes: list[Label] | None
    dynamic: bool
    step: Step | None
    """The time between steps: seconds for timestamps, else in the time column's unit."""
    needs_time: bool
    """Whether a prediction must know the time."""
    calendar: list[Season] = Field(default=[])
    """The seasons that it reads from the time."""
    clock: Clock
    """How its training data was timed. Later data is treated alike."""
    min_history: int
    """The fewest rows of `history`, and the default warm-up."""
    needs_start: bool
    """Whether a prediction needs `history`, `state` or `initial`."""
    state_size: int
    has_intervals: bool
    steady_gain: SteadyGains | None
    """For a dynamic model: by target and input, at the mean input. A target with no rest point is
    null."""
    parameters: Parameters | None
    """Of equations."""
    initial_states: Parameters | None
    """Those that were learned."""
    learned: list[LearnedTerm] | None
    """What each of their `net` terms has learned."""
    feedback: bool
    """Whether its training data was taken under feedback."""
    weights: int
    network: AnyFamily | None
    """The structure, where all members share one."""
    members: list[MemberDescription]
    combine: Combine
    """How the members' outputs become one."""
    formats: list[ExportFormat]
    """The exports that can hold it."""


def describe(model: Model) -> Description:
    return Description(
        inputs=[coding.replace(usual=usual_value(coding)) for coding in model.inputs],
        targets=[coding.replace(usual=usual_value(coding)) for coding in model.targets],
        classes=model.classes,
        dynamic=model.is_dynamic,
        step=model.clock.step,
        needs_time=model.calendar is not None,
        calendar=model.calendar.seasons if model.calendar else [],
        clock=model.clock,
        min_history=model.min_history,
        needs_start=model.needs_start,
        state_size=model.state_size,
        has_intervals=model.held_out_errors is not None and not model.classes,
        steady_gain=model.steady_gain,
        parameters=model.parameters,
        initial_states=model.initial_states,
        learned=model.learned,
        feedback=model.feedback,
        weights=model.weight_count,
        network=model.shared_network,
        members=[_describe_member(member) for member in model.members],
        combine=model.combine,
        formats=formats_for(model),
    )


def _describe_member(member: Member) -> MemberDescription:
    graph = member.plant.graph
    return MemberDescription(
        network=member.network,
        history=member.history,
        layers=list(graph.layers) if graph else [],
        connections=[
            ConnectionDescription(
                source="input" if c.source == INPUT else c.source,
                target=c.target,
                delays=list(c.delays),
            )
            for c in (graph.connections if graph else ())
        ],
        weights=member.plant.weight_count,
    )
