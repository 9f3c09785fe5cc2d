"""Successive halving: which candidates go on training, and when exploring has run its course."""

from collections.abc import Collection, Sequence
from math import inf
from statistics import fmean

from netfit_engine.search.budget import Budget
from netfit_engine.search.policy import POLICY
from netfit_engine.search.standings import Standing, standings_of
from netfit_engine.search.trials import Trial, TrialResult


def ranking_of(standings: Sequence[Standing]) -> list[Standing]:
    """Best first, without those that failed unless all did."""
    scored = [standing for standing in standings if standing.score < inf]
    return sorted(scored, key=lambda standing: standing.score) or list(standings)


def promotions(ranking: Sequence[Standing], busy: Collection[int], budget: Budget) -> list[Trial]:
    """The best candidates that are still learning go on to the next rung, unless `busy`."""
    trials = []
    for standing in ranking[: 2 * POLICY.promotions]:
        if standing.trial.number in busy or not _is_learning(standing):
            continue
        trial, rung = standing.trial, len(standing.trained)
        training = budget.lasting(trial, POLICY.rungs[rung])
        if training.max_iterations > standing.iterations:
            runs = tuple(fold.runs[0] for fold in standing.results[-1].folds)
            trials.append(trial.replace(training=training, runs=runs))
    return trials[: POLICY.promotions]


def _is_learning(standing: Standing) -> bool:
    rung = len(standing.trained)
    if rung >= len(POLICY.rungs) or rung < len(standing.results):
        return False
    return any(fold.runs[0].stop_reason == "max_iterations" for fold in standing.results[-1].folds)


def has_converged(results: Sequence[TrialResult]) -> bool:
    earlier = results[: -POLICY.patience]
    if not (earlier and earlier[-1].trial.round):
        return False
    return _level(results) >= _level(earlier) - POLICY.least_progress


def _level(results: Sequence[TrialResult]) -> float:
    """The best few candidates' score. Single folds' best runs would go on improving by luck."""
    best = ranking_of(standings_of(results))[: POLICY.least_of_a_median]
    return fmean(standing.score for standing in best)
