"""The size of a prediction's error: it grows with the lead, where the members disagree, and away
from the training data. An interval is a held-out quantile of errors, in multiples of that size."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.dynamics.observed import Observed
from netfit_engine.model.ensemble import combined, ranking_keys
from netfit_engine.model.model import Model

_NORMAL_MEDIAN = 0.6745
_MOST_NOVELTY = 10.0


def spread(model: Model, outputs: Sequence[Floats]) -> Floats:
    """The members' standard deviation. Around a median, one that runs away does not count."""
    if not model.takes_median:
        return np.asarray(np.std(outputs, axis=0))
    distances = np.abs(ranking_keys(outputs) - combined(model, outputs))
    return np.asarray(np.median(distances, axis=0) / _NORMAL_MEDIAN)


def leads(model: Model, state: Floats | None, rows: int) -> Floats:
    """(rows, targets): the steps since each target was last measured."""
    ages, first = np.zeros(len(model.targets)), model.members[0].dynamics
    if isinstance(first, Observed) and state is not None:
        ages = first.ages(state)
    return ages + np.arange(1, rows + 1)[:, None]


def usual_sizes(error_scales: Floats, leads: Floats) -> Floats:
    known, scales = np.log(error_scales[:, 0]), error_scales[:, 1:]
    pairs = zip(np.log(leads).T, scales.T, strict=True)
    return np.column_stack([np.interp(lead, known, scale) for lead, scale in pairs])


def error_sizes(
    model: Model, spreads: Floats, state: Floats | None, novelty: Floats | None
) -> Floats:
    """For the members' `spread` from a joint state. It is 1 in a model that has no scales."""
    if model.error_scales is None:
        return np.ones_like(spreads)
    usual = usual_sizes(model.error_scales, leads(model, state, len(spreads)))
    if novelty is not None:
        usual *= np.minimum(novelty, _MOST_NOVELTY)[:, None]
    return np.asarray(np.hypot(usual, spreads))
