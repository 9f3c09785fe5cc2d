"""First linear state-space models, by least squares alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.interruption import check
from netfit_engine.base.recursion import recursion
from netfit_engine.data.gaps import interpolated
from netfit_engine.training.schedules.regressors import lagged, ridge

_MOST_ROWS = 50_000
_CHUNK_ROWS = 2_000
_MOST_VALUES = 4_000_000
_MOST_REGRESSORS = 500
_ROWS_PER_REGRESSOR = 5
_LARGEST_POLE = 0.9999
_MOST_SEQUENCES = 50


class LinearModel(NamedTuple):
    """[input, state, 1] @ `to_state` is the next state, and @ `to_output` is the output."""

    to_state: Floats
    to_output: Floats


def reduced_arx(
    inputs: Floats, targets: Floats, sequences: Sequence[range], states: int, order: int
) -> LinearModel | None:
    """An ARX model of about this order, cut down to the directions of its past that move its
    future most (Jansson, Subspace identification and ARX modeling, 2003). None where the data is
    too short or too wide."""
    width, outputs = inputs.shape[1], targets.shape[1]
    longest, total = max(map(len, sequences)), sum(map(len, sequences))
    affordable = min(_MOST_REGRESSORS, total // _ROWS_PER_REGRESSOR) // (width + outputs)
    order = min(max(min(order, affordable), -(-states // outputs)), longest // 2)
    if order * outputs < states or order * (width + outputs) > 2 * _MOST_REGRESSORS:
        return None
    rows = np.r_[tuple(slice(part.start + order, part.stop) for part in sequences)]
    table = _windows(np.hstack([inputs, interpolated(targets)]), rows, order)
    channels, ones = width + outputs, table[:, -1:]
    now, wanted, past = table[:, :width], table[:, width:channels], table[:, channels:-1]
    coefficients = ridge(np.hstack([past, now, ones]), wanted)

    means = ones @ ridge(ones, past)
    future = _free_response(coefficients[: past.shape[1]], width, 4 * order)
    moves = (past - means) @ future
    if not np.isfinite(spread := moves.T @ moves).all():
        return None
    variances, directions = (part[..., : -states - 1 : -1] for part in np.linalg.eigh(spread))
    if not variances[0] > 0.0:
        return None
    to_states = future @ directions / np.sqrt(np.maximum(variances, 1e-14 * variances[0]))
    known = np.hstack([now, (past - means) @ to_states, ones])
    to_state = ridge(known, (table[:, : -channels - 1] - means) @ to_states)
    to_state[width:-1] = _stabilised(to_state[width:-1])
    return LinearModel(to_state, ridge(known, wanted))


def _windows(signals: Floats, rows: Ints, order: int) -> Floats:
    """A square table that gives the same least squares as the rows' signals, at the delays from 0
    to `order`, and a constant."""
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
    gram = np.zeros(((order + 1) * signals.shape[1] + 1,) * 2)
    for part in np.array_split(rows, len(rows) // _CHUNK_ROWS + 1):
        check()
        known = np.column_stack([lagged(signals, part, 0, order), np.ones(len(part))])
        gram += known.T @ known / len(rows)
    variances, axes = np.linalg.eigh(gram)
    return np.asarray((axes * np.sqrt(variances.clip(0.0))).T)


def _free_response(coefficients: Floats, inputs: int, steps: int) -> Floats:
    """From an ARX model's past to its next outputs, with no further input."""
    channels, responses = inputs + coefficients.shape[1], [coefficients]
    for _ in range(steps - 1):
        response = coefficients @ responses[-1][inputs:channels]
        response[:-channels] += responses[-1][channels:]
        responses.append(response)
    return np.hstack(responses)


def _stabilised(transition: Floats) -> Floats:
    poles, modes = np.linalg.eig(transition)
    radii = np.abs(poles)
    if radii.max() <= _LARGEST_POLE:
        return transition
    if np.linalg.cond(modes) > 1e8:
        return np.asarray(transition * _LARGEST_POLE / radii.max())
    poles = poles * np.minimum(1.0, _LARGEST_POLE / np.maximum(radii, 1e-12) / np.maximum(radii, 1))
    return np.asarray(((modes * poles) @ np.linalg.inv(modes)).real)


def filter_bank(
    inputs: Floats, targets: Floats, sequences: Sequence[range], states: int
) -> LinearModel | None:
    """First-order filters, from a quick one to one that all but sums a whole sequence. A fit one
    step ahead is blind to so long a memory."""
    width, outputs = inputs.shape[1], targets.shape[1]
    if not 0 < width * states <= _MOST_REGRESSORS:
        return None
    sequences = sorted(sequences, key=len, reverse=True)[:_MOST_SEQUENCES]
    most = _MOST_VALUES // (len(sequences) * (width + 1) * (states + 1))
    poles = np.exp(-1.0 / np.geomspace(2.0 * len(sequences[0]), 3.0, states))
    targets, tables = interpolated(targets), []
    for sequence in sequences:
        check()
        rows = slice(sequence.start, min(sequence.stop, sequence.start + most))
        u = inputs[rows]
        earlier = np.vstack([np.zeros_like(u[:1]), u[:-1]])
        filtered = [recursion([pole], (1.0 - pole) * earlier) for pole in poles]
        table = np.hstack([*filtered, u, np.ones((len(u), 1)), targets[rows]])
        decays = poles ** np.arange(len(u), dtype=np.float64)[:, None]
        tables.append(table - decays @ ridge(decays, table, 1e-4))  # its own initial state's share
    table = np.vstack(tables)
    coefficients = ridge(table[:, :-outputs], table[:, -outputs:], 1e-4)
    by_pole = coefficients[: width * states].reshape(states, width, outputs)
    into, sizes, out_of = np.linalg.svd(by_pole, full_matrices=False)
    to_state = np.vstack([into[:, :, 0].T * (1.0 - poles), np.diag(poles), np.zeros(states)])
    direct = coefficients[width * states :]
    return LinearModel(to_state, np.vstack([direct[:-1], sizes[:, :1] * out_of[:, 0], direct[-1]]))
