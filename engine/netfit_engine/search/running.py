"""One trial."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netfit_engine.base.errors import Diverged
from netfit_engine.base.numerics import numerics
from netfit_engine.data.samples import Samples
from netfit_engine.fitting.runs import first_runs, kept_runs, schedules_for
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import GridSearch, Plan
from netfit_engine.search.policy import POLICY
from netfit_engine.search.stability import long_run
from netfit_engine.search.trials import FoldResult, Trial, TrialResult
from netfit_engine.training.checkpoint import saved_runs
from netfit_engine.training.loop import drive
from netfit_engine.training.monitor import Monitor
from netfit_engine.training.run import Run
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.trainer import Trainer


def fold_schedules(
    samples: Samples, initial: Model | None, trial: Trial, fold: int | None
) -> list[Schedule]:
    split = trial.validation.split(samples, fold)
    return schedules_for(trial.candidate.network, trial.training, split, initial)


def fold_trainers(
    plan: Plan, samples: Samples, initial: Model | None, trial: Trial, fold: int | None
) -> list[Trainer]:
    stops_early = isinstance(plan.method, GridSearch) and trial.training.validation > 0
    return [
        Trainer(schedule, trial.candidate.tuning, stops_early=stops_early)
        for schedule in fold_schedules(samples, initial, trial, fold)
    ]


def _first_runs(groups: Sequence[list[Trainer]], trial: Trial, initial: Model | None) -> list[Run]:
    if trial.runs:
        return [
            replace(run, stop_reason=None) if run.stop_reason == "max_iterations" else run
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
    if len(trainers[0].schedule.held_out_rows):
        pairs = zip(numbers, members, strict=True)
        outputs = [trainers[number].schedule.held_out_outputs(member) for number, member in pairs]
        error = trainers[0].held_out.squared_error(outputs)
    kept = tuple(runs[number] for number in numbers)
    training = trainers[0].training
    if not training.optimizer().traits.has_small_state:
        kept = tuple(replace(run, optimizer=None) for run in kept)
    long_runs = [long_run(member, samples) for member in members]
    stable = error < np.inf and all(each.stable for each in long_runs)
    if stable and samples.inputs.shape[1] and not training.horizon:
        error = max(error, *(each.error / POLICY.long_run_allowance for each in long_runs))
    count = sum(member.dynamics.weight_count for member in members)
    return FoldResult(
        runs=kept, weights=members[0].weights, weight_count=count, error=error, stable=stable
    )


@numerics()
def run_trial(
    plan: Plan,
    samples: Samples,
    initial: Model | None,
    trial: Trial,
    monitor: Monitor,
    checkpoint: bytes | None = None,
) -> TrialResult:
    """Raises only Paused. A trial that is cancelled or out of time gives its best so far."""
    began, brief = monitor.elapsed(), trial.replace(runs=(), weights=None)
    limits = (trial.deadline, None if trial.seconds is None else began + trial.seconds)
    deadline = min((limit for limit in limits if limit is not None), default=None)
    is_late = (deadline is not None and began >= deadline) or monitor.interruption() == "cancel"
    if is_late and trial.number and not checkpoint:  # the first candidate always gives a model
        return TrialResult(trial=brief, cut_short=True)

    groups = [fold_trainers(plan, samples, initial, trial, fold) for fold in trial.folds]
    try:
        runs = saved_runs(checkpoint) or _first_runs(groups, trial, initial)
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
