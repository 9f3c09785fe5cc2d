"""Successive halving: which candidates go on training, and when exploring has run its course."""

from collections.abc import Sequence
from math import inf

from netfit_engine.search.budget import Budget
from netfit_engine.search.policy import POLICY
from netfit_engine.search.standings import Standing, level, standings_of
from netfit_engine.search.trials import Trial, TrialResult


def ranking_of(standings: Sequence[Standing]) -> list[Standing]:
    """Best first, without those that failed unless all did."""
    scored = [standing for standing in standings if standing.score < inf]
    return sorted(scored, key=lambda standing: standing.score) or list(standings)


def promotions(ranking: Sequence[Standing], budget: Budget, round_number: int) -> list[Trial]:
    """The best candidates that are still learning go on to the next rung."""
    trials = []
    for standing in ranking[: 2 * POLICY.promotions]:
        if not (_is_learning(standing) and standing.score <= ranking[0].score + POLICY.promising):
            continue
        trial, rung = standing.trial, len(standing.trained)
        training = budget.training(trial.candidate, trial.number, POLICY.rungs[rung])
        if training.max_iterations > standing.iterations:
            runs = tuple(fold.runs[0] for fold in standing.results[-1].folds)
            trials.append(trial.replace(round=round_number, training=training, runs=runs))
    return trials[: POLICY.promotions]


def _is_learning(standing: Standing) -> bool:
    rung = len(standing.trained)
    if rung >= len(POLICY.rungs) or rung < len(standing.results):
        return False
    if rung > 1 and standing.score > Standing(standing.results[:-1]).score - POLICY.least_rung_gain:
        return False
    return any(fold.runs[0].stop_reason == "max_iterations" for fold in standing.results[-1].folds)


def has_converged(results: Sequence[TrialResult]) -> bool:
    last = results[-1].trial
    rounds, folds = last.round + 1, last.validation.folds
    if rounds >= POLICY.most_rounds:
        return True
    if rounds <= POLICY.patience + 1:
        return False
    earlier = [result for result in results if result.trial.round < rounds - POLICY.patience]
    before, now = level(standings_of(earlier), folds), level(standings_of(results), folds)
    return now >= before - POLICY.least_gain
