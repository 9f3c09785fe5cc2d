"""A model's members run together, on scaled signals and one joint state."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.numerics import numerics
from netfit_engine.dynamics.history import state_after
from netfit_engine.dynamics.interface import Simulation
from netfit_engine.dynamics.observed import START_ROWS, Observed
from netfit_engine.model.model import Combine, Member, Model


def softmax(logits: Floats) -> Floats:
    powers: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def combine(outputs: Sequence[Floats], how: Combine, classifies: bool) -> Floats:
    """One output from each member's. A classifier's is the mean of their probabilities."""
    if classifies:
        outputs = [softmax(logits) for logits in outputs]
    elif how == "median":
        ranked, count = np.sort(ranking_keys(outputs), axis=0), len(outputs)
        outputs = list(ranked[(count - 1) // 2 : count // 2 + 1])
    return outputs[0] if len(outputs) == 1 else sum(outputs[1:], outputs[0]) / len(outputs)


def ranking_keys(outputs: Sequence[Floats]) -> Floats:
    """For the median, a member that has overflowed counts as the greatest."""
    stacked = np.asarray(outputs)
    return np.where(np.isfinite(stacked), stacked, np.inf)


def combined(model: Model, outputs: Sequence[Floats]) -> Floats:
    return combine(outputs, model.combine, bool(model.classes))


def run_members(
    model: Model,
    inputs: Floats,
    state: Floats | None,
    *,
    measured: Floats | None = None,
    keep_layers: bool = False,
) -> list[Simulation]:
    runs = []
    for number, member in enumerate(model.members):
        own = None if state is None else state[model.state_spans[number]]
        run = member.dynamics.simulate(
            member.weights, inputs, own, measured=measured, keep_layers=keep_layers
        )
        runs.append(run)
    return runs


def joint_state(runs: Sequence[Simulation]) -> Floats:
    return np.concatenate([run.state for run in runs])


def measurements(model: Model, targets: Floats) -> Floats:
    """What measurements say of the members' outputs. A label says nothing of the logits."""
    return np.full(targets.shape, np.nan) if model.classes else targets


def member_state(
    member: Member, inputs: Floats, measured: Floats, prior: Floats | None, min_history: int
) -> Floats:
    """An observer takes over from `prior` or, with none, from a start on the first rows."""
    dynamics, weights = member.dynamics, member.weights
    if not isinstance(dynamics, Observed):
        return _plant_state(member, inputs, measured, prior)
    if prior is None:
        rows = dynamics.start_rows or max(min_history, START_ROWS)
        start = _plant_state(replace(member, fit_window=0), inputs[:rows], measured[:rows], None)
        prior = dynamics.extended(start, measured[:rows])
        inputs, measured = inputs[rows:], measured[rows:]
    return dynamics.simulate(weights, inputs, prior, measured=measured).state


def _plant_state(member: Member, inputs: Floats, measured: Floats, prior: Floats | None) -> Floats:
    if not member.plant.state_size:
        return np.empty(0)
    return state_after(
        member.plant,
        member.weights,
        inputs,
        measured,
        mode=member.history,
        prior=prior,
        penalty=member.state_penalty,
        window=member.fit_window,
    )


def state_from_history(
    model: Model, inputs: Floats, targets: Floats, prior: Floats | None = None
) -> Floats:
    """The joint state after measured rows, where `prior` is the one before them."""
    measured, states = measurements(model, targets), []
    fits = prior is None and any(member.history == "fit" for member in model.members)
    with numerics() if fits else nullcontext():  # which costs less once than for each member
        for member, span in zip(model.members, model.state_spans, strict=True):
            own = None if prior is None else prior[span]
            states.append(member_state(member, inputs, measured, own, model.min_history))
    return np.concatenate(states)


def measurements_needed(model: Model) -> int:
    """How often a history must measure each target to start from, with no state before it."""
    if model.classes:
        return 0
    needs = [0]
    for member in model.members:
        if member.dynamics.memory:
            need = max(member.dynamics.output_lags, int(member.history == "fit"))
            needs.append(min(need, 1) if isinstance(member.dynamics, Observed) else need)
    return min(max(needs), model.min_history)
