"""A first linear state-space model by subspace identification (Van Overschee and De Moor 1994).

The state is the part of the past that predicts the future. So regress future outputs on the past
and on future inputs, keep the leading directions of the past's share, and fit the state and
output equations to those states by least squares.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.interruption import check
from netfit_engine.training.schedules.regressors import ridge

_MOST_VALUES = 2_000_000
_MOST_REGRESSORS = 400
_LARGEST_POLE = 0.9999


class LinearModel(NamedTuple):
    """[input, state, 1] @ `to_state` is the next state, and @ `to_output` is the output."""

    to_state: Floats
    to_output: Floats


def interpolated(targets: Floats) -> Floats:
    """Interpolates over gaps, which is good enough for a starting point."""
    if not np.isnan(targets).any():
        return targets
    steps, filled = np.arange(len(targets)), np.zeros_like(targets)
    for column, values in enumerate(targets.T):
        if (known := ~np.isnan(values)).any():
            filled[:, column] = np.interp(steps, steps[known], values[known])
    return filled


def _windows(signals: Floats, origins: Ints, first: int, stop: int) -> Floats:
    windows: Floats = signals[origins[:, None] + np.arange(first, stop)]
    return windows.reshape(len(origins), -1)


def _stabilised(transition: Floats) -> Floats:
    poles, modes = np.linalg.eig(transition)
    radii = np.abs(poles)
    if radii.max() <= _LARGEST_POLE:
        return transition
    if np.linalg.cond(modes) > 1e8:
        return np.asarray(transition * _LARGEST_POLE / radii.max())
    poles = poles * np.minimum(1.0, _LARGEST_POLE / np.maximum(radii, 1e-12) / np.maximum(radii, 1))
    return np.asarray(((modes * poles) @ np.linalg.inv(modes)).real)


def identify(
    inputs: Floats, targets: Floats, sequences: Sequence[range], states: int, span: int
) -> LinearModel | None:
    """From about `span` rows of past and of future. None where the data is too short or wide."""
    channels = inputs.shape[1] + targets.shape[1]
    longest, total = max(map(len, sequences)), sum(map(len, sequences))
    affordable = min(_MOST_REGRESSORS // channels, total // (12 * channels))
    span = min(max(min(span, affordable), states), (longest - 2) // 2)
    futures = span * targets.shape[1]
    if futures < states or futures * span * channels > _MOST_VALUES:
        return None
    check()
    origins = np.r_[tuple(slice(rows.start + span, rows.stop - span) for rows in sequences)]
    if len(origins) > (most := max(_MOST_VALUES // (2 * span * channels), 1)):
        origins = np.random.default_rng(0).choice(origins, most, replace=False)
    targets = interpolated(targets)

    def past(at: Ints) -> Floats:
        return np.hstack([_windows(inputs, at, -span, 0), _windows(targets, at, -span, 0)])

    now, ones = past(origins), np.ones((len(origins), 1))
    regressors = np.hstack([now, _windows(inputs, origins, 0, span), ones])
    predictor = ridge(regressors, _windows(targets, origins, 0, span))[: now.shape[1]]
    centre = now.mean(axis=0)
    _, sizes, directions = np.linalg.svd((now - centre) @ predictor, full_matrices=False)
    if len(sizes) < states or not sizes[0] > 0.0:
        return None
    spreads = np.maximum(sizes[:states], 1e-8 * sizes[0]) / len(origins) ** 0.5
    to_states = predictor @ directions[:states].T / spreads

    known = np.hstack([inputs[origins], (now - centre) @ to_states, ones])
    to_state = ridge(known, (past(origins + 1) - centre) @ to_states)
    transition = to_state[inputs.shape[1] : -1]
    transition[:] = _stabilised(transition)
    return LinearModel(to_state, ridge(known, targets[origins]))
