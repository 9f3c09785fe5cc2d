"""One trial."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from netfit_engine.base.errors import Diverged
from netfit_engine.base.interruption import interruptible
from netfit_engine.base.numerics import numerics
from netfit_engine.data.samples import Samples
from netfit_engine.fitting.assessment import reserve_for
from netfit_engine.fitting.phases import Trained, train_in_phases
from netfit_engine.fitting.runs import first_runs, kept_runs, schedules_for, validation_of
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import GridSearch, Plan
from netfit_engine.search.policy import POLICY
from netfit_engine.search.stability import long_run
from netfit_engine.search.trials import FoldResult, Trial, TrialResult
from netfit_engine.training.checkpoint import saved_runs
from netfit_engine.training.loop import drive
from netfit_engine.training.monitor import Interrupted, Monitor, stop_check
from netfit_engine.training.run import Run
from netfit_engine.training.split import Reserve, Split
from netfit_engine.training.stopping import RELATIVE_CHANGE
from netfit_engine.training.trainer import Trainer


def trainers_on(plan: Plan, split: Split, initial: Model | None, trial: Trial) -> list[Trainer]:
    schedules = schedules_for(trial.candidate.network, trial.training, split, initial)
    if isinstance(plan.method, GridSearch):
        return [Trainer(each, stops_early=trial.training.validation > 0) for each in schedules]
    change = POLICY.least_change if plan.dynamic else RELATIVE_CHANGE
    tuning = trial.candidate.tuning
    return [Trainer(each, tuning, stops_early=False, relative_change=change) for each in schedules]


def trained_by(plan: Plan, reserve: Reserve, initial: Model | None, result: TrialResult) -> Trained:
    """The runs of a trial's first fold, with their trainers."""
    trial, fold = result.trial, result.folds[0]
    split = trial.validation.split(reserve.known, trial.folds[0])

    def paired(split: Split, runs: Sequence[Run]) -> list[tuple[Trainer, Run]]:
        return list(zip(trainers_on(plan, split, initial, trial), runs, strict=False))

    if not fold.tested_runs:
        both = paired(split, fold.runs)
        return Trained(both, both, None)
    return Trained(paired(split, fold.tested_runs), paired(reserve.widened(split), fold.runs), None)


def _first_runs(groups: Sequence[list[Trainer]], trial: Trial, initial: Model | None) -> list[Run]:
    if trial.runs and trial.kind == "final":
        return list(trial.runs)
    if trial.runs:
        return [
            replace(run, stop_reason=None) if run.stop_reason == "max_iterations" else run
            for run in trial.runs
        ]
    if trial.weights is not None and not trial.candidate.tuning.untrained:
        return [groups[0][0].start(0, trial.weights)]
    return first_runs([trainer for group in groups for trainer in group], initial)


def _fold_result(kept: Sequence[tuple[Trainer, Run]], samples: Samples) -> FoldResult:
    members, training = [trainer.member(run.best) for trainer, run in kept], kept[0][0].training
    error = float(np.mean([run.best.error for _, run in kept]))
    for held_out, outputs in validation_of(kept, "mean"):
        error = held_out.squared_error(outputs)
    long_runs = [long_run(member, samples) for member in members]
    stable = error < np.inf and all(each.stable for each in long_runs)
    looks_ahead = training.horizon or samples.is_disturbed_loop
    runs_free = stable and samples.inputs.shape[1] and not looks_ahead
    return FoldResult(
        runs=_portable(kept),
        weight_count=sum(member.dynamics.weight_count for member in members),
        held_out_error=error,
        stable=stable,
        long_run_error=max(each.error for each in long_runs) if runs_free else 0.0,
    )


def _portable(kept: Sequence[tuple[Trainer, Run]]) -> tuple[Run, ...]:
    is_small = kept[0][0].training.optimizer().traits.has_small_state
    return tuple(run if is_small else replace(run, optimizer=None) for _, run in kept)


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
    is_first = not (trial.number or trial.round)  # it always gives a model
    if is_late and not (is_first or checkpoint):
        return TrialResult(trial=brief, cut_short=True)

    reserve = reserve_for(plan, samples, trial.validation.contiguous)
    splits = [trial.validation.split(reserve.known, fold) for fold in trial.folds]
    groups = [trainers_on(plan, split, initial, trial) for split in splits]
    try:
        with nullcontext() if is_first else interruptible(stop_check(monitor, deadline)):
            runs = saved_runs(checkpoint) or _first_runs(groups, trial, initial)
        if trial.kind == "final" and reserve.rows.any():
            trainers = groups[0][: len(trial.runs) or None]
            on_all_rows = partial(trainers_on, plan, reserve.widened(splits[0]), initial, trial)
            tested, final, cut_short = train_in_phases(
                trainers, on_all_rows, runs, initial, monitor, began=began, deadline=deadline
            )
            folds = [_fold_result(final, samples)]
            if final is not tested:
                folds = [folds[0].replace(tested_runs=_portable(tested))]
        else:
            trainers = [trainer for group in groups for trainer in group]
            runs, cut_short = drive(trainers, runs, monitor, deadline=deadline)
            folds = _fold_results(groups, runs, initial, reserve.known)
    except Interrupted:
        return TrialResult(trial=brief, cut_short=True)
    except (Diverged, np.linalg.LinAlgError) as error:
        return TrialResult.lost(brief, str(error))
    seconds = monitor.elapsed() - began
    return TrialResult(trial=brief, folds=tuple(folds), seconds=seconds, cut_short=bool(cut_short))


def _fold_results(
    groups: Sequence[list[Trainer]], runs: list[Run], initial: Model | None, samples: Samples
) -> list[FoldResult]:
    results = []
    for number, trainers in enumerate(groups):
        own = runs[number * len(trainers) : (number + 1) * len(trainers)]
        kept = [(trainers[n], own[n]) for n in kept_runs(trainers, own, initial)]
        results.append(_fold_result(kept, samples))
    return results
