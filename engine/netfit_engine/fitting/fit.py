"""A job that trains one network."""

import numpy as np

from netfit_engine.base.numerics import numerics
from netfit_engine.data.samples import Samples
from netfit_engine.fitting.assessment import Unseen, reserve_for
from netfit_engine.fitting.outcome import Outcome, outcome_of
from netfit_engine.fitting.phases import train_in_phases
from netfit_engine.fitting.runs import (
    first_runs,
    leader,
    model_of,
    schedules_for,
    validation_of,
)
from netfit_engine.fitting.serial import rows_are_serial
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan, SingleFit
from netfit_engine.training.checkpoint import saved_runs
from netfit_engine.training.monitor import HistoryEntry, Monitor
from netfit_engine.training.options import Training
from netfit_engine.training.run import Run
from netfit_engine.training.split import Split, contiguous_rows, random_rows
from netfit_engine.training.trainer import Trainer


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
    contiguous = plan.dynamic or rows_are_serial(samples)
    reserve = reserve_for(plan, samples, contiguous)
    split = _split(reserve.known, training, contiguous)

    def trainers_on(split: Split) -> list[Trainer]:
        return [Trainer(schedule) for schedule in schedules_for(network, training, split, initial)]

    def report(runs: list[Run]) -> None:
        now = runs[leader(runs)].now
        entry = HistoryEntry(
            iteration=max(run.iteration for run in runs),
            error=training.measured(now.error, now.count),
            validation_error=now.validation_error if now.validation_error != np.inf else None,
            stage=str(now.stage),
            seconds=monitor.elapsed(),
        )
        monitor.report(entry)

    trainers = trainers_on(split)
    runs = saved_runs(checkpoint) or first_runs(trainers, initial)
    if not any(run.iteration for run in runs):
        report(runs[: len(trainers)])
    on_all_rows = (lambda: trainers_on(reserve.widened(split))) if reserve.rows.any() else None
    tested, final, cut_short = train_in_phases(
        trainers, on_all_rows, runs, initial, monitor, deadline=training.max_seconds, report=report
    )
    runs, how = [run for _, run in final], initial.combine if initial else "mean"
    reason = cut_short or runs[leader(runs)].stop_reason or "error_goal"
    unseen = Unseen(model_of(tested, how), reserve, validation_of(tested, how))
    return outcome_of(plan, model_of(final, how), initial, unseen, reason)


def _split(samples: Samples, training: Training, contiguous: bool) -> Split:
    rows = len(samples.targets)
    if not training.validation or rows < 2:
        return Split(samples)
    if contiguous:
        return Split(samples, contiguous_rows(samples, training.validation))
    return Split(samples, random_rows(rows, training.validation, training.seed))
