"""A request that has been checked against its data, with nothing left to decide."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from netfit_engine.base.schema import Schema
from netfit_engine.data.clock import Clock
from netfit_engine.data.roles import DataOptions
from netfit_engine.data.samples import Task
from netfit_engine.data.selection import LeftOut
from netfit_engine.families.family import Family
from netfit_engine.families.registry import AnyFamily
from netfit_engine.planning.request import Auto, FitRequest, PresetName
from netfit_engine.training.options import FilledTraining, Training


class InitialModel(Schema):
    """The networks of the model that a job continues."""

    type: Literal["initial_model"] = "initial_model"
    shared: AnyFamily | None
    """The one that describes them all, if any does."""

    @property
    def is_linear(self) -> bool:
        return bool(self.shared and self.shared.is_linear)

    def describe(self) -> list[str]:
        return self.shared.describe() if self.shared else ["the initial model"]


Trainable = Annotated[AnyFamily | InitialModel, Field(discriminator="type")]


def family_of(network: Trainable | Auto) -> Family | None:
    """Where one describes all that is trained."""
    if isinstance(network, InitialModel):
        return network.shared
    return None if isinstance(network, Auto) else network


class SingleFit(Schema):
    kind: Literal["single"] = "single"
    network: Trainable
    training: FilledTraining


class GridSearch(Schema):
    kind: Literal["grid"] = "grid"
    network: Trainable
    training: FilledTraining
    values: dict[str, list[JsonValue]]
    """For each option, by a path such as `network.hidden`."""


class AutoSearch(Schema):
    kind: Literal["auto"] = "auto"
    training: Training
    """What holds for every candidate."""
    max_memory_bytes: int | None = None
    """For one trial. A candidate that would need more is not tried."""


Method = SingleFit | GridSearch | AutoSearch
CalendarUse = Literal["never", "if_it_helps", "always"]


class Plan(Schema):
    inputs: list[str]
    targets: list[str]
    task: Task
    preset: PresetName | None
    method: Annotated[Method, Field(discriminator="kind")]
    roles: DataOptions
    clock: Clock = Clock()
    """For the model to keep."""
    dynamic: bool
    left_out: list[LeftOut]
    memory_bytes: int
    """An estimate of the job's peak memory."""
    expected_seconds: float = 0.0
    """A rough one of its length."""
    max_threads: int | None = None
    """A host gives it no more, so that it stays within the limit on memory."""
    notes: list[str]
    """What else the user should know of the data."""
    shortest_sequence: int
    """Shorter runs of time steps are left out."""
    screens: bool = False
    """Whether bad readings are looked for."""
    calendar: CalendarUse = "never"

    @property
    def is_search(self) -> bool:
        return not isinstance(self.method, SingleFit)

    @property
    def family(self) -> Family | None:
        return None if isinstance(self.method, AutoSearch) else family_of(self.method.network)

    @property
    def request(self) -> FitRequest:
        """The request with its defaults filled in, as users see it."""
        method = self.method
        network = self.family or Auto(dynamic=self.dynamic)
        is_settled = self.clock.dates and not self.preset and self.calendar != "if_it_helps"
        if (is_settled or self.calendar == "always") and "calendar" in type(network).model_fields:
            network = network.replace(calendar=self.calendar == "always")
        return FitRequest(
            inputs=self.inputs,
            targets=self.targets,
            task=self.task,
            network=network,
            training=Training(**dict(method.training)),
            preset=self.preset,
            search=method.values if isinstance(method, GridSearch) else None,
        )
