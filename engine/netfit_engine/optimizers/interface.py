"""What optimisers ask of an objective, and what they give back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from netfit_engine.base.arrays import Floats
from netfit_engine.base.schema import Packed
from netfit_engine.optimizers.curvature import Curvature

Precision = type[Any]
"""`np.float32` or `np.float64`."""
ROUNDING = 1e-15
State = TypeVar("State", bound=Packed)


class Quadratic(NamedTuple):
    """An objective around one point."""

    value: float
    gradient: Floats
    curvature: Curvature
    slope_at: Callable[[Floats], Floats] | None = None
    """Where a loss's Jacobian is still at hand: its product with the errors of other outputs. That
    holds until this thread's next `Quadratic`."""


class Overstep(NamedTuple):
    """How far a point lies past a limit, and the slope of that."""

    excess: float
    gradient: Floats


class Descent(NamedTuple):
    rate: float
    momentum: float
    velocity: bool
    """Whether momentum multiplies the last step or the last raw change."""
    truncation: int
    """The time steps between updates."""
    seed: tuple[int, ...]


class Minibatches(Protocol):
    """A loss that is a sum over independent rows. It has no penalties."""

    rows: int
    fan_ins: Floats
    """For each weight, the number of signals that its layer reads."""

    def gradients(self, weights: Floats, count: int, seed: tuple[int, ...]) -> Iterator[Floats]:
        """Of `count` random parts of the rows, each at what `weights` holds by then."""

    def estimate(self, point: Floats) -> float:
        """The whole loss, judged by a sample of the rows that is always the same."""


class Objective(Protocol):
    """A loss plus ½ Σ penalty·parameter². Values that overflow are infinite, never NaN."""

    @property
    def penalties(self) -> Floats: ...

    @property
    def minibatches(self) -> Minibatches: ...

    def value(self, point: Floats) -> float: ...

    def gradient(self, point: Floats) -> tuple[float, Floats]: ...

    def overstep(self, point: Floats) -> Overstep | None:
        """None where this iteration's step may end at `point`."""

    def quadratic(self, point: Floats) -> Quadratic:
        """The curvature is the loss's alone."""

    def probe(self, origin: Floats, point: Floats) -> tuple[float, Callable[[], Floats]]:
        """The value at `point`, and on demand its gradient with the Jacobian of `origin`, which
        is the point of this iteration."""

    def epoch(
        self, point: Floats, memory: Floats, descent: Descent
    ) -> tuple[float, Floats, Floats]:
        """One online pass: the value met on the way, the new point and the new momentum memory."""


class Progress(NamedTuple):
    """Where a run stands."""

    share_done: float
    stage_iteration: int
    seed: tuple[int, ...]
    is_dynamic: bool
    resolution: float = ROUNDING
    """A gain of less than this share of the objective is not worth a step."""


class ProblemSize(NamedTuple):
    weights: int
    residuals: int
    carried_states: int
    runs: int
    threads: int
    learned_states: int = 0
    """Of all sequences together."""


class Step(NamedTuple, Generic[State]):
    point: Floats
    value: float
    state: State


@dataclass(frozen=True, kw_only=True)
class Traits:
    name: str
    state: type[Packed]
    """All that it remembers between iterations, with a `kind` of its own."""
    has_small_state: bool
    """If not, a search drops the state between trials, since it is soon learned again."""
    is_dense: bool
    """It holds a matrix of weights × weights."""
    is_online: bool
    """Its point moves with every few rows, so an iteration can go uphill."""
    takes_minibatches: bool = False
    stage_iterations: int
    """However long the run, an early stage gains little past its share of these."""


@dataclass(frozen=True)
class Optimizer(ABC, Generic[State]):
    """Its fields are the options of a request that it reads."""

    traits: ClassVar[Traits]

    @classmethod
    def option_names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @staticmethod
    @abstractmethod
    def matrix_floats(size: ProblemSize) -> int:
        """The memory that it needs beyond a few dozen vectors of weights."""

    @abstractmethod
    def precision(self, state: State | None, penalties: Floats) -> Precision | None:
        """Of the curvature that the next step needs; None if it needs none."""

    @abstractmethod
    def step(
        self, objective: Objective, point: Floats, state: State | None, progress: Progress
    ) -> Step[State] | None:
        """One iteration, or None where no step lowers the objective. A stage has no state yet at
        its first."""
