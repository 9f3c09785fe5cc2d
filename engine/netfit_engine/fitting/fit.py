"""A job that trains one network."""

import numpy as np

from netfit_engine.base.numerics import numerics
from netfit_engine.data.samples import Samples
from netfit_engine.fitting.outcome import Outcome, outcome_of
from netfit_engine.fitting.runs import first_runs, kept_runs, leader, model_of, schedules_for
from netfit_engine.fitting.serial import rows_are_serial
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan, SingleFit
from netfit_engine.training.checkpoint import saved_runs
from netfit_engine.training.loop import drive
from netfit_engine.training.monitor import HistoryEntry, Monitor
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
    schedules = schedules_for(network, training, _split(plan, samples), initial)
    trainers = [Trainer(schedule) for schedule in schedules]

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

    def is_finished(runs: list[Run]) -> bool:
        """One restart at the goal is enough, but an initial model keeps all its members."""
        return not initial and any(run.stop_reason == "error_goal" for run in runs)

    runs = saved_runs(checkpoint) or first_runs(trainers, initial)
    if not any(run.iteration for run in runs):
        report(runs)
    runs, cut_short = drive(
        trainers, runs, monitor, deadline=training.max_seconds, report=report, finished=is_finished
    )
    kept = [(trainers[number], runs[number]) for number in kept_runs(trainers, runs, initial)]
    reason = cut_short or runs[leader(runs)].stop_reason or "error_goal"
    return outcome_of(plan, samples, model_of(kept, samples, initial), reason)


def _split(plan: Plan, samples: Samples) -> Split:
    rows, training = len(samples.targets), plan.method.training
    if not training.validation or rows < 2:
        return Split(samples)
    if plan.dynamic or rows_are_serial(samples):
        return Split(samples, contiguous_rows(samples, training.validation))
    return Split(samples, random_rows(rows, training.validation, training.seed))
