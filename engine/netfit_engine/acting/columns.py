"""A model's columns as requests name them.

A *row* here has a number for each input column: its value, or a category's place.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, json_pointer
from netfit_engine.data.encoding import (
    CategoryCoding,
    Coding,
    NumberCoding,
    key_for,
    listing,
    spans,
    usual_value,
)
from netfit_engine.data.packed import one_hot
from netfit_engine.model.coder import Coder
from netfit_engine.model.model import Label, Model, labels_of

Item = TypeVar("Item")

_LARGEST = 1e12
"""In spreads from the training data. Sums of squares of larger numbers lose all their digits."""


def spread_of(coding: NumberCoding) -> float:
    """The standard deviation in training or, where that was not kept, that of an even spread."""
    low, high = coding.min, coding.max
    if low is None or high is None or low == high or (coding.offset and low < coding.offset < high):
        return coding.scale
    return float((high - low) / np.sqrt(12))


def output_spreads(model: Model) -> Floats:
    """For each output, in its unit. A probability has 1."""
    return np.concatenate(
        [[spread_of(x)] if isinstance(x, NumberCoding) else np.ones(x.width) for x in model.targets]
    )


def named(
    given: Mapping[str, Item], names: Sequence[str], field: str, kind: str
) -> Iterator[tuple[int, Item, str]]:
    """Each entry's place among the names, its value and its pointer."""
    places = {name: place for place, name in enumerate(names)} if given else {}
    for name, value in given.items():
        pointer = json_pointer([field, name])
        yield place_of(name, places, pointer, kind), value, pointer


def place_of(name: str, places: Mapping[str, int], pointer: str, kind: str) -> int:
    if (key := key_for(name, places)) is None:
        raise InvalidInput(
            f"{listing([name])} is not {kind}. Choose from [{listing(list(places))}].",
            pointer,
        )
    return places[key]


def check_size(values: Floats | float, pointer: str) -> None:
    """`values` are in spreads."""
    if not (abs(values) if isinstance(values, float) else abs(values).max()) < _LARGEST:
        raise InvalidInput(
            f"The number at {pointer} is far too large for this model. Check its unit.", pointer
        )


class Limits(NamedTuple):
    """For each output, in its unit. An open end is infinite."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, limits: Mapping[str, Sequence[float | None]], targets: Coder) -> "Limits":
        lows, highs = np.full(len(targets.scale), -np.inf), np.full(len(targets.scale), np.inf)
        for place, (low, high), at in named(limits, targets.signal_names, "limits", "an output"):
            lows[place] = -np.inf if low is None else low
            highs[place] = np.inf if high is None else high
            usual = targets.offset[place]
            check_size(
                max(lows[place] - usual, usual - highs[place], 0.0) / targets.scale[place], at
            )
        return cls(lows, highs)

    def excess(self, outputs: Floats) -> Floats:
        """Positive above the limits, negative below, and 0 within."""
        return np.asarray(outputs - np.minimum(np.maximum(outputs, self.low), self.high))


def bounds_of(coding: NumberCoding, given: Sequence[float | None]) -> tuple[float, float]:
    """An end that is not given is the training range's, but never lies past the other end."""
    low, high = given
    seen_low = -np.inf if coding.min is None else coding.min
    seen_high = np.inf if coding.max is None else coding.max
    if low is None:
        low = seen_low if high is None else min(seen_low, high)
    return low, max(seen_high, low) if high is None else high


def leaves_range(coding: NumberCoding, low: float, high: float) -> bool:
    """By more than scaling may have rounded."""
    seen_low, seen_high = bounds_of(coding, (None, None))
    return max(seen_low - low, high - seen_high) > 1e-9 * coding.scale


def usual_row(coder: Coder) -> Floats:
    return np.array(
        [coder.cell(n, usual_value(x), "", n) for n, x in enumerate(coder.codings)], float
    )


def signals_of(coder: Coder, rows: Floats) -> Floats:
    if any(isinstance(x, CategoryCoding) for x in coder.codings):
        rows = one_hot(coder.codings, rows)
    return np.asarray((rows - coder.offset) / coder.scale)


def rows_of(codings: Sequence[Coding], signals: Floats) -> Floats:
    rows = np.empty((len(signals), len(codings)))
    for column, (coding, span) in enumerate(zip(codings, spans(codings), strict=True)):
        if isinstance(coding, CategoryCoding):
            rows[:, column] = signals[:, span].argmax(axis=1)
        else:
            rows[:, column] = signals[:, span.start] * coding.scale + coding.offset
    return rows


def labelled(codings: Sequence[Coding], row: Sequence[float]) -> list[Label]:
    """The row as users write it."""
    return [
        labels_of(coding)[int(value)] if isinstance(coding, CategoryCoding) else value
        for coding, value in zip(codings, row, strict=True)
    ]
