"""What a running job and its host tell each other."""

from collections.abc import Callable
from typing import Literal, Protocol

from netfit_engine.base.schema import Schema

StopReason = Literal[
    "error_goal", "converged", "validation", "max_iterations", "max_seconds", "cancelled"
]
MeasureName = Literal["rmse", "scaled_rmse", "cross_entropy", "wrong_labels"]


class HistoryEntry(Schema):
    iteration: int
    """Iteration 0 is before any step. In a search it counts the rounds."""
    error: float
    """The training error of the scaled targets, for the best run so far."""
    validation_error: float | None = None
    stage: str | None = None
    seconds: float = 0.0
    measure: MeasureName | None = None
    """Of `training` and `held_out`. `rmse` is in the target's units.
    `scaled_rmse` is of several targets, or of an integrator's changes. `wrong_labels` is their
    share, and a term to break ties."""
    training: float | None = None
    held_out: float | None = None


class Paused(Exception):
    """Training gave way at the host's request, after saving a checkpoint."""


class Interrupted(Exception):
    """Abandons the work in hand. With no reason, the job is to pause."""

    def __init__(self, reason: StopReason | None) -> None:
        self.reason = reason


class Monitor(Protocol):
    """The host's side of a running job. Every method but `save` must return at once."""

    def report(self, entry: HistoryEntry) -> None:
        """After a resume, the iterations since the checkpoint are reported again."""

    def interruption(self) -> Literal["cancel", "pause"] | None:
        """Polled within iterations too, from any thread."""

    def wants_checkpoint(self) -> bool: ...

    def save(self, checkpoint: bytes) -> None: ...

    def elapsed(self) -> float:
        """Seconds of `max_seconds` that the job has spent; for a trial, that its search has."""

    def cores(self) -> int:
        """The number of threads that the job may use now. It never changes the result."""


def stop_check(
    monitor: Monitor, deadline: float | None = None, *, pauses: bool = False
) -> Callable[[], None]:
    """For `interruptible`: it raises Interrupted after a cancel, and from the deadline on."""

    def check() -> None:
        if (interruption := monitor.interruption()) == "cancel":
            raise Interrupted("cancelled")
        if interruption and pauses:
            raise Interrupted(None)
        if deadline is not None and monitor.elapsed() >= deadline:
            raise Interrupted("max_seconds")

    return check
