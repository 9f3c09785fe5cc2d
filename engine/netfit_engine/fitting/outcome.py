"""What a job ends with."""

from dataclasses import dataclass, replace
from typing import Literal

from netfit_engine.base.schema import Schema
from netfit_engine.data.clock import evenly
from netfit_engine.data.selection import LeftOut
from netfit_engine.fitting.assessment import Unseen, assess
from netfit_engine.fitting.closing import (
    BRIEF_SECONDS,
    affordable,
    allowed_seconds,
    scoring_seconds,
)
from netfit_engine.fitting.domain import domain_of
from netfit_engine.fitting.serial import SERIAL_NOTE, rows_are_serial
from netfit_engine.model.metrics import score
from netfit_engine.model.model import Model
from netfit_engine.model.warnings import model_warnings
from netfit_engine.planning.calendar import with_signals
from netfit_engine.planning.plan import Plan
from netfit_engine.seasons.periods import best_period
from netfit_engine.training.monitor import MeasureName, StopReason


class LeaderboardRow(Schema):
    candidate: str
    """A short description, such as `narx, 10 hidden, input delays 0-3, output delays 1-3`."""
    settings: dict[str, object]
    """The request fields that give this candidate."""
    weights: int
    iterations: int
    trials: int
    seconds: float
    validation_error: float | None
    """The held-out RMSE of the scaled targets. For classes: the share of wrong labels, plus a
    quarter of the probabilities' mean squared error."""
    status: Literal["running", "chosen", "dropped", "unstable", "failed"]
    measure: MeasureName | None = None
    held_out: float | None = None
    """The same error in that measure, as in the job's history."""


@dataclass(frozen=True)
class Outcome:
    model: Model
    stop_reason: StopReason
    metrics: dict[str, object]
    """Plain JSON."""
    notes: tuple[str, ...] = ()
    """What the user should know of the data or the fit."""
    leaderboard: tuple[LeaderboardRow, ...] = ()
    choice: str | None = None
    """What a search chose, and why."""
    left_out: tuple[LeftOut, ...] = ()
    """The bad readings, which the plan did not know of."""


def outcome_of(
    plan: Plan,
    model: Model,
    initial: Model | None,
    unseen: Unseen,
    reason: StopReason,
    leaderboard: tuple[LeaderboardRow, ...] = (),
    choice: str | None = None,
) -> Outcome:
    samples, training = unseen.reserve.samples, plan.method.training
    notes = list(plan.notes)
    serial = plan.dynamic or rows_are_serial(samples, model.members)
    if serial and not (plan.dynamic or (plan.family and plan.family.models_noise)):
        notes.append(SERIAL_NOTE)
    if not plan.preset:
        model = replace(model, domain=initial.domain if initial else None)
        on_the_beat = replace(samples, inputs=evenly(samples.inputs, plan.clock))
        model = replace(model, domain=domain_of(model, on_the_beat, serial=serial))
    seconds = BRIEF_SECONDS if reason == "cancelled" else allowed_seconds(training.max_seconds)
    share = seconds / scoring_seconds([member.plant for member in model.members], samples)
    reserve = affordable(plan, unseen.reserve, share, model.min_history)
    if (scored := reserve.samples) is not samples:
        notes.append(
            f"To end in time, the model was scored and assessed on {len(scored.targets):,} of the "
            f"{len(samples.targets):,} rows. Evaluate it to score them all."
        )
    season = best_period(samples) or plan.clock.season
    model = replace(model, clock=plan.clock.replace(season=season), calendar=samples.calendar)
    model, held_out, findings = assess(plan, model, initial, unseen._replace(reserve=reserve))
    if model.calendar:
        scored = with_signals(scored, model.calendar)
    room = max(map(len, scored.sequences)) - model.min_history
    metrics = score(model, scored, horizon=training.horizon and min(training.horizon, room))
    shown = {"held_out": held_out, **metrics.model_dump(mode="json")}
    said = tuple(dict.fromkeys([*notes, *findings, *model_warnings(model)]))
    return Outcome(model, reason, shown, said, leaderboard, choice, samples.left_out)
