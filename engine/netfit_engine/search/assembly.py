"""From `auto`'s last results to one model, and the reasons for it."""

from collections import Counter
from collections.abc import Sequence

from netfit_engine.base.arrays import Floats
from netfit_engine.data.samples import Samples
from netfit_engine.fitting.outcome import Outcome, outcome_of
from netfit_engine.model.model import Member, Model
from netfit_engine.planning.plan import Plan
from netfit_engine.search.ensemble import EnsembleSelector
from netfit_engine.search.leaderboard import leaderboard, shown_error
from netfit_engine.search.policy import POLICY
from netfit_engine.search.running import fold_schedules
from netfit_engine.search.standings import FoldRun
from netfit_engine.search.trials import TrialResult
from netfit_engine.training.held_out import error_quantiles
from netfit_engine.training.monitor import StopReason
from netfit_engine.training.schedule import Schedule


def assemble(
    plan: Plan, selector: EnsembleSelector, finals: Sequence[TrialResult], reason: StopReason
) -> Outcome:
    samples, errors = selector.samples, None
    done = [result for result in finals if result.folds and result.folds[0].stable]
    runs: list[FoldRun] = []
    if done and done[0].trial.origin_fold is None:
        best = min(done, key=lambda result: result.folds[0].error)
        trained = [_trained_on_all_rows(best, samples)]
        choice = (
            f"Chose {best.trial.candidate.describe()}, fitted to every row. No candidate predicted "
            "held-out rows better than their mean, so do not trust it between the rows."
        )
    else:
        by_key = {(result.trial.number, result.trial.origin_fold or 0): result for result in done}
        runs = _chosen_runs(selector, by_key)
        trained = [
            _trained_on_all_rows(by_key[run.key], samples)
            if run.key in by_key
            else selector.trained(run)
            for run in runs
        ]
        tested = runs if len(runs) > 1 else selector.standings[runs[0].trial.number].fold_runs
        if not samples.is_classification:
            errors = error_quantiles(selector.residuals(tested))
        choice = _choice(selector, runs, tested)
    board = leaderboard(selector.standings, chosen={run.trial.number for run in runs})
    return outcome_of(plan, samples, _model(selector, trained, errors), reason, board, choice)


def _trained_on_all_rows(result: TrialResult, samples: Samples) -> tuple[Schedule, Member]:
    schedule, best = (
        fold_schedules(samples, None, result.trial, None)[0],
        result.folds[0].runs[0].best,
    )
    return schedule, schedule.member(best.stage, best.point)


def _chosen_runs(
    selector: EnsembleSelector, finals: dict[tuple[int, int], TrialResult]
) -> list[FoldRun]:
    """The runs that were trained on all rows and stayed sound, if they still beat the linear
    model. Otherwise the selection, trained as far as it got."""
    errors = {key: result.folds[0].error for key, result in finals.items()}
    runs = []
    for (number, fold), error in errors.items():
        run = selector.standings[number].fold_runs[fold]
        if error <= POLICY.astray * max(run.result.error, min(errors.values())):
            runs.append(run)
    return runs if selector.beats_linear(runs) else selector.select()


def _model(
    selector: EnsembleSelector, trained: Sequence[tuple[Schedule, Member]], errors: Floats | None
) -> Model:
    samples, members = selector.samples, tuple(member for _, member in trained)
    warmup = max(schedule.warmup for schedule, _ in trained)
    how = selector.combine if len(members) > 1 else "mean"
    return Model(samples.input_codings, samples.target_codings, members, warmup, errors, how)


def _choice(selector: EnsembleSelector, runs: Sequence[FoldRun], tested: Sequence[FoldRun]) -> str:
    what = Counter(run.trial.candidate.describe() for run in runs).most_common(1)[0][0]
    if len(runs) > 1:
        what = f"the {selector.combine} of {len(runs)} networks, led by {what}"
    first, linear = runs[0].trial, selector.linear
    measure = "RMSE of the scaled targets"
    if selector.samples.is_classification:
        measure = "classification error"
    if first.validation.dynamic:
        horizon = first.training.horizon
        measure += f" up to {horizon} steps ahead" if horizon else " in free run"
    tried = [standing for standing in selector.standings if standing.folds]
    among = f"out of {len(tried)} candidates" if len(tried) > 1 else "the only candidate tried"
    text = f"Chose {what}, {among}."
    if (shown := shown_error(selector.error(tested))) is not None:
        text += f" Its held-out {measure} is {shown:.3g}"
        if linear and (len(runs) > 1 or first.number != linear.trial.number):
            mark = shown_error(selector.linear_error(tested))
            text += f", against {mark:.3g} for the best linear one"
        text += "."
    if unstable := sum(not standing.is_stable for standing in tried):
        text += f" Candidates with an unstable run, which was left out: {unstable}."
    return text
