"""Each column's usual value, from the central rows: their own middles may never occur together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.encoding import CategoryCoding, Coding, spans
from netfit_engine.data.samples import Samples

_MOST_ROWS = 500
_MOST_VALUES = 1_000_000
_CENTRAL_ROWS = 15
"""Several, so that a model does not hold one row of its data."""


@np.errstate(all="ignore")
def with_usual_values(samples: Samples) -> Samples:
    """Of samples that are not yet scaled. The central rows are the one nearest to every column's
    median, and its neighbours."""
    most = min(_MOST_ROWS, _MOST_VALUES // sum(samples.widths) + _CENTRAL_ROWS)
    stride = -(-len(samples.targets) // most)
    rows = np.hstack([samples.inputs[::stride], samples.targets[::stride]])
    medians = _medians(rows)
    rows = np.where(np.isnan(rows), medians, rows)
    spreads = np.abs(rows - medians).mean(axis=0)

    def nearest_to(point: Floats) -> Floats:
        distances = np.nansum(np.abs(rows - point) / spreads, axis=1)
        return np.asarray(rows[distances.argsort(kind="stable")])

    central = nearest_to(nearest_to(medians)[0])[:_CENTRAL_ROWS]
    inputs, targets = np.hsplit(central, [samples.widths[0]])
    return replace(
        samples,
        input_codings=tuple(_with_values(samples.input_codings, inputs)),
        target_codings=tuple(_with_values(samples.target_codings, targets)),
    )


def _medians(rows: Floats) -> Floats:
    """Each is a value that occurs, so a switch is never half on."""
    places = (np.count_nonzero(~np.isnan(rows), axis=0, keepdims=True) - 1) // 2
    return np.asarray(np.take_along_axis(np.sort(rows, axis=0), places, axis=0)[0])


def _with_values(codings: Sequence[Coding], central: Floats) -> Iterator[Coding]:
    medians = _medians(central)
    for coding, span in zip(codings, spans(codings), strict=True):
        if np.isnan(medians[span]).any():
            yield coding
        elif isinstance(coding, CategoryCoding):
            yield coding.replace(usual=coding.categories[central[:, span].sum(axis=0).argmax()])
        else:
            yield coding.replace(usual=float(medians[span.start]))
