"""Whether a record repeats one path, as a machine's cycle or a periodic experiment does.

Its last rows are then copies of earlier ones, and would pass a network that has learned the path by
heart.
"""

import numpy as np

from netfit_engine.data.gaps import interpolated
from netfit_engine.data.samples import Samples
from netfit_engine.search.policy import POLICY

_MOST_ROWS = 200_000
_LEAST_LAP = 200
"""Fewer rows could not both train and judge."""
_SAME = 0.01
"""Of the last rows' variance."""


def lap_rows(samples: Samples) -> int | None:
    """How long ago the last rows' targets were last seen. A series with no input has seasons."""
    if samples.is_classification or not samples.input_codings:
        return None
    targets = interpolated(samples.targets[-_MOST_ROWS:])[::-1]
    rows, count = len(targets), int(POLICY.held_out_share * len(targets))
    if rows - count <= _LEAST_LAP:
        return None
    last = targets[:count]
    spectra = np.fft.rfft(targets, axis=0) * np.fft.rfft(last, rows, axis=0).conj()
    products = np.fft.irfft(spectra, rows, axis=0)[: rows - count]
    sums = np.cumsum(np.vstack([np.zeros_like(last[:1]), targets[:-1] ** 2]), axis=0)
    distances = sums[count:] - sums[:-count] - 2 * products + sums[count]
    spreads = count * last.var(axis=0)
    has_left = np.maximum.accumulate((distances > spreads).any(axis=1))
    is_back = has_left & (distances < _SAME * spreads).all(axis=1)
    lap = int(is_back.argmax())
    return lap if lap >= _LEAST_LAP else None
