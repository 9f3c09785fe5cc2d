"""What a search hands out to workers, and what it gets back."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, SerializerFunctionWrapHandler, WrapSerializer

from netfit_engine.base.schema import Packed, Vector
from netfit_engine.data.samples import Samples
from netfit_engine.fitting.outcome import LeaderboardRow
from netfit_engine.planning.plan import Trainable
from netfit_engine.search.policy import POLICY
from netfit_engine.training.monitor import HistoryEntry
from netfit_engine.training.options import FilledTraining, Tuning
from netfit_engine.training.run import Run
from netfit_engine.training.split import Split, contiguous_rows, random_rows

_BLOCKS = 3


def _without_repeat(run: Run, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
    fields: dict[str, Any] = dump(run)
    if fields["best"] == fields["now"]:
        del fields["best"]
    return fields


def _with_repeat(run: Run | dict[str, Any]) -> Run | dict[str, Any]:
    return {"best": run["now"], **run} if isinstance(run, dict) else run


SentRun = Annotated[
    Run, WrapSerializer(_without_repeat, when_used="json"), BeforeValidator(_with_repeat)
]
"""A search stores every trial's runs until it ends, and most runs are at their best."""


class Validation(Packed):
    rows: int
    """Where the data has more, candidates are compared on this many."""
    share: float
    folds: int = 1
    seed: int = 0
    dynamic: bool = False
    contiguous: bool = False
    history: int = 0
    """The rows that lead into each held-out stretch."""
    lap: int | None = None
    """Where the record repeats itself after so many rows, only its last lap is explored."""

    def explored(self, samples: Samples) -> Samples:
        """Random rows, or a few evenly spread blocks of time steps."""
        if self.lap:
            rows_left = np.arange(len(samples.targets))[::-1]
            samples = samples.subset(rows_left < self.lap, dynamic=True)
        count = len(samples.targets)
        if self.rows >= count:
            return samples
        if self.contiguous:
            kept = np.zeros(count, bool)
            size = self.rows // _BLOCKS
            for start in np.linspace(0, count - size, _BLOCKS, dtype=int):
                kept[start : start + size] = True
        else:
            kept = random_rows(count, self.rows / count, self.seed + 1)
        return samples.subset(kept, dynamic=self.dynamic)

    def split(self, samples: Samples, fold: int | None) -> Split:
        if fold is None or not self.share:
            return Split(samples)
        explored = self.explored(samples)
        count = len(explored.targets)
        if self.contiguous:
            return Split(explored, contiguous_rows(explored, self.share, fold), self.history)
        return Split(explored, random_rows(count, self.share, self.seed, fold))


class Candidate(Packed):
    network: Trainable
    tuning: Tuning = Tuning()

    @property
    def kind(self) -> Hashable:
        """Candidates of one kind differ only in size, delays, penalties or seed."""
        switches = (value for _, value in (*self.network, *self.tuning) if isinstance(value, bool))
        parts = (bool(value) for _, value in self.network if isinstance(value, list))
        return self.network.type, *switches, *parts

    def describe(self) -> str:
        words = self.network.describe()
        for name, default in Tuning():
            value = getattr(self.tuning, name)
            if value is True:
                words.append("least squares" if name == "untrained" else name.replace("_", " "))
            elif value != default and not self.network.is_linear:
                words.append(f"{name.replace('_', ' ')} {value:.3g}")
        return ", ".join(words)


class Trial(Packed):
    """Trains one candidate on each of some folds."""

    number: int
    """Of the candidate. Trials that carry on the same runs share it."""
    round: int
    candidate: Candidate
    training: FilledTraining
    validation: Validation
    folds: tuple[int | None, ...]
    """None holds nothing out."""
    dead_times: tuple[int, ...] = ()
    """Of each input signal, so that later rounds need not find them again."""
    kind: Literal["explore", "final"] = "explore"
    """Only a final trial ever sees the rows that are reserved to test the model."""
    runs: tuple[SentRun, ...] = ()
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

    def on_all_rows(self, **changes: object) -> Self:
        return self.replace(kind="final", folds=(None,), **changes)


class FoldResult(Packed):
    runs: tuple[SentRun, ...]
    """The runs that make the fold's model."""
    tested_runs: tuple[SentRun, ...] = ()
    """Of a final trial: the same, before they learned from the reserved rows."""
    weight_count: int
    held_out_error: float
    """On the training rows where nothing is held out."""
    stable: bool
    long_run_error: float = 0.0
    """Where the model is for free runs."""

    @property
    def error(self) -> float:
        """What it is ranked by."""
        return max(self.held_out_error, self.long_run_error / POLICY.long_run_allowance)


class TrialResult(Packed):
    trial: Trial
    folds: tuple[FoldResult, ...] = ()
    """Empty if the trial failed or never began."""
    failure: str | None = None
    seconds: float = 0.0
    cut_short: bool = False

    @classmethod
    def lost(cls, trial: Trial, reason: str) -> "TrialResult":
        return cls(trial=trial.replace(runs=()), failure=reason)


@dataclass(frozen=True)
class Round:
    trials: tuple[Trial, ...]
    leaderboard: tuple[LeaderboardRow, ...]
    history: HistoryEntry | None
    unawaited: int = 0
    """The search goes on without the results of this many of its last trials."""
