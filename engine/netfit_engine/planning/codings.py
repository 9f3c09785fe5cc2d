"""Choose each column's coding from the rows that training uses."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.arrays import Floats
from netfit_engine.encoding import CategoryCoding, Coding, NumberCoding, encode_column
from netfit_engine.network.graph import Activation
from netfit_engine.planning.rows import Selection
from netfit_engine.table import Column

OUTPUT_RANGES: dict[Activation, tuple[float, float]] = {
    "tanh": (-1.0, 1.0),
    "sigmoid": (0.0, 1.0),
    "relu": (0.0, np.inf),
}


def gathered(columns: Sequence[Column], selection: Selection) -> Floats:
    """One column's selected values through all the tables. It may be a view: do not write."""
    parts = [c.load_values()[rows] for c, rows in zip(columns, selection.rows, strict=True)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def category_coding(name: str, columns: Sequence[Column], selection: Selection) -> CategoryCoding:
    """The categories are sorted, so the order of the rows does not change the model's."""
    labels: set[str] = set()
    numbers: set[float] = set()
    for column, rows in zip(columns, selection.rows, strict=True):
        values = np.unique(column.load_values()[rows])
        distinct = values[~np.isnan(values)].tolist()
        if column.summary.type == "text":
            labels.update(column.labels[int(index)] for index in distinct)
        else:
            numbers.update(distinct)
    return CategoryCoding(name=name, categories=sorted(labels) if labels else sorted(numbers))


def check_encodable(coding: Coding, columns: Sequence[Column], selection: Selection) -> None:
    """Refuse a column that a trained model's coding cannot take, by trying each value once."""
    for column, rows in zip(columns, selection.rows, strict=True):
        if isinstance(coding, CategoryCoding) or column.summary.type == "text":
            values = column.load_values()
            _, first = np.unique(values[rows], return_index=True)
            # With more values than categories, one of the first few is already unknown.
            tried = np.arange(len(values))[rows][first[: coding.width + 1]]
            encode_column(coding, column, tried, np.empty((len(tried), coding.width)), "/data")


def number_coding(
    name: str, values: Floats, scaling: str, activation: Activation = "linear"
) -> NumberCoding:
    """`activation` is that of the layer which must reach these values, if they are a target."""
    if np.isnan(values).any():
        values = values[~np.isnan(values)]
    low, high = float(values.min()), float(values.max())
    if scaling == "standard":
        offset, scale = _standard(values, low, high)
        if activation in OUTPUT_RANGES:
            offset, scale = _reachable(activation, low, high, scale)
    else:
        offset, scale = 0.0, max(-low, high, 1.0) if scaling == "max" else 1.0
    return NumberCoding(name=name, offset=offset, scale=scale, min=low, max=high)


def _standard(values: Floats, low: float, high: float) -> tuple[float, float]:
    size = max(-low, high)
    # A spread of a few rounding errors is a constant too; scaling it up would invent a signal.
    if high - low <= 4 * np.spacing(size):
        return low, size or 1.0
    # In units of a power of two, which is exact, the squares neither overflow nor vanish.
    _, exponent = np.frexp(size)
    unit = np.ldexp(values, -exponent)
    return float(np.ldexp(unit.mean(), exponent)), float(np.ldexp(unit.std(), exponent))


def _reachable(
    activation: Activation, low: float, high: float, spread: float
) -> tuple[float, float]:
    """An offset and scale that put the targets inside a bounded output's range."""
    floor, ceiling = OUTPUT_RANGES[activation]
    if activation == "relu":
        return min(low, 0.0), spread
    if floor <= low and high <= ceiling and high - low >= 0.1:
        return 0.0, 1.0  # such as probabilities, whose bounds the user means to keep
    scale = max(high - low, spread) / (0.8 * (ceiling - floor))
    return low / 2 + high / 2 - scale * (floor + ceiling) / 2, scale
