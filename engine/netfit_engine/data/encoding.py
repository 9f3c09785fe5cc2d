"""How a model's columns map to the network's inputs and outputs."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from math import isfinite
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.interruption import check
from netfit_engine.base.schema import Schema
from netfit_engine.data.table import Column, Table
from netfit_engine.data.units import same_unit


class NumberCoding(Schema):
    """One signal: (value − offset) / scale."""

    name: str
    offset: float
    scale: PositiveFloat
    min: float | None = None
    """The range seen in training, where it is known."""
    max: float | None = None
    unit: str | None = Field(default=None, exclude_if=lambda unit: unit is None)
    """As the training data gave it."""
    usual: float | None = Field(default=None, exclude_if=lambda usual: usual is None)
    """Its median among the central rows of the training data."""

    @property
    def width(self) -> int:
        return 1

    def has_seen(self, value: float) -> bool:
        return self.min is not None and self.max is not None and self.min <= value <= self.max


class CategoryCoding(Schema):
    """One signal for each category: 1 for the row's own and 0 for the rest."""

    name: str
    categories: list[str] | list[float]
    usual: str | float | None = Field(default=None, exclude_if=lambda usual: usual is None)

    @property
    def width(self) -> int:
        return len(self.categories)


Coding = NumberCoding | CategoryCoding


def usual_value(coding: Coding) -> str | float:
    """For a model that keeps none: its first category, its mean, or the middle of its range."""
    if isinstance(coding, CategoryCoding):
        categories: Sequence[str | float] = coding.categories
        return next((each for each in categories if each == coding.usual), categories[0])
    if coding.usual is not None:
        return coding.usual
    if coding.min is None or coding.max is None or coding.has_seen(coding.offset):
        return coding.offset
    return coding.min / 2 + coding.max / 2


def width(codings: Sequence[Coding]) -> int:
    return sum(coding.width for coding in codings)


def spans(codings: Sequence[Coding]) -> list[slice]:
    """The place of each coding's signals in a row."""
    ends = accumulate(coding.width for coding in codings)
    return [slice(end - coding.width, end) for coding, end in zip(codings, ends, strict=True)]


def encode(
    codings: Sequence[Coding], table: Table, *, allow_missing: bool = False, pointer: str = ""
) -> Floats:
    """The (rows, signals) of a table whose columns are matched by name; others are ignored.

    A missing value is refused with its row, or becomes NaN under `allow_missing`.
    """
    signals = np.empty((table.rows, width(codings)))
    names = match_columns([coding.name for coding in codings], table, pointer)
    for coding, name, span in zip(codings, names, spans(codings), strict=True):
        column = table.columns[name]
        if column.summary.missing and not allow_missing:
            refuse_stray_word(column, pointer)
            row = np.isnan(column.values).argmax() + 1
            raise InvalidInput(
                f"Column {name!r} has no value in row {row}. Fill it in or remove the row.", pointer
            )
        encode_column(coding, column, slice(None), signals[:, span], pointer)
    return signals


def match_columns(names: Sequence[str], table: Table, pointer: str = "") -> list[str]:
    """The table's own spelling of each name. Case and spacing may differ where that is clear."""
    absent = [name for name in names if name not in table.columns]
    if not absent:
        return list(names)
    spellings = defaultdict(list)
    wanted = set(names)
    for name in table.columns:
        if name not in wanted:
            spellings[_plain(name)].append(name)
    claims = Counter(map(_plain, set(absent)))
    absent = [n for n in absent if len(spellings[_plain(n)]) != 1 or claims[_plain(n)] > 1]
    if absent:
        raise InvalidInput(
            f"The data has no column {listing(absent)}. Its columns are "
            f"{listing(list(table.columns))}. Check the name, or add the column.",
            pointer,
        )
    return [name if name in table.columns else spellings[_plain(name)][0] for name in names]


def key_for(name: str, record: Mapping[Any, object]) -> str | None:
    """A record's own spelling of the name, if it has it."""
    if name in record:
        return name
    return next((key for key in record if _plain(str(key)) == _plain(name)), None)


