"""One trial."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.errors import Diverged
from netfit_engine.model.model import Model
from netfit_engine.optimizers.interface import OptimizerState
from netfit_engine.planning.plan import Plan
from netfit_engine.progress import Monitor
from netfit_engine.samples import Samples
from netfit_engine.search.stability import endurance
from netfit_engine.search.trials import FoldResult, Trial, TrialResult
from netfit_engine.training.fit import first_runs, kept_runs, trainers_for
from netfit_engine.training.loop import drive, saved_runs
from netfit_engine.training.trainer import Run, Trainer

_LONG_RUN_ALLOWANCE = 2.0
"""A whole sequence's free run counts against a network once it is this much worse than the
held-out stretches, which may simply be the easier rows."""


def fold_trainers(
    plan: Plan, samples: Samples, initial: Model | None, trial: Trial, fold: int | None
) -> list[Trainer]:
    candidate, problem = trial.candidate, trial.layout.problem(samples, fold)
    stops_early = bool(plan.request.search and candidate.training.validation)
    return trainers_for(
        candidate.network,
        candidate.training,
        problem,
        initial,
        tuning=candidate.tuning,
        stops_early=stops_early,
    )


def _first_runs(groups: Sequence[list[Trainer]], trial: Trial, initial: Model | None) -> list[Run]:
    if trial.runs:
        return [
            run.model_copy(update={"stop_reason": None})
            if run.stop_reason == "max_iterations"
            else run
            for run in trial.runs
        ]
    if trial.weights is not None:
        return [groups[0][0].start(0, trial.weights)]
    return first_runs([trainer for group in groups for trainer in group], initial)


def _fold_result(
    trainers: list[Trainer], runs: list[Run], samples: Samples, initial: Model | None
) -> FoldResult:
    numbers = kept_runs(trainers, runs, initial)
    members = [trainers[number].member(runs[number].best) for number in numbers]
    error = float(np.mean([runs[number].best.error for number in numbers]))
    if len(trainers[0].recipe.held_out_rows):
        pairs = zip(numbers, members, strict=True)
        outputs = [trainers[number].recipe.held_out_outputs(member) for number, member in pairs]
        error = trainers[0].held_out.squared_error(outputs)
    # A quasi-Newton memory is large, and is soon learned again.
    kept = tuple(
        run.model_copy(update={"optimizer": OptimizerState()}) if run.optimizer.vectors else run
        for run in (runs[number] for number in numbers)
    )
    endurances = [endurance(member, samples) for member in members]
    stable = error < np.inf and all(each.stable for each in endurances)
    if stable and samples.inputs.shape[1] and not trainers[0].training.horizon:
        error = max(error, *(each.error / _LONG_RUN_ALLOWANCE for each in endurances))
    count = sum(member.graph.weight_count for member in members)
    return FoldResult(
        runs=kept, weights=members[0].weights, weight_count=count, error=error, stable=stable
    )


@np.errstate(all="ignore")
def run_trial(
    plan: Plan,
    samples: Samples,
    initial: Model | None,
    trial: Trial,
    monitor: Monitor,
    checkpoint: bytes | None = None,
) -> TrialResult:
    """Raises only Paused. A trial that is cancelled or out of time gives its best so far."""
    began, brief = monitor.elapsed(), trial.model_copy(update={"runs": (), "weights": None})
    limits = (trial.deadline, None if trial.seconds is None else began + trial.seconds)
    deadline = min((limit for limit in limits if limit is not None), default=None)
    is_late = (deadline is not None and began >= deadline) or monitor.interruption() == "cancel"
    if is_late and trial.entry and not checkpoint:  # the first entry always gives a model
        return TrialResult(trial=brief, cut_short=True)

    groups = [fold_trainers(plan, samples, initial, trial, fold) for fold in trial.folds]
    try:
        runs = saved_runs(checkpoint) if checkpoint else _first_runs(groups, trial, initial)
        trainers = [trainer for group in groups for trainer in group]
        runs, cut_short = drive(trainers, runs, monitor, deadline=deadline)
    except (Diverged, np.linalg.LinAlgError) as error:
        return TrialResult.lost(brief, str(error))
    each = len(groups[0])
    folds = tuple(
        _fold_result(group, runs[number * each : (number + 1) * each], samples, initial)
        for number, group in enumerate(groups)
    )
    seconds = monitor.elapsed() - began
    return TrialResult(trial=brief, folds=folds, seconds=seconds, cut_short=bool(cut_short))
