"""Where a plan starts, so that a loop settles with no offset.

A loop ends on its setpoint only if, once plant and inputs stand still, the forecast stays on the
measurement. A prediction's does not, in three ways:

- An observer's disturbances fade. Here all that it would give the fast one goes to the slow one,
  which lasts.
- An observer starts with no disturbance. Here it starts with any that the first rows clearly show.
- A member with no observer, or one so slow that it nearly integrates, keeps missing by the same
  amount. Here it remembers its mean miss, and expects it again at every step.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.base.errors import InvalidInput
from netfit_engine.dynamics.observed import START_ROWS, Observed
from netfit_engine.kernels.observer import FAST, PREDICTED, SLOW
from netfit_engine.model.ensemble import member_state
from netfit_engine.model.model import Member, Model
from netfit_engine.model.query import State
from netfit_engine.model.start import Measured, Past

_MEMORY = 0.85
"""The share of the mean miss that each step keeps."""
_CLEAR = 3.0
"""In standard errors."""
_NUDGE = 0.01
_TAKE_UP = 15
"""The time constant, in steps, with which an observer should take up an offset."""
_MOST_GAIN = 0.3
_TOO_SLOW = 0.3
_SPARSE = 0.3


def with_lasting_disturbances(model: Model) -> tuple[Model, Mask]:
    """And for each member, whether it is still blind to an offset."""
    members = [_lasting(m) if isinstance(m.dynamics, Observed) else m for m in model.members]
    is_blind = np.array([_taken_up(member).min() < _TOO_SLOW for member in members])
    return replace(model, members=tuple(members)), is_blind


def _lasting(member: Member) -> Member:
    """A record with no disturbances leaves an observer slow to see one, so that is sped up too."""
    assert isinstance(member.dynamics, Observed)
    parts, gains = member.dynamics.parts, member.dynamics.observer.gains.copy()
    gains[..., parts[SLOW]] += gains[..., parts[FAST]]
    gains[..., parts[FAST]] = 0.0
    observer = member.dynamics.observer._replace(gains=gains, slow_decay=1.0)
    lasting = replace(member, dynamics=Observed(member.plant, observer))
    for target, factor in enumerate(-1.0 / np.log(1.0 - _taken_up(lasting).clip(0.1, 0.9))):
        own = gains[target, 0, parts[SLOW]]
        own *= max(min(factor, _MOST_GAIN / max(abs(own[target]), 1e-9)), 1.0)
    return lasting


def _taken_up(member: Member) -> Floats:
    """For each target, the share of an offset that soon becomes its slow disturbance."""
    dynamics, still = member.dynamics, np.zeros((_TAKE_UP, member.plant.inputs))
    if not isinstance(dynamics, Observed):
        return np.zeros(dynamics.outputs)
    state = dynamics.extended(np.zeros(member.plant.state_size), np.zeros((1, dynamics.outputs)))
    shifted = dynamics.simulate(member.weights, still, state).outputs + _NUDGE
    state = dynamics.simulate(member.weights, still, state, measured=shifted).state
    return np.asarray(np.nan_to_num(state[dynamics.parts[SLOW]] / _NUDGE))


class Start(NamedTuple):
    state: Floats
    misses: Floats | None
    """If any member keeps them: for each, the running means of its misses, with 0 for a step that
    was not measured, and then the shares of such steps."""
    biases: list[Floats | float]
    """What to add to each member's free run."""


def start_of(
    model: Model, past: Past, given: State | None, keeps_misses: Mask, inputs: Floats
) -> Start:
    """`past` is where a prediction would start, and `inputs` are the steps ahead."""
    assert past.state is not None
    state, misses, biases = past.state.copy(), _given_misses(model, given), []
    measured = past.measured
    if measured and measured.prior is None:
        misses[:] = 0.0
    for number, (member, span) in enumerate(zip(model.members, model.state_spans, strict=True)):
        own = measured and measured._replace(
            prior=None if measured.prior is None else measured.prior[span]
        )
        bias: Floats | float = 0.0
        if keeps_misses[number]:
            if own:
                state[span], misses[number] = _after_misses(
                    member, own, misses[number], model.min_history
                )
            bias = _expected_misses(member, state[span], inputs, misses[number])
        elif own and own.prior is None:
            shifted = _start_with_offset(member, own, model.min_history)
            state[span] = state[span] if shifted is None else shifted
        biases.append(bias)
    return Start(state, misses.ravel() if keeps_misses.any() else None, biases)


