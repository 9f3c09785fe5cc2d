"""A run: one network's training, as a value that holds all that its next iteration depends on."""

from dataclasses import dataclass
from typing import Literal

from netfit_engine.base.schema import Vector
from netfit_engine.optimizers.registry import OptimizerState
from netfit_engine.training.monitor import StopReason


@dataclass(frozen=True)
class Stage:
    name: Literal["static", "linear", "one_step", "closed_loop", "physics"]
    horizon: int | None = None
    share: float | None = None
    """Of the run's iterations. The last stage has none, and takes what is left."""
    disturbance: Literal["removed", "modelled"] | None = None
    """Whether the targets were cleared of it, or the loss has a model of it."""

    @property
    def is_last(self) -> bool:
        return self.share is None

    def __str__(self) -> str:
        if self.disturbance == "modelled":
            return "noise_model"
        return f"horizon_{self.horizon}" if self.horizon else self.name


@dataclass(frozen=True)
class Snapshot:
    stage: Stage
    point: Vector
    error: float
    """The mean squared error, or the mean cross-entropy, on the training rows."""
    count: float
    """Of the values in that mean."""
    validation_error: float | None = None


@dataclass(frozen=True)
class Run:
    seed: tuple[int, ...]
    now: Snapshot
    best: Snapshot
    penalties: Vector
    optimizer: OptimizerState | None = None
    iteration: int = 0
    stage_start: int = 0
    best_iteration: int = 0
    stalled: int = 0
    """The steps in a row that hardly changed the error."""
    stop_reason: StopReason | None = None

    @property
    def stage_iteration(self) -> int:
        return self.iteration - self.stage_start
