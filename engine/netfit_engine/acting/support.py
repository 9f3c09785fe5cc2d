"""Where the data supports a model well enough to search it."""

from dataclasses import replace

import numpy as np

from netfit_engine.acting.columns import bounds_of
from netfit_engine.acting.rest import Rest
from netfit_engine.base.arrays import Floats
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.model.domain import Domain
from netfit_engine.model.model import Model

_PROBES = 1_000
_FAMILIAR_SHARE = 0.975
"""A domain holds at least 98% of rows like its own."""
_GROWTH = 1.75
"""The corners of evenly spread data need up to 1.6, and one that was left empty needs 2 or more."""


def support_of(model: Model, rest: Rest) -> Domain | None:
    """The model's domain, grown to the corners of the inputs' ranges if the data fills those.

    Ellipsoids round off the corners of a designed experiment, where its optimum often lies.
    """
    if (domain := model.domain) is None or model.is_dynamic:
        return domain
    shares = np.random.default_rng(0).random((_PROBES, len(model.inputs)))
    evenly, corners = (rest.signals(_rows_at(model, x)) for x in (shares, shares.round()))
    if np.mean(domain.distances(evenly, 1.0) <= 1.0) < _FAMILIAR_SHARE:
        return domain
    parts = [replace(part, radii=_GROWTH * part.radii) for part in domain.ellipsoids]
    grown = replace(domain, ellipsoids=parts)
    return grown if grown.distances(corners, 1.0).max() <= 1.0 else domain


def _rows_at(model: Model, shares: Floats) -> Floats:
    """At these shares of each input's training range, or of its categories."""
    columns = [
        np.interp(own, (0.0, 1.0), bounds_of(coding, (None, None)))
        if isinstance(coding, NumberCoding)
        else np.minimum(np.floor(own * coding.width), coding.width - 1)
        for coding, own in zip(model.inputs, shares.T, strict=True)
    ]
    return np.column_stack(columns)
