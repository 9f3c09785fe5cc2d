"""What a running job and its host tell each other."""

from dataclasses import dataclass
from typing import Literal, Protocol

from netfit_engine.model.model import Model
from netfit_engine.schema import Schema

StopReason = Literal[
    "error_goal", "converged", "validation", "max_iterations", "max_seconds", "cancelled"
]


class HistoryEntry(Schema):
    iteration: int
    """Iteration 0 is before any step. In a search it counts the rounds."""
    error: float
    """The training error of the scaled targets, for the best run so far."""
    validation_error: float | None = None
    stage: str | None = None
    seconds: float = 0.0


class Paused(Exception):
    """Training gave way at the host's request, after saving a checkpoint."""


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


class LeaderboardRow(Schema):
    candidate: str
    """A short description, such as `narx, 10 hidden, input delays 0-3, output delays 1-3`."""
    settings: dict[str, object]
    """The request fields that give this candidate."""
    weights: int
    iterations: int
    trials: int
    seconds: float
    validation_error: float | None
    """The held-out RMSE of the scaled targets. For classes: the share of wrong labels, plus a
    quarter of the probabilities' mean squared error."""
    status: Literal["running", "chosen", "dropped", "unstable", "failed"]


@dataclass(frozen=True)
class Outcome:
    model: Model
    stop_reason: StopReason
    metrics: dict[str, object]
    """Plain JSON."""
    notes: tuple[str, ...] = ()
    """What the user should know of the data or the fit."""
    leaderboard: tuple[LeaderboardRow, ...] = ()
    choice: str | None = None
    """What a search chose, and why."""
