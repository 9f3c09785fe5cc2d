"""A trained model: codings around one or more member networks, whose outputs are combined."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.fields import Options
from netfit_engine.base.limits import CHUNK_VALUES
from netfit_engine.data.calendar import Calendar
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import CategoryCoding, Coding
from netfit_engine.dynamics.history import HistoryMode
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.dynamics.observed import Observed
from netfit_engine.graph import Graph
from netfit_engine.model.domain import Domain
from netfit_engine.model.estimates import Estimate, LearnedTerm, Parameters

Label = str | int | float
Combine = Literal["mean", "median"]


SteadyGains = dict[str, dict[str, Estimate] | None]
"""By target and input, in their units, at the mean input. A target with no rest point has none."""


class Structure(Options, ABC):
    """A network as a request names it. `families` has the types."""

    @abstractmethod
    def dynamics(self, inputs: int, outputs: int) -> Dynamics: ...


@dataclass(frozen=True)
class Member:
    """One network. It feeds back its own output, never the ensemble's."""

    dynamics: Dynamics
    weights: Floats
    history: HistoryMode = "replay"
    """How a measured past sets the hidden signals."""
    network: Structure | None = None
    """What built the dynamics, where there is one."""
    state_penalty: float = 0.0
    """Under `fit`: the weight of the state's squared distance from its prior."""
    fit_window: int = 0
    """Under `fit`: the state is fitted to at most this many of the last rows of history."""
    weight_errors: Floats | None = None
    """R, with RᵀR the weights' covariance. Only a job that has just fitted them may know it."""

    @property
    def plant(self) -> Dynamics:
        """The dynamics without any observer."""
        return self.dynamics.plant if isinstance(self.dynamics, Observed) else self.dynamics

    @property
    def graph(self) -> Graph:
        """For the formats that describe layers."""
        if self.plant.graph is None:
            raise InvalidInput("This format holds only networks of layers. Choose another.")
        return self.plant.graph


@dataclass(frozen=True)
class Model:
    inputs: tuple[Coding, ...]
    targets: tuple[Coding, ...]
    members: tuple[Member, ...]
    min_history: int = 0
    """The fewest rows of history that a prediction needs, and the default warm-up."""
    held_out_errors: Floats | None = None
    """(count, targets): absolute scaled errors on held-out rows, or their evenly spaced
    quantiles, ascending in each column. Prediction intervals come from them."""
    combine: Combine = "mean"
    """How the members' outputs become one. A classifier takes the mean of their probabilities."""
    domain: Domain | None = None
    """Where the training data lay. Without one, no row is called unfamiliar."""
    clock: Clock = field(default_factory=Clock)
    """How its training data was timed."""
    error_scales: Floats | None = None
    """(leads, 1 + targets): a lead, and the size of each target's errors at it. With these,
    `held_out_errors` are multiples of a size that varies; see `intervals`."""
    steady_gain: SteadyGains | None = None
    feedback: bool = False
    """It was trained on a record that was taken under feedback."""
    calendar: Calendar | None = None
    """Its signals follow those of `inputs` in every row that the members read."""
    parameters: Parameters | None = None
    """Of equations, like the next two."""
    initial_states: Parameters | None = None
    learned: list[LearnedTerm] | None = None

    def __post_init__(self) -> None:
        needs = [member.plant.least_history for member in self.members]
        object.__setattr__(self, "min_history", max([self.min_history, *needs]))

    @property
    def input_width(self) -> int:
        """The signals in such a row."""
        return self.members[0].dynamics.inputs

    @property
    def column_count(self) -> int:
        """In a row of numbers alone, as tensors and exports take: the inputs, then any time."""
        return len(self.inputs) + (self.calendar is not None)

    @cached_property
    def is_dynamic(self) -> bool:
        return any(member.dynamics.memory for member in self.members)

    @cached_property
    def classes(self) -> list[Label] | None:
        """A classifier's labels, in the order of its outputs."""
        target = self.targets[0]
        return labels_of(target) if isinstance(target, CategoryCoding) else None

    @cached_property
    def takes_median(self) -> bool:
        """If so, the model outlives members that overflow."""
        return self.combine == "median" and not self.classes

    @cached_property
    def needs_start(self) -> bool:
        """Whether a prediction must say what came before its first row."""
        return any(m.dynamics.memory and m.history in ("replay", "fit") for m in self.members)

    @cached_property
    def state_spans(self) -> tuple[slice, ...]:
        """Each member's part of the model's state, which is their states end to end."""
        ends = accumulate((member.dynamics.state_size for member in self.members), initial=0)
        return tuple(slice(start, stop) for start, stop in pairwise(ends))

    @property
    def state_size(self) -> int:
        return int(self.state_spans[-1].stop)

    @property
    def shared_network(self) -> Structure | None:
        """The structure, where all members have the same."""
        first = self.members[0].network
        return first if all(member.network == first for member in self.members) else None

    @cached_property
    def signal_count(self) -> int:
        return sum(member.plant.signal_count for member in self.members)

    @cached_property
    def chunk_rows(self) -> int:
        """So many rows' inputs and members' outputs are held at a time."""
        first = self.members[0].dynamics
        return max(CHUNK_VALUES // (first.inputs + len(self.members) * first.outputs), 1)

    @cached_property
    def weight_count(self) -> int:
        return sum(member.dynamics.weight_count for member in self.members)


def labels_of(coding: CategoryCoding) -> list[Label]:
    """The categories as users wrote them: 3, not 3.0."""
    return [
        int(label) if isinstance(label, float) and label % 1 == 0 and abs(label) < 2**53 else label
        for label in coding.categories
    ]
