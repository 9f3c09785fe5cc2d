"""From `auto`'s last results to one model, and the reasons for it."""

from collections import Counter
from collections.abc import Sequence
from math import inf, sqrt

from netfit_engine.fitting.assessment import Unseen
from netfit_engine.fitting.outcome import Outcome, outcome_of
from netfit_engine.model.model import Member, Model
from netfit_engine.planning.plan import Plan
from netfit_engine.search.ensemble import EnsembleSelector
from netfit_engine.search.leaderboard import leaderboard
from netfit_engine.search.policy import POLICY
from netfit_engine.search.running import trained_by
from netfit_engine.search.standings import FoldRun
from netfit_engine.search.trials import TrialResult
from netfit_engine.training.monitor import StopReason
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.split import Reserve


def assemble(
    plan: Plan,
    reserve: Reserve,
    selector: EnsembleSelector,
    finals: Sequence[TrialResult],
    reason: StopReason,
) -> Outcome:
    def trained(result: TrialResult) -> list[tuple[Schedule, Member]]:
        """Before and after it learned from the reserved rows."""
        phases = trained_by(plan, reserve, None, result)
        pairs = (phases.tested[0], phases.final[0])
        return [(trainer.schedule, trainer.member(run.best)) for trainer, run in pairs]

    done = [result for result in finals if result.folds and result.folds[0].stable]
    runs: list[FoldRun] = []
    judged: list[FoldRun] = []
    if done and done[0].trial.origin_fold is None:
        best = min(done, key=lambda result: result.folds[0].error)
        members = [trained(best)]
        choice = (
            f"Chose {best.trial.candidate.describe()}, fitted to every row. No candidate predicted "
            "held-out rows better than their mean, so do not trust it between the rows."
        )
    else:
        runs, sound = _chosen_runs(selector, finals)
        members = [
            trained(sound[run.key]) if run.key in sound else [selector.trained(run)] * 2
            for run in runs
        ]
        judged = runs if len(runs) > 1 else selector.standings[runs[0].trial.number].fold_runs
        choice = _choice(selector, runs, judged)
    tested, final = (_model(selector, phase) for phase in zip(*members, strict=True))
    board = leaderboard(selector.standings, chosen={run.trial.number for run in runs})
    unseen = Unseen(tested, reserve, selector.validated(judged))
    return outcome_of(plan, final, None, unseen, reason, board, choice)


def _chosen_runs(
    selector: EnsembleSelector, finals: Sequence[TrialResult]
) -> tuple[list[FoldRun], dict[tuple[int, int], TrialResult]]:
    """The members, and the results of those that stayed sound when trained on all rows. If these
    are few, others join as far as they got."""
    runs = [selector.standings[f.trial.number].fold_runs[f.trial.origin_fold or 0] for f in finals]
    done = [(run, f) for run, f in zip(runs, finals, strict=True) if f.folds and f.folds[0].stable]
    best = min((final.folds[0].error for _, final in done), default=0.0)
    sound = {
        run.key: final
        for run, final in done
        if final.folds[0].error <= POLICY.astray * max(run.result.error, best)
    }
    runs.sort(key=lambda run: run.key not in sound)
    runs = runs[: max(len(sound), POLICY.least_of_a_median)] if sound else selector.select()
    if selector.combine == "median" and len(runs) % 2 == 0:  # half must not carry it away
        has_fallback = any(run.key == selector.fallback.key for run in runs)
        runs = runs[:-1] if has_fallback else [*runs, selector.fallback]
    return runs, sound


def _model(selector: EnsembleSelector, trained: Sequence[tuple[Schedule, Member]]) -> Model:
    samples, members = selector.samples, tuple(member for _, member in trained)
    warmup = max(schedule.warmup for schedule, _ in trained)
    how = selector.combine if len(members) > 1 else "mean"
    return Model(samples.input_codings, samples.target_codings, members, warmup, combine=how)


def _choice(selector: EnsembleSelector, runs: Sequence[FoldRun], tested: Sequence[FoldRun]) -> str:
    what = Counter(run.trial.candidate.describe() for run in runs).most_common(1)[0][0]
    if len(runs) > 1:
        what = f"the {selector.combine} of {len(runs)} networks, led by {what}"
    first, linear = runs[0].trial, selector.linear
    measure = "error" if selector.samples.is_classification else "RMSE"
    if first.validation.dynamic:
        horizon = first.training.horizon
        if selector.samples.is_disturbed_loop:
            measure += " one step ahead"
        else:
            measure += f" up to {horizon} steps ahead" if horizon else " in free run"
    tried = [standing for standing in selector.standings if standing.folds]
    among = f"out of {len(tried)} candidates" if len(tried) > 1 else "the only candidate tried"
    text = f"Chose {what}, {among}."
    if len(runs) == 1 and linear and first.number == linear.trial.number:
        text += f" No other had a lower held-out {measure}, by more than luck."
    elif linear and 0.0 < (mark := selector.linear_error(tested)) < inf:
        share = sqrt(selector.error(tested) / mark)
        text += f" Its held-out {measure} is {share:.2g} times that of the best linear one."
    if unstable := sum(not standing.is_stable for standing in tried):
        text += f" Candidates with an unstable run, which was left out: {unstable}."
    return text