def _given_misses(model: Model, state: State | None) -> Floats:
    shape = len(model.members), 2, len(model.targets)
    if state is None or state.misses is None:
        return np.zeros(shape)
    with suppress(TypeError, ValueError, OverflowError):
        if np.isfinite(misses := np.array(state.misses, np.float64).reshape(shape)).all():
            return misses
    raise InvalidInput(
        "The state's misses do not fit this model. Pass it back as the last plan gave it.",
        "/state/misses",
    )


def _start_with_offset(member: Member, measured: Measured, min_history: int) -> Floats | None:
    """An observed member's state after a whole history, if its first rows show an offset."""
    dynamics, (inputs, targets, _) = member.dynamics, measured
    assert isinstance(dynamics, Observed)
    rows = max(min_history, START_ROWS)
    offset = _clear_offset(member, inputs[:rows], targets[:rows], min_history)
    if not offset.any():
        return None
    state = member_state(member, inputs[:rows], targets[:rows] - offset, None, min_history)
    state[dynamics.parts[SLOW]] += offset
    state[dynamics.parts[PREDICTED]] += offset
    return member_state(member, inputs[rows:], targets[rows:], state, min_history)


def _clear_offset(member: Member, inputs: Floats, targets: Floats, min_history: int) -> Floats:
    """That which, taken off the targets, lets the first half of the rows best forecast the rest."""
    half, count = max(len(inputs) // 2, min_history), targets.shape[1]
    is_known = ~np.isnan(targets[half:])
    if is_known.sum() <= 2 * count:
        return np.zeros(count)

    def misses(offset: Floats) -> Floats:
        state = member_state(member, inputs[:half], targets[:half] - offset, None, min_history)
        run = member.dynamics.simulate(member.weights, inputs[half:], state)
        return np.asarray((targets[half:] - offset - run.outputs)[is_known])

    plain = misses(np.zeros(count))
    slopes = np.column_stack([plain - misses(x) for x in _NUDGE * np.eye(count)]) / _NUDGE
    if not np.isfinite(slopes).all():
        return np.zeros(count)
    offset = np.linalg.lstsq(slopes, plain, rcond=1e-3)[0]
    explained = float(np.square(slopes @ offset).sum())
    noise = float(np.square(plain - slopes @ offset).sum()) / (len(plain) - count)
    if explained <= _CLEAR**2 * count * noise + 1e-12:
        return np.zeros(count)
    return np.asarray(offset * (1.0 - _CLEAR**2 * count * noise / explained))


def _after_misses(
    member: Member, measured: Measured, means: Floats, min_history: int
) -> tuple[Floats, Floats]:
    """The member's state and running means after these rows, from those before them."""
    inputs, targets, state = measured
    if state is None:
        rows = max(min(len(inputs) // 2, START_ROWS), min_history)
        state = member_state(member, inputs[:rows], targets[:rows], None, min_history)
        inputs, targets = inputs[rows:], targets[rows:]
    weights = (1.0 - _MEMORY) * _MEMORY ** np.arange(len(inputs))[::-1]
    kept, unmeasured = _MEMORY ** len(inputs) * means, weights @ np.isnan(targets)
    fed = targets if _takes_measurements(member, kept[1] + unmeasured) else None
    run = member.dynamics.simulate(member.weights, inputs, state, measured=fed)
    misses = np.nan_to_num(targets - run.outputs, posinf=0.0, neginf=0.0)
    return run.state, kept + np.array([weights @ misses, unmeasured])


def _takes_measurements(member: Member, unmeasured: Floats) -> bool:
    """With no observer, one measured lag among predicted ones would read as a sudden move."""
    return isinstance(member.dynamics, Observed) or bool(unmeasured.max() < _SPARSE)


def _expected_misses(member: Member, state: Floats, inputs: Floats, means: Floats) -> Floats:
    """What to add to a free run. Each miss also corrects the state, and those add up."""
    per_step, unmeasured = means
    free = member.dynamics.simulate(member.weights, inputs, state).outputs
    measured = np.full_like(free, np.nan)
    if _takes_measurements(member, unmeasured):
        measured[0] = free[0] + per_step
    corrected = member.dynamics.simulate(member.weights, inputs, state, measured=measured).outputs
    per_measurement = per_step / np.maximum(1.0 - unmeasured, 1e-9)
    return np.asarray(per_measurement + np.cumsum(corrected - free, axis=0))
