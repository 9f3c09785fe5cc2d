"""What a job ends with."""

from dataclasses import dataclass, replace
from typing import Literal

from netfit_engine.base.schema import Schema
from netfit_engine.data.samples import Samples
from netfit_engine.data.selection import LeftOut
from netfit_engine.fitting.domain import domain_of
from netfit_engine.fitting.serial import SERIAL_NOTE, rows_are_serial
from netfit_engine.model.metrics import score
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan
from netfit_engine.training.monitor import StopReason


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
    samples: Samples,
    model: Model,
    reason: StopReason,
    leaderboard: tuple[LeaderboardRow, ...] = (),
    choice: str | None = None,
) -> Outcome:
    horizon = plan.method.training.horizon
    room = max(map(len, samples.sequences)) - model.min_history
    metrics = score(model, samples, horizon=horizon and min(horizon, room))
    notes = list(plan.notes)
    serial = plan.dynamic or rows_are_serial(samples, model.members)
    if serial and not plan.dynamic:
        notes.append(SERIAL_NOTE)
    model = replace(model, domain=None if plan.preset else domain_of(model, samples, serial=serial))
    model = replace(model, clock=plan.clock)
    shown = metrics.model_dump(mode="json")
    return Outcome(model, reason, shown, tuple(notes), leaderboard, choice, samples.left_out)
