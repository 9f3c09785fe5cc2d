"""Signals that keep each category as one number, and are made one-hot a few rows at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.encoding import CategoryCoding, Coding, NumberCoding, spans, width


def one_hot(codings: Sequence[Coding], values: Floats) -> Floats:
    """From (…, columns), with each category as its place or NaN, to (…, signals)."""
    signals = np.repeat(values, [coding.width for coding in codings], axis=-1)
    for column, (coding, span) in enumerate(zip(codings, spans(codings), strict=True)):
        if isinstance(coding, CategoryCoding):
            block, places = signals[..., span], values[..., column, None]
            np.equal(places, np.arange(coding.width), out=block, casting="unsafe")
            block[np.isnan(places[..., 0])] = np.nan
    return signals


class PackedSignals:
    """Stands in for a (rows, signals) array that is only ever indexed by rows."""

    def __init__(self, codings: Sequence[Coding], values: Floats) -> None:
        self._codings, self._values = codings, values
        self.shape = (len(values), width(codings))

    def beside(self, signals: Floats) -> "PackedSignals":
        plain = [NumberCoding(name="", offset=0.0, scale=1.0)] * signals.shape[1]
        return PackedSignals([*self._codings, *plain], np.hstack([self._values, signals]))

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: Any) -> Floats:
        return one_hot(self._codings, self._values[rows])
