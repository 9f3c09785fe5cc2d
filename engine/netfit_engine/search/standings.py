"""How each candidate has done so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import inf, log
from statistics import fmean
from typing import NamedTuple

from netfit_engine.base.errors import NetfitError
from netfit_engine.search.trials import FoldResult, Trial, TrialResult

_TINY = 1e-24


@dataclass(frozen=True)
class Standing:
    """A candidate's results, through all the trials that carried it on."""

    results: tuple[TrialResult, ...]

    @property
    def trained(self) -> list[TrialResult]:
        return [result for result in self.results if result.folds]

    @property
    def trial(self) -> Trial:
        return (self.trained or self.results)[-1].trial

    @cached_property
    def folds(self) -> tuple[FoldResult, ...]:
        """Each fold at its best, since further training can overfit."""
        by_fold = zip(*(result.folds for result in self.trained), strict=True)
        return tuple(min(each, key=lambda fold: (not fold.stable, fold.error)) for each in by_fold)

    @property
    def error(self) -> float:
        return fmean(fold.error for fold in self.folds) if self.folds else inf

    @property
    def score(self) -> float:
        """A mean log error without the worst fold, so one wild run does not bury a candidate."""
        errors = sorted(fold.error if fold.stable else inf for fold in self.folds)
        kept = errors[:-1] if len(errors) > 2 else errors
        return fmean(log(error + _TINY) for error in kept) if kept else inf

    @property
    def is_stable(self) -> bool:
        return bool(self.folds) and all(fold.stable for fold in self.folds)

    @property
    def iterations(self) -> int:
        return max((run.iteration for fold in self.folds for run in fold.runs), default=0)

    @property
    def fold_runs(self) -> list["FoldRun"]:
        return [FoldRun(self.trial, fold, result) for fold, result in enumerate(self.folds)]


class FoldRun(NamedTuple):
    """A candidate as it was trained on one fold."""

    trial: Trial
    fold: int
    result: FoldResult

    @property
    def key(self) -> tuple[int, int]:
        return self.trial.number, self.fold


def standings_of(results: Sequence[TrialResult]) -> list[Standing]:
    """Of the trials that explored, in the order of their candidates' numbers."""
    explored = [result for result in results if result.trial.kind == "explore"]
    explored.sort(key=lambda result: result.trial.number)
    return [Standing(tuple(group)) for _, group in groupby(explored, lambda r: r.trial.number)]


def ranked(standings: Sequence[Standing], fold: int) -> list[FoldRun]:
    """The fold's stable runs, best first."""
    runs = [FoldRun(each.trial, fold, each.folds[fold]) for each in standings if each.folds]
    return sorted((run for run in runs if run.result.stable), key=lambda run: run.result.error)


def best_standing(standings: Sequence[Standing]) -> Standing:
    """The lowest error, among the stable candidates if there are any."""
    if trained := [standing for standing in standings if standing.folds]:
        return min(trained, key=lambda standing: (not standing.is_stable, standing.error))
    failures = (standing.results[-1].failure for standing in standings)
    raise NetfitError(f"No trial gave a model. {next(filter(None, failures), '')}".strip())
