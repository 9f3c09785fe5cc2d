"""How a dynamic network behaves in runs longer, and on inputs other, than it was judged on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.samples import Samples
from netfit_engine.families.family import Family
from netfit_engine.model.ensemble import measurements, member_state
from netfit_engine.model.model import Member, Model

_LEAST_STEPS = 4000
_MOST_STEPS = 30_000
_HISTORY = 50
_RUNAWAY = 50.0
"""Times the largest target: far above any overshoot, and soon passed by real growth."""
_PROBES = ((1.0, -1), (-1.0, 1), (1.3, 1))
"""The training input's gain and its direction in time."""


class LongRun(NamedTuple):
    stable: bool
    error: float
    """The mean squared error of one free run through the longest sequence. A slow drift shows
    here, though it may not in short stretches."""


def _record(samples: Samples) -> tuple[Floats, Floats]:
    longest = max(samples.sequences, key=len)
    rows = slice(longest.start, min(longest.stop, longest.start + _MOST_STEPS))
    return samples.inputs[rows], samples.targets[rows]


def _start(member: Member, samples: Samples) -> tuple[int, Floats]:
    """The rows of history that the record begins with, and the state after them."""
    inputs, targets = _record(samples)
    model = Model(samples.input_codings, samples.target_codings, (member,))
    past = max(min(_HISTORY, len(inputs) // 4), member.dynamics.memory)
    return past, member_state(
        member, inputs[:past], measurements(model, targets[:past]), None, past
    )


def long_run(member: Member, samples: Samples) -> LongRun:
    if not member.dynamics.is_recurrent:
        return LongRun(True, 0.0)
    (inputs, targets), (past, state) = _record(samples), _start(member, samples)
    error, measured = 0.0, ~np.isnan(targets[past:])
    if measured.any() and not samples.is_classification:
        outputs = member.dynamics.simulate(member.weights, inputs[past:], state).outputs
        error = float(np.mean((outputs - targets[past:])[measured] ** 2))

    repeated = inputs.take(np.arange(max(len(inputs), _LEAST_STEPS)), axis=0, mode="wrap")
    # A sign flip about the mean can leave the range of a skewed input, where nothing is known.
    low, high = 1.3 * inputs.min(axis=0, initial=0.0), 1.3 * inputs.max(axis=0, initial=0.0)
    probes = (np.clip(gain * repeated[::direction], low, high) for gain, direction in _PROBES)
    runs = (member.dynamics.simulate(member.weights, probe, state).outputs for probe in probes)
    # An integrator's level may go anywhere, so it is judged by its rate.
    order = 1 if isinstance(member.network, Family) and member.network.integrates else 0
    bound = _RUNAWAY * np.nanmax(np.abs(np.diff(targets, order, axis=0)), initial=1e-3)
    is_bounded = all((np.abs(np.diff(run, order, axis=0)) < bound).all() for run in runs)
    return LongRun(is_bounded and error < np.inf, error)


def disagreement(members: Sequence[Member], samples: Samples) -> float:
    """A typical member's mean squared distance from their median, on the input played backwards."""
    probe = _record(samples)[0][::-1]
    runs = np.array(
        [m.dynamics.simulate(m.weights, probe, _start(m, samples)[1]).outputs for m in members]
    )
    return float(np.median(((runs - np.median(runs, axis=0)) ** 2).mean(axis=(1, 2))))
