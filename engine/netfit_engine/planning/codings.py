"""Choose each column's coding from the rows that training uses."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.columns import holds_text, named
from netfit_engine.data.encoding import (
    CategoryCoding,
    Coding,
    NumberCoding,
    encode_column,
    listing,
    take,
    truth_of,
    width,
)
from netfit_engine.data.selection import Selection
from netfit_engine.data.table import Column, Table
from netfit_engine.families.family import Family
from netfit_engine.model.model import Model
from netfit_engine.planning.columns import Columns
from netfit_engine.planning.plan import AutoSearch, Method

Bounds = tuple[float, float]
_UNBOUNDED = (-np.inf, np.inf)


def signal_counts(
    columns: Columns,
    tables: Sequence[Table],
    selection: Selection,
    initial: Model | None,
    limits: Limits,
) -> tuple[int, int]:
    """The network's numbers of inputs and outputs, once categories are one-hot."""
    inputs, targets = columns.inputs, columns.targets
    if initial:
        for name, coding in zip(inputs + targets, initial.inputs + initial.targets, strict=True):
            _check_encodable(coding, named(name, tables), selection)
        return width(initial.inputs), width(initial.targets)

    def categories(name: str, pointer: str) -> CategoryCoding:
        parts = named(name, tables)
        _check_category_count(name, max(c.summary.distinct or 0 for c in parts), limits, pointer)
        coding = category_coding(name, parts, selection)
        _check_category_count(name, coding.width, limits, pointer)
        return coding

    widths = [categories(n, "/inputs").width if holds_text(named(n, tables)) else 1 for n in inputs]
    if columns.task == "regression":
        return sum(widths), len(targets)
    classes = categories(targets[0], "/targets/0")
    if classes.width < 2:
        raise InvalidInput(
            f"Column {targets[0]!r} has only the class {listing(classes.categories)}. A classifier "
            "needs rows of at least two.",
            "/targets/0",
        )
    return sum(widths), classes.width


def _check_category_count(name: str, count: int, limits: Limits, pointer: str) -> None:
    found = f"Column {name!r} has {count:,} categories"
    mend = "Merge the rare ones, list `inputs` and `targets` without it"
    limits.check("max_categories", count, found=found, mend=mend, pointer=pointer)


def output_activation(method: Method) -> str:
    if isinstance(method, AutoSearch) or not isinstance(method.network, Family):
        return "linear"
    return method.network.last_activation


def range_notes(method: Method, targets: Sequence[str], tables: Sequence[Table]) -> list[str]:
    if method.training.scaling != "none":
        return []
    activation = output_activation(method)
    low, high = ACTIVATIONS[activation].bounds
    return [
        f"Column {name!r} has values that an unscaled {activation} output cannot reach. Set "
        '`scaling` to "standard".'
        for name in targets
        for column in named(name, tables)
        if (column.summary.min or 0.0) < low or (column.summary.max or 0.0) > high
    ]


def category_coding(name: str, columns: Sequence[Column], selection: Selection) -> CategoryCoding:
    """The categories are sorted, so the order of the rows does not change the model's."""
    labels: set[str] = set()
    numbers: set[float] = set()
    for column, rows in selection.sources(columns):
        values = np.unique(take(column.load_values(), rows))
        distinct = values[~np.isnan(values)].tolist()
        if column.summary.type == "text":
            labels.update(column.labels[int(index)] for index in distinct)
        else:
            numbers.update(distinct)
    for truth in (False, True):  # each is one category, however the files spell it
        labels -= set(sorted(label for label in labels if truth_of(label) is truth)[1:])
    return CategoryCoding(name=name, categories=sorted(labels) if labels else sorted(numbers))


def _check_encodable(coding: Coding, columns: Sequence[Column], selection: Selection) -> None:
    """Refuse a column that a trained model's coding cannot take, by trying each value once."""
    for column, rows in selection.sources(columns):
        if isinstance(coding, CategoryCoding) or column.summary.type == "text":
            values = column.load_values()
            _, first = np.unique(take(values, rows), return_index=True)
            # With more values than categories, one of the first few is already unknown.
            read = np.arange(len(values))[rows] if isinstance(rows, slice) else rows
            tried = read[first[: coding.width + 1]]
            encode_column(coding, column, tried, np.empty((len(tried), coding.width)), "/data")


def number_coding(
    name: str, values: Floats, scaling: str, bounds: Bounds = _UNBOUNDED
) -> NumberCoding:
    """`bounds` are those of the layer which must reach these values, if they are a target."""
    if np.isnan(values).any():
        values = values[~np.isnan(values)]
    low, high = float(values.min()), float(values.max())
    if scaling == "standard":
        offset, scale = _standard(values, low, high)
        if bounds != _UNBOUNDED:
            offset, scale = _reachable(bounds, low, high, scale)
    elif scaling == "exact":
        offset, scale = 0.0, float(2.0 ** np.round(np.log2(_standard(values, low, high)[1])))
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


def _reachable(bounds: Bounds, low: float, high: float, spread: float) -> tuple[float, float]:
    """An offset and scale that put the targets inside a bounded output's range."""
    floor, ceiling = bounds
    if ceiling == np.inf:
        return min(low, 0.0), spread
    if floor <= low and high <= ceiling and high - low >= 0.1:
        return 0.0, 1.0  # such as probabilities, whose bounds the user means to keep
    scale = max(high - low, spread) / (0.8 * (ceiling - floor))
    return low / 2 + high / 2 - scale * (floor + ceiling) / 2, scale
