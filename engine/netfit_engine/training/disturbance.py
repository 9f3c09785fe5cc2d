"""Whether a record was taken under feedback, and whether its disturbances drift.

An autoregression of all columns splits each row into what the past foretold, and news. There is
feedback where a target's news shows in the inputs' news, and the inputs then undo it. Either sign
alone misleads: a periodic input foretells itself through the targets, and a plant may pass its
input straight through.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.data.samples import Samples
from netfit_engine.training.pilot import Pilot, changes_of, rows_with_a_past
from netfit_engine.training.schedules.regressors import lagged, ridge

_ORDERS = (10, 50)
_ROWS_PER_TERM = 30
_MOST_TERMS = 200
_REACTION_STEPS = 5
_FALSE_ALARM = 1e-5
_SETTLED = slice(50, 150)
"""The steps after a shock at which it is judged."""
_LASTING = (0.1, 1e3)
"""The share of a shock that lasts if the inputs stand still. More is an unstable fit."""
_LEFT_LATER, _LEFT_AT_ONCE = 0.75, 0.8
"""The most of a shock that inputs may leave, if they react later or within its row. The first is
the stricter, since a periodic input seems to react later too."""
_HELD = 0.15
_SURE = 2.0
"""Standard errors, of a gain."""
_WINDOW_MEMORIES = 10
_LEAST_WINDOWS = 5
_DRIFTING_SHARE = 0.45
_MOST_ROWS = 50_000


def drifts(targets: Floats, undisturbed: Floats) -> bool:
    """Whether what the pilot leaves unexplained is far slower than what it explains. A fault of the
    model follows the inputs, and so is not."""
    for measured, explained in zip(targets[:_MOST_ROWS].T, undisturbed[:_MOST_ROWS].T, strict=True):
        known = ~np.isnan(measured)
        rest, explained = (x[known] - x[known].mean() for x in (measured - explained, explained))
        correlation = np.fft.irfft(np.abs(np.fft.rfft(explained, 2 * len(explained))) ** 2)
        memory = max(int(np.argmax(correlation < correlation[0] / np.e)), 2)
        windows = len(rest) // (_WINDOW_MEMORIES * memory)
        if windows >= _LEAST_WINDOWS:
            slow = [part.mean() for part in np.array_split(rest, min(windows, 30))]
            if np.var(slow) > _DRIFTING_SHARE * rest.var():
                return True
    return False


def with_feedback_found(samples: Samples) -> Samples:
    """A model of the plant alone predicts worse than one of the loop, which is a price worth paying
    only for its gains. A drift shows them, but a disturbance that passes may hide them."""
    pilot = Pilot.of(samples)
    if pilot is None or not has_feedback(samples, pilot):
        return samples
    if (stationary := pilot.or_stationary(samples)) is not pilot:
        gains, errors = stationary.steady_gain()
        if (np.abs(gains) < _SURE * errors).all(axis=0).any():
            return replace(samples, hidden_gains=True)
    return replace(samples, feedback=True)


def has_feedback(samples: Samples, pilot: Pilot) -> bool:
    inputs = samples.widths[0]
    # A controller is slower than its plant, so it takes a longer past to show.
    affordable = min(len(samples.targets) // _ROWS_PER_TERM, _MOST_TERMS) // sum(samples.widths)
    order = max(pilot.order, int(np.clip(affordable, *_ORDERS)))
    changes = changes_of(samples)
    rows = rows_with_a_past(samples, order + _REACTION_STEPS)
    past = lagged(changes, rows, 1, order)
    if len(rows) < 4 * past.shape[1]:
        return False
    coefficients = ridge(past, changes[rows])
    news = changes[rows] - past @ coefficients
    covariance = news.T @ news
    shocks = covariance[inputs:] / covariance.diagonal()[inputs:, None]
    is_target = np.arange(changes.shape[1]) >= inputs
    left_alone = _aftermath(shocks * is_target, coefficients * is_target)[:, inputs:].diagonal()
    settled = _aftermath(shocks, coefficients)
    lasts = (left_alone > _LASTING[0]) & (left_alone < _LASTING[1])
    left = np.abs(settled[:, inputs:].diagonal()) / left_alone
    if not len(suspects := np.flatnonzero(lasts & (left < _LEFT_AT_ONCE))):
        return False

    moves, own_past = changes[rows, :inputs], lagged(changes[:, :inputs], rows, 1, order)
    surprises = pilot.innovations(samples)
    for target in suspects:
        earlier = lagged(surprises[:, [target]], rows, 1, _REACTION_STEPS)
        if left[target] < _LEFT_LATER and _explains(earlier, moves, own_past).any():
            return True
        # A controller that answers within the row moves in most rows, and holds its answer.
        holds = settled[target, :inputs] / shocks[target, :inputs] > _HELD
        may_react = holds & (np.mean(moves != 0, axis=0) > 0.5)
        if may_react.any() and _explains(news[:, [inputs + target]], moves, past)[may_react].any():
            return True
    return False


def _aftermath(shocks: Floats, coefficients: Floats) -> Floats:
    """For each shock to the columns' changes, where their levels settle."""
    past, levels = np.zeros((len(shocks), len(coefficients))), [shocks]
    change = shocks
    for _ in range(_SETTLED.stop):
        past = np.hstack([change, past[:, : -shocks.shape[1]]])
        change = past @ coefficients
        levels.append(levels[-1] + change)
    settled: Floats = np.mean(levels[_SETTLED], axis=0)
    return settled


def _explains(causes: Floats, effects: Floats, known: Floats) -> Mask:
    """For each effect, whether the causes add more to what is known than chance would."""
    both = np.hstack([causes, effects])
    causes, effects = np.hsplit(both - known @ ridge(known, both), [causes.shape[1]])
    explained = causes @ ridge(causes, effects)
    by_chance = chdtri(causes.shape[1], _FALSE_ALARM) / len(effects)
    is_more: Mask = (explained**2).sum(axis=0) > by_chance * (effects**2).sum(axis=0)
    return is_more
