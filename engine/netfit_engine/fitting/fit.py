"""A job that trains one network."""

from contextlib import suppress
from math import sqrt

import numpy as np

from netfit_engine.base.interruption import interruptible
from netfit_engine.base.numerics import numerics
from netfit_engine.data.samples import Samples
from netfit_engine.families.family import Family
from netfit_engine.fitting.assessment import Unseen, reserve_for
from netfit_engine.fitting.closing import (
    BRIEF_SECONDS,
    affordable,
    scoring_seconds,
    training_seconds,
)
from netfit_engine.fitting.measure import Measure
from netfit_engine.fitting.outcome import Outcome, outcome_of
from netfit_engine.fitting.phases import Trained, train_in_phases
from netfit_engine.fitting.runs import (
    first_runs,
    leader,
    model_of,
    schedules_for,
    validation_of,
    with_findings,
)
from netfit_engine.fitting.serial import rows_are_serial
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan, SingleFit
from netfit_engine.training.checkpoint import saved_runs
from netfit_engine.training.monitor import HistoryEntry, Interrupted, Monitor, stop_check
from netfit_engine.training.options import Training
from netfit_engine.training.run import Run
from netfit_engine.training.split import Split, contiguous_rows, random_rows
from netfit_engine.training.trainer import Trainer

_START_OVER_CLOSING = 30
"""The dearest start takes about this many times as long as scoring the same rows."""


@numerics()
def fit(
    plan: Plan,
    samples: Samples,
    initial: Model | None,
    monitor: Monitor,
    checkpoint: bytes | None = None,
) -> Outcome:
    """Raises Paused once it has saved a checkpoint at the monitor's request, or Diverged."""
    assert isinstance(plan.method, SingleFit)
    network, training = plan.method.network, plan.method.training
    models_noise = plan.family is not None and plan.family.models_noise
    contiguous = plan.dynamic or (not models_noise and rows_are_serial(samples))
    reserve = reserve_for(plan, samples, contiguous)
    split = _split(reserve.known, training, contiguous)

    def trainers_on(split: Split) -> list[Trainer]:
        return [Trainer(schedule) for schedule in schedules_for(network, training, split, initial)]

    measure = Measure.of(samples, is_search=False)

    def report(runs: list[Run]) -> None:
        now = runs[leader(runs)].now
        entry = HistoryEntry(
            iteration=max(run.iteration for run in runs),
            error=training.measured(now.error, now.count),
            validation_error=now.validation_error if now.validation_error != np.inf else None,
            stage=str(now.stage),
            seconds=monitor.elapsed(),
        )
        if isinstance(network, Family) and network.integrates:  # it trains on scaled changes
            changes = entry.replace(measure="scaled_rmse", training=sqrt(now.error))
            monitor.report(measure.added_to(entry) if training.validation else changes)
        else:
            monitor.report(measure.added_to(entry, now.error))

    trainers = trainers_on(split)
    members = [trainer.schedule.dynamics for trainer in trainers]
    if deadline := training.max_seconds:
        kept = members[:1] if plan.dynamic and not initial else members
        deadline = training_seconds(deadline, kept, samples)
    try:
        with interruptible(stop_check(monitor, deadline)):
            runs = saved_runs(checkpoint) or first_runs(trainers, initial)
    except Interrupted as interrupted:  # a start on a few rows still gives a model
        share = BRIEF_SECONDS / (_START_OVER_CLOSING * scoring_seconds(members[:1], samples))
        trainers = trainers_on(Split(affordable(plan, reserve, share).known))
        trainers = trainers if initial else trainers[:1]
        started = list(zip(trainers, first_runs(trainers, initial), strict=True))
        tested, final, cut_short = Trained(started, started, interrupted.reason)
        report([run for _, run in started])
    else:
        if not any(run.iteration for run in runs):
            report(runs[: len(trainers)])
        on_all_rows = (lambda: trainers_on(reserve.widened(split))) if reserve.rows.any() else None
        tested, final, cut_short = train_in_phases(
            trainers, on_all_rows, runs, initial, monitor, deadline=deadline, report=report
        )
    runs, how = [run for _, run in final], initial.combine if initial else "mean"
    reason = cut_short or runs[leader(runs)].stop_reason or "error_goal"
    unseen = Unseen(model_of(tested, how), reserve, validation_of(tested, how))
    model = unseen.model if final is tested else model_of(final, how)
    model = with_findings(model, final)
    if reason != "cancelled":
        with suppress(Interrupted), interruptible(stop_check(monitor)):
            return outcome_of(plan, model, initial, unseen, reason)
    return outcome_of(plan, model, initial, unseen, "cancelled")


def _split(samples: Samples, training: Training, contiguous: bool) -> Split:
    rows = len(samples.targets)
    if not training.validation or rows < 2:
        return Split(samples)
    if contiguous:
        return Split(samples, contiguous_rows(samples, training.validation))
    return Split(samples, random_rows(rows, training.validation, training.seed))
