"""What a type of network has to supply, and what it is told."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from netfit_engine.activations.registry import ActivationName
from netfit_engine.base.limits import Limits
from netfit_engine.data.samples import Task
from netfit_engine.graph import Graph
from netfit_engine.model.model import Structure
from netfit_engine.optimizers.registry import AlgorithmName
from netfit_engine.training.options import FilledTraining, Training, Tuning
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.split import Split

Changes = dict[str, list[Any]]
"""For each field, the values that lie near its present one."""


class Use(NamedTuple):
    """What a request wants of its network."""

    has_inputs: bool
    task: Task
    training: Training
    has_preset: bool
    limits: Limits


class StepsNeeded(NamedTuple):
    """The fewest time steps in a row that a network can learn from."""

    steps: int
    pointer: str = "/data"
    remedy: str | None = None
    """What would need fewer, such as "shorter delays"."""


class NamedColumns(NamedTuple):
    """Those that a network's own options name. All hold numbers."""

    inputs: list[str]
    targets: list[str]
    time: str | None
    """The `time_column`, unless the request names another."""


@dataclass(frozen=True)
class SearchSpace:
    """What `auto` knows of the data when it asks the families for candidates."""

    rows: int
    inputs: int
    outputs: int
    task: Task
    is_dynamic: bool
    horizon: int | None
    reach: int
    """The longest delay, dead time aside. It keeps the history that a prediction needs short."""
    dead_times: Sequence[int]
    suits_hidden_states: bool
    """Whether a state that is fitted anew for each forecast is worth its cost."""
    is_disturbed_loop: bool
    may_drift: bool
    """Whether the record seems to drift. Slow dynamics can look the same."""
    is_slow: bool
    """Whether every target changes far less in a step than it does overall."""
    seasons: Sequence[int] = ()
    """The periods, in steps, that the record is long enough to learn; the shortest first."""

    @property
    def history(self) -> int:
        """No candidate reads further back."""
        return max(self.reach, max(self.dead_times, default=0) + min(self.reach, 5))


class Family(Structure):
    """A subclass declares `type` with its name as the default, and its options as fields."""

    type: str

    needs_exact_inputs: ClassVar[bool] = False
    """It reads inputs in their own units, so scaling them must not round."""
    models_noise: ClassVar[bool] = False
    """Its schedule follows `training.noise` by itself, even where it is static."""

    @property
    @abstractmethod
    def is_dynamic(self) -> bool: ...

    @property
    @abstractmethod
    def is_linear(self) -> bool: ...

    @property
    def last_activation(self) -> ActivationName:
        """Targets are scaled to lie within its bounds."""
        return "linear"

    @property
    def algorithm(self) -> AlgorithmName:
        """What trains it, unless a request names another."""
        return "lm"

    @property
    def integrates(self) -> bool:
        """If so, its output's level may go anywhere."""
        return False

    @property
    def models_its_noise(self) -> bool:
        """If so, training adds no model of the disturbances."""
        return False

    @property
    def is_continuous(self) -> bool:
        """If so, rows keep their own times, however uneven."""
        return False

    @property
    def is_anchored(self) -> bool:
        """If so, it can only start where a recording does."""
        return False

    def training_defaults(self) -> dict[str, object]:
        return {}

    def default_restarts(self, rows: int) -> int | None:
        """Where it knows better than the rule for layered networks."""
        return None

    def named_columns(self, present: Sequence[str]) -> NamedColumns | None:
        """Raises InvalidInput for one that is not among those present."""
        return None

    def without_feedthrough(self) -> Self:
        """The nearest network whose output does not read the same row's input, which under
        feedback is an effect of that output."""
        return self

    @abstractmethod
    def check(self, use: Use) -> None:
        """Raises InvalidInput for what it cannot do, and for an option that it would ignore."""

    def check_widths(self, inputs: int, outputs: int) -> None:
        """Raises InvalidInput where its options state other numbers of signals."""

    def check_step(self, step: float, limits: Limits) -> None:
        """Raises InvalidInput where its options, which may hold times, do not suit the step."""

    @abstractmethod
    def steps_needed(self) -> StepsNeeded: ...

    @abstractmethod
    def builds(self, graph: Graph) -> bool:
        """Whether this is the graph of its dynamics. It must be quick for any options."""

    @abstractmethod
    def schedule(self, split: Split, training: FilledTraining) -> Schedule: ...

    @abstractmethod
    def describe(self) -> list[str]:
        """A few words on each feature, for a leaderboard."""

    @classmethod
    @abstractmethod
    def candidates(cls, space: SearchSpace) -> list[tuple["Family", Tuning]]:
        """What `auto` starts with. It tries the linear ones first."""

    @abstractmethod
    def neighbours(self, space: SearchSpace) -> Changes: ...
