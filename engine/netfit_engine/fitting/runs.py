"""A candidate's runs: their trainers, the ones that are kept, and the model that they make."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from netfit_engine.families.family import Family
from netfit_engine.model.model import Combine, Member, Model
from netfit_engine.planning.plan import InitialModel, Trainable
from netfit_engine.training.held_out import Validated
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.run import Run
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.schedules.colored import ColoredSchedule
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
    samples = split.samples
    if samples.is_disturbed_loop:  # the noise model covers every lead
        training = training.replace(horizon=None)

    def schedule(on: Callable[[Split], Schedule]) -> Schedule:
        real = on(split)
        needs_none = isinstance(real.network, Family) and real.network.models_its_noise
        if samples.undisturbed is None or training.noise == "white" or needs_none:
            return real
        cleaned = replace(split, samples=replace(samples, targets=samples.undisturbed))
        return ColoredSchedule(real, on(cleaned))

    if isinstance(network, InitialModel):
        assert initial
        return [schedule(partial(_continuing, m, training=training)) for m in initial.members]
    if samples.feedback:
        network = network.without_feedthrough()
    return [schedule(partial(network.schedule, training=training))] * training.restarts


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
        return [trainer.schedule.preferred(runs, best)]
    bound = _GOOD_RUN * _rank(runs[best])[1]
    return [number for number, run in enumerate(runs) if _rank(run)[1] <= bound]


def model_of(kept: Sequence[tuple[Trainer, Run]], how: Combine) -> Model:
    samples = kept[0][0].schedule.split.samples
    members = tuple(trainer.member(run.best) for trainer, run in kept)
    warmup = max(trainer.schedule.warmup for trainer, _ in kept)
    return Model(samples.input_codings, samples.target_codings, members, warmup, combine=how)


def with_findings(model: Model, kept: Sequence[tuple[Trainer, Run]]) -> Model:
    trainer, run = kept[0]
    return trainer.schedule.with_findings(model, run)


def validation_of(kept: Sequence[tuple[Trainer, Run]], how: Combine) -> list[Validated]:
    """The runs' outputs on their held-out rows, if they share some."""
    first = kept[0][0]
    same_rows = len({trainer.schedule.lead_in for trainer, _ in kept}) == 1
    if not (same_rows and len(first.schedule.held_out_rows)):
        return []
    outputs = [trainer.schedule.held_out_outputs(trainer.member(run.best)) for trainer, run in kept]
    return [(replace(first.held_out, how=how), outputs)]
