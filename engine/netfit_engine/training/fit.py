"""A whole training job: its runs, the choice among them, and the model with its metrics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from netfit_engine.model.metrics import score
from netfit_engine.model.model import Model
from netfit_engine.network.builders import build_graph
from netfit_engine.planning.plan import Plan
from netfit_engine.progress import HistoryEntry, Monitor, Outcome
from netfit_engine.samples import Samples
from netfit_engine.spec import Auto, Structure, Training
from netfit_engine.training.held_out import error_quantiles
from netfit_engine.training.loop import drive, saved_runs
from netfit_engine.training.problem import Problem, contiguous_rows, random_rows
from netfit_engine.training.serial import SERIAL_NOTE, rows_are_serial
from netfit_engine.training.trainer import Run, Trainer, Tuning

_GOOD_RUN = 2.0
"""A run joins the average if its error is within this factor of the best."""


def trainers_for(
    network: Structure | Auto,
    training: Training,
    problem: Problem,
    initial: Model | None,
    *,
    tuning: Tuning | None = None,
    stops_early: bool = True,
) -> list[Trainer]:
    """One for each run: every restart, or every member of the initial model."""
    trainer = partial(Trainer, problem=problem, tuning=tuning, stops_early=stops_early)
    if initial:
        from_zero = training.model_copy(update={"history": "zero"})
        return [
            trainer(
                member.graph,
                member.network,
                training=from_zero if member.history == "zero" else training,
                fits_state=member.history == "fit",
            )
            for member in initial.members
        ]
    assert not isinstance(network, Auto)
    graph = build_graph(network, problem.samples.inputs.shape[1], problem.samples.targets.shape[1])
    return [trainer(graph, network, training=training)] * (training.restarts or 1)


def first_runs(trainers: Sequence[Trainer], initial: Model | None) -> list[Run]:
    with np.errstate(all="ignore"):
        return [
            trainer.start(number, initial.members[number].weights if initial else None)
            for number, trainer in enumerate(trainers)
        ]


def _rank(run: Run) -> tuple[float, float]:
    """Errors of different stages do not compare, so runs that got further come first."""
    best = run.best
    if best.validation_error is not None:
        return 0.0, best.validation_error
    if best.stage.share is None:
        return 0.0, best.error
    return 1.0 + 1.0 / (best.stage.horizon or 0.5), best.error


def leader(runs: Sequence[Run]) -> int:
    return min(range(len(runs)), key=lambda number: _rank(runs[number]))


def reaches_goal(runs: list[Run]) -> bool:
    return any(run.stop_reason == "error_goal" for run in runs)


def kept_runs(trainers: Sequence[Trainer], runs: Sequence[Run], initial: Model | None) -> list[int]:
    """Every member of an initial model; otherwise a static network's good runs, or the best run."""
    if initial:
        return list(range(len(runs)))
    best, trainer = leader(runs), trainers[0]
    if trainer.recipe.graph.memory or not trainer.training.ensemble:
        return [best]
    bound = _GOOD_RUN * _rank(runs[best])[1]
    return [number for number, run in enumerate(runs) if _rank(run)[1] <= bound]


def problem_for(plan: Plan, samples: Samples, share: float) -> Problem:
    rows = len(samples.targets)
    if not share or rows < 2:
        return Problem(samples)
    if plan.dynamic or rows_are_serial(samples):
        return Problem(samples, contiguous_rows(samples, share))
    return Problem(samples, random_rows(rows, share, plan.request.training.seed))


def finish(plan: Plan, samples: Samples, model: Model) -> tuple[dict[str, object], tuple[str, ...]]:
    """The metrics and notes of a job that ends with this model."""
    horizon, room = (
        plan.request.training.horizon,
        max(map(len, samples.sequences)) - model.min_history,
    )
    metrics = score(model, samples, horizon=horizon and min(horizon, room))
    is_serial = not plan.dynamic and rows_are_serial(samples, model.members)
    return metrics.model_dump(mode="json"), (*plan.notes, *[SERIAL_NOTE] * is_serial)


def fit(
    plan: Plan,
    samples: Samples,
    initial: Model | None,
    monitor: Monitor,
    checkpoint: bytes | None = None,
) -> Outcome:
    """Raises Paused once it has saved a checkpoint at the monitor's request, or Diverged."""
    training = plan.request.training
    problem = problem_for(plan, samples, training.validation)
    trainers = trainers_for(plan.request.network, training, problem, initial)

    def report(runs: list[Run]) -> None:
        number = leader(runs)
        now, validation_error = runs[number].now, runs[number].now.validation_error
        entry = HistoryEntry(
            iteration=max(run.iteration for run in runs),
            error=trainers[number].shown(now),
            validation_error=validation_error if validation_error != np.inf else None,
            stage=str(now.stage),
            seconds=monitor.elapsed(),
        )
        monitor.report(entry)

    runs = saved_runs(checkpoint) if checkpoint else first_runs(trainers, initial)
    if not any(run.iteration for run in runs):
        report(runs)
    runs, cut_short = drive(
        trainers,
        runs,
        monitor,
        deadline=training.max_seconds,
        report=report,
        finished=(lambda runs: False) if initial else reaches_goal,
    )

    kept = [(trainers[number], runs[number]) for number in kept_runs(trainers, runs, initial)]
    model = model_of(kept, samples, initial)
    metrics, notes = finish(plan, samples, model)
    reason = cut_short or runs[leader(runs)].stop_reason or "error_goal"
    return Outcome(model, reason, metrics, notes)


@np.errstate(all="ignore")
def model_of(kept: Sequence[tuple[Trainer, Run]], samples: Samples, initial: Model | None) -> Model:
    members = tuple(trainer.member(run.best) for trainer, run in kept)
    warmup = max(trainer.recipe.warmup for trainer, _ in kept)
    how = initial.combine if initial else "mean"
    model = Model(samples.input_codings, samples.target_codings, members, warmup, combine=how)
    first = kept[0][0]
    same_rows = len({trainer.recipe.lead_in for trainer, _ in kept}) == 1
    if samples.is_classification or not (same_rows and len(first.recipe.held_out_rows)):
        return model
    outputs = [t.recipe.held_out_outputs(m) for (t, _), m in zip(kept, members, strict=True)]
    residuals = replace(first.held_out, how=how).residuals(outputs)
    return replace(model, held_out_errors=error_quantiles(residuals))
