"""What optimisers ask of an objective, and what they give back."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from netfit_engine.arrays import Floats
from netfit_engine.optimizers.curvature import Curvature
from netfit_engine.packing import Packed, Vector


class Quadratic(NamedTuple):
    """An objective around one point."""

    value: float
    gradient: Floats
    curvature: Curvature


class Descent(NamedTuple):
    rate: float
    momentum: float
    velocity: bool
    """Whether momentum multiplies the last step or the last raw change."""
    seed: tuple[int, ...]


class Objective(Protocol):
    """A loss plus ½ Σ penalty·parameter². Values that overflow are infinite, never NaN."""

    @property
    def penalties(self) -> Floats: ...

    def value(self, point: Floats) -> float: ...

    def gradient(self, point: Floats) -> tuple[float, Floats]: ...

    def quadratic(self, point: Floats) -> Quadratic:
        """The curvature is the loss's alone."""

    def probe(self, origin: Floats, point: Floats) -> tuple[float, Callable[[], Floats]]:
        """The value at `point`, and on demand its gradient with the Jacobian of `origin`."""

    def epoch(
        self, point: Floats, memory: Floats, descent: Descent
    ) -> tuple[float, Floats, Floats]:
        """One online pass: the value met on the way, the new point and the new momentum memory."""


class OptimizerState(Packed):
    """All that an optimiser remembers between iterations. It starts empty."""

    scalars: dict[str, float] = {}  # noqa: RUF012  (pydantic copies defaults)
    vectors: dict[str, Vector] = {}  # noqa: RUF012


class Step(NamedTuple):
    point: Floats
    value: float
    state: OptimizerState


class Optimizer(Protocol):
    def step(self, objective: Objective, point: Floats, state: OptimizerState) -> Step | None:
        """One iteration, or None where no step lowers the objective."""
