"""A candidate's runs: their trainers, the ones that are kept, and the model that they make."""

from collections.abc import Sequence
from dataclasses import replace

from netfit_engine.data.samples import Samples
from netfit_engine.families.family import Family
from netfit_engine.model.model import Member, Model
from netfit_engine.planning.plan import InitialModel, Trainable
from netfit_engine.training.held_out import error_quantiles
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.run import Run
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.schedules.layered import layered_schedule
from netfit_engine.training.schedules.state_space import StateSpaceSchedule
from netfit_engine.training.split import Split
from netfit_engine.training.trainer import Trainer

_GOOD_RUN = 2.0
"""A run joins the average if its error is within this factor of the best."""


def schedules_for(
    network: Trainable, training: FilledTraining, split: Split, initial: Model | None
) -> list[Schedule]:
    """One for each run: every restart, or every member of the initial model."""
    if isinstance(network, InitialModel):
        assert initial
        return [_continuing(member, split, training) for member in initial.members]
    return [network.schedule(split, training)] * training.restarts


def _continuing(member: Member, split: Split, training: FilledTraining) -> Schedule:
    if member.history == "zero":
        training = training.replace(history="zero")
    if isinstance(member.network, Family):
        return member.network.schedule(split, training)
    if member.history == "fit":
        return StateSpaceSchedule(member.graph, None, split, training)
    return layered_schedule(member.graph, None, split, training)


def first_runs(trainers: Sequence[Trainer], initial: Model | None) -> list[Run]:
    return [
        trainer.start(number, initial.members[number].weights if initial else None)
        for number, trainer in enumerate(trainers)
    ]


def _rank(run: Run) -> tuple[float, float]:
    """Errors of different stages do not compare, so runs that got further come first."""
    best = run.best
    if best.validation_error is not None:
        return 0.0, best.validation_error
    if best.stage.is_last:
        return 0.0, best.error
    return 1.0 + 1.0 / (best.stage.horizon or 0.5), best.error


def leader(runs: Sequence[Run]) -> int:
    return min(range(len(runs)), key=lambda number: _rank(runs[number]))


def kept_runs(trainers: Sequence[Trainer], runs: Sequence[Run], initial: Model | None) -> list[int]:
    """Every member of an initial model; otherwise a static network's good runs, or the best run."""
    if initial:
        return list(range(len(runs)))
    best, trainer = leader(runs), trainers[0]
    if trainer.schedule.dynamics.memory or not trainer.training.ensemble:
        return [best]
    bound = _GOOD_RUN * _rank(runs[best])[1]
    return [number for number, run in enumerate(runs) if _rank(run)[1] <= bound]


def model_of(kept: Sequence[tuple[Trainer, Run]], samples: Samples, initial: Model | None) -> Model:
    members = tuple(trainer.member(run.best) for trainer, run in kept)
    schedules = [trainer.schedule for trainer, _ in kept]
    warmup = max(schedule.warmup for schedule in schedules)
    how = initial.combine if initial else "mean"
    model = Model(samples.input_codings, samples.target_codings, members, warmup, combine=how)
    model = replace(model, domain=initial.domain) if initial else model
    same_rows = len({schedule.lead_in for schedule in schedules}) == 1
    if samples.is_classification or not (same_rows and len(schedules[0].held_out_rows)):
        return model
    outputs = [s.held_out_outputs(member) for s, member in zip(schedules, members, strict=True)]
    residuals = replace(kept[0][0].held_out, how=how).residuals(outputs)
    return replace(model, held_out_errors=error_quantiles(residuals))
