"""How a dynamic network behaves in runs longer, and on inputs other, than it was judged on."""

from typing import NamedTuple

import numpy as np

from netfit_engine.data.samples import Samples
from netfit_engine.families.family import Family
from netfit_engine.model.ensemble import member_state
from netfit_engine.model.model import Member

_LEAST_STEPS = 4000
_MOST_STEPS = 30_000
_HISTORY = 20
_LONG = 2000
_RUNAWAY = 50.0
"""Times the largest target: far above any overshoot, and soon passed by real growth."""
_PROBES = ((1.0, -1), (-1.0, 1), (1.3, 1))
"""The training input's gain and its direction in time."""


class LongRun(NamedTuple):
    stable: bool
    error: float
    """The mean squared error of a free run through the longest sequence. A slow drift shows
    here, though it may not in short stretches."""


def long_run(member: Member, samples: Samples) -> LongRun:
    if not member.dynamics.is_recurrent:
        return LongRun(True, 0.0)
    longest = max(samples.sequences, key=len)
    rows = slice(longest.start, min(longest.stop, longest.start + _MOST_STEPS))
    inputs, targets, weights = samples.inputs[rows], samples.targets[rows], member.weights
    past = max(min(_HISTORY, len(inputs) // 4), member.dynamics.memory)
    measured = np.full(targets.shape, np.nan) if samples.is_classification else targets
    # A slow state may suit the noise of one start alone. Short records have folds to show that.
    origins = (
        range(past, len(inputs) // 2, len(inputs) // 6)
        if len(inputs) > _LONG + 2 * past
        else [past]
    )
    starts = [
        member_state(member, inputs[at - past : at], measured[at - past : at], None, past)
        for at in origins
    ]
    errors, state = [], starts[0]
    for at, start in zip(origins, starts, strict=True):
        misses = member.dynamics.simulate(weights, inputs[at:], start).outputs - measured[at:]
        known = ~np.isnan(measured[at:])
        errors.append(np.sum(misses[known] ** 2) / max(known.sum(), 1))
    error = float(np.mean(errors))

    repeated = inputs.take(np.arange(max(len(inputs), _LEAST_STEPS)), axis=0, mode="wrap")
    # A sign flip about the mean can leave the range of a skewed input, where nothing is known.
    low, high = 1.3 * inputs.min(axis=0, initial=0.0), 1.3 * inputs.max(axis=0, initial=0.0)
    probes = (np.clip(gain * repeated[::direction], low, high) for gain, direction in _PROBES)
    runs = (member.dynamics.simulate(member.weights, probe, state).outputs for probe in probes)
    # An integrator's level may go anywhere, so it is judged by its rate.
    order = int(isinstance(member.network, Family) and member.network.integrates)
    bound = _RUNAWAY * np.nanmax(np.abs(np.diff(targets, order, axis=0)), initial=1e-3)
    is_bounded = all((np.abs(np.diff(run, order, axis=0)) < bound).all() for run in runs)
    return LongRun(is_bounded and error < np.inf, error)
