"""A model keeps one central row of its data, as its columns' middles may never occur together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.encoding import CategoryCoding, Coding, spans
from netfit_engine.data.samples import Samples

_MOST_ROWS = 500
_MOST_VALUES = 1_000_000


@np.errstate(all="ignore")
def with_usual_values(samples: Samples) -> Samples:
    """Of samples that are not yet scaled: the row that is nearest to every column's median."""
    most = min(_MOST_ROWS, _MOST_VALUES // sum(samples.widths) + 1)
    stride = -(-len(samples.targets) // most)
    rows = np.hstack([samples.inputs[::stride], samples.targets[::stride]])
    is_known = ~np.isnan(rows)
    places = (is_known.sum(axis=0, keepdims=True) - 1) // 2
    medians = np.take_along_axis(np.sort(rows, axis=0), places, axis=0)
    distances = np.abs(rows - medians)
    spreads = np.nansum(distances, axis=0) / is_known.sum(axis=0)
    central = np.nansum(distances / spreads, axis=1).argmin()
    inputs, targets = np.split(np.where(is_known, rows, medians)[central], [samples.widths[0]])
    return replace(
        samples,
        input_codings=tuple(_with_values(samples.input_codings, inputs)),
        target_codings=tuple(_with_values(samples.target_codings, targets)),
    )


def _with_values(codings: Sequence[Coding], signals: Floats) -> Iterator[Coding]:
    for coding, span in zip(codings, spans(codings), strict=True):
        if np.isnan(signals[span]).any():
            yield coding
        elif isinstance(coding, CategoryCoding):
            yield coding.replace(usual=coding.categories[signals[span].argmax()])
        else:
            yield coding.replace(usual=float(signals[span.start]))