def encode_column(
    coding: Coding,
    column: Column,
    rows: slice | Ints,
    out: Floats,
    pointer: str = "",
    *,
    packs: bool = False,
) -> None:
    """Write the chosen rows into `out`, shaped (rows, coding.width); NaN where missing.

    If it `packs`, `out` has one column, which holds a category as its place.
    """
    check()
    refuse_stray_word(column, pointer)
    refuse_other_unit(coding, column, pointer)
    values = take(column.load_values(), rows)
    if isinstance(coding, CategoryCoding):
        indices = _category_indices(coding, column, values, rows, pointer)
        if packs:
            out[:, 0] = indices
        else:
            np.equal(indices[:, None], np.arange(coding.width), out=out, casting="unsafe")
        out[indices < 0] = np.nan
        return
    if column.summary.type == "text" and not np.isnan(values).all():
        raise InvalidInput(
            f"Column {column.summary.name!r} holds text, such as {column.labels[0][:60]!r}, "
            "where the model needs numbers.",
            pointer,
        )
    encode_numbers(coding, values, out[:, 0], pointer)


def encode_numbers(coding: NumberCoding, values: Floats, out: Floats, pointer: str = "") -> None:
    try:
        with np.errstate(over="raise"):
            np.divide(values - coding.offset, coding.scale, out=out)
    except FloatingPointError:
        raise InvalidInput(
            f"Column {coding.name!r} has values too large to scale. Check its units.", pointer
        ) from None


def category_places(coding: CategoryCoding) -> dict[object, int]:
    """The place of each category, under all its spellings."""
    exact: dict[object, int] = {label: place for place, label in enumerate(coding.categories)}
    return {other: place for label, place in exact.items() for other in _spellings(label)} | exact


def place_of(label: object, places: Mapping[object, int]) -> int | None:
    return next((places[spelling] for spelling in _spellings(label) if spelling in places), None)


def truth_of(label: str) -> bool | None:
    """Polars and JSON write `true`, pandas `True`, and Excel and R `TRUE`."""
    return {"true": True, "false": False}.get(label.casefold())


def take(values: Floats, rows: slice | Ints) -> Floats:
    """Those rows, with NaN for -1. It may be a view: do not write."""
    taken = values[rows]
    if not isinstance(rows, slice) and (absent := rows < 0).any():
        taken[absent] = np.nan
    return taken


def refuse_other_unit(coding: Coding, column: Column, pointer: str) -> None:
    if isinstance(coding, NumberCoding) and not same_unit(coding.unit, column.summary.unit):
        raise InvalidInput(
            f"Column {column.summary.name!r} is in {column.summary.unit}, and the model's is in "
            f"{coding.unit}. Convert its values or, if these are one unit, spell it that way.",
            pointer,
        )


def refuse_stray_word(column: Column, pointer: str) -> None:
    if stray := column.summary.stray:
        raise InvalidInput(
            f"Column {column.summary.name!r} holds numbers, but row {stray.row} has "
            f"{stray.value!r}. Correct or empty that cell, or read the file with the option "
            f"missing={stray.value} if it marks a missing reading, or with "
            f"text={column.summary.name} if the column holds categories.",
            pointer,
        )


def listing(items: Sequence[object], most: int = 12) -> str:
    """The first few items, for a message."""
    shown = ", ".join(repr(item)[:80] for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def _plain(name: str) -> str:
    return " ".join(name.casefold().split())


def _spellings(label: object) -> list[object]:
    """A label, then what a file or JSON may hold in its place, such as 3 for "3"."""
    if not isinstance(label, str):
        return [label] if isinstance(label, int | float) else []
    # Files are read with plain spaces for no-break ones, which a model's categories may have.
    spellings: list[object] = [label, re.sub("[\u00a0\u2007\u202f]", " ", label).strip()]
    if (truth := truth_of(label)) is not None:
        spellings.append(truth)
    with suppress(ValueError):
        if isfinite(float(label)):
            spellings.append(float(label))
    return spellings


def _category_indices(
    coding: CategoryCoding, column: Column, values: Floats, rows: slice | Ints, pointer: str
) -> Ints:
    """Each value's place among the categories; -1 where it is missing."""
    known = category_places(coding)
    present = ~np.isnan(values)
    distinct, inverse = np.unique(values[present], return_inverse=True)
    places = []
    for value in distinct.tolist():
        label = column.labels[int(value)] if column.summary.type == "text" else value
        place = place_of(label, known)
        if place is None:
            row = np.arange(len(column.values))[rows][(values == value).argmax()] + 1
            raise InvalidInput(
                f"Column {column.summary.name!r} has {listing([label])} in row {row}, a category "
                f"that the model has not seen. Use one of {listing(coding.categories)}, or train "
                "a new model on data that has it.",
                pointer,
            )
        places.append(place)
    indices = np.full(len(values), -1, dtype=np.int64)
    indices[present] = np.array(places, dtype=np.int64)[inverse]
    return indices
