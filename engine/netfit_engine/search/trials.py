"""What a search hands out to workers, and what it gets back."""

from dataclasses import dataclass
from typing import Literal

from netfit_engine.packing import Packed, Vector
from netfit_engine.progress import HistoryEntry, LeaderboardRow
from netfit_engine.search.layout import Layout
from netfit_engine.spec import Network, Training
from netfit_engine.training.trainer import Run, Tuning


class Candidate(Packed):
    network: Network
    """`auto` stands for the networks of an initial model."""
    training: Training
    tuning: Tuning = Tuning()


class Trial(Packed):
    """Trains one candidate on each of some folds."""

    entry: int
    """Trials that carry on the same runs share this number."""
    round: int
    layout: Layout
    candidate: Candidate
    folds: tuple[int | None, ...]
    """None trains on every row and holds nothing out."""
    kind: Literal["explore", "final"] = "explore"
    runs: tuple[Run, ...] = ()
    """To carry on from, one for each fold."""
    weights: Vector | None = None
    """To start from, in place of random ones."""
    origin_fold: int | None = None
    """The fold on which those weights were trained."""
    deadline: float | None = None
    """On the search's clock."""
    seconds: float | None = None
    """The longest that the trial may take."""
    hurried: bool = False
    """The clock, rather than the results, ended the rounds before this one."""


class FoldResult(Packed):
    runs: tuple[Run, ...]
    """The runs that make the fold's model."""
    weights: Vector
    """The first run's, in its graph's order."""
    weight_count: int
    error: float
    """On the held-out rows, or on the training rows where nothing is held out."""
    stable: bool


class TrialResult(Packed):
    trial: Trial
    folds: tuple[FoldResult, ...] = ()
    """Empty if the trial failed or never began."""
    failure: str | None = None
    seconds: float = 0.0
    cut_short: bool = False

    @classmethod
    def lost(cls, trial: Trial, reason: str) -> "TrialResult":
        return cls(trial=trial.model_copy(update={"runs": ()}), failure=reason)


@dataclass(frozen=True)
class Round:
    trials: tuple[Trial, ...]
    leaderboard: tuple[LeaderboardRow, ...]
    history: HistoryEntry | None
