"""Values in the user's units to and from a network's signals."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain
from math import nan
from operator import itemgetter
from typing import Any

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, json_pointer
from netfit_engine.base.limits import Limits
from netfit_engine.data.encoding import (
    CategoryCoding,
    Coding,
    category_places,
    encode,
    listing,
    match_columns,
    place_of,
    spans,
)
from netfit_engine.data.packed import one_hot
from netfit_engine.data.summary import number_column
from netfit_engine.data.table import Table
from netfit_engine.kernels.scaling import to_signals, to_values
from netfit_engine.model.model import labels_of
from netfit_engine.model.query import Rows, check_numbers

_LARGEST = float(np.finfo(np.float64).max)
_BLOCK_CELLS = 20_000
"""Python objects are converted this many at a time, since each call holds the GIL."""
_NO_VALUES = number_column("", np.empty(0))


class Coder:
    """A model's inputs or its targets. Each array has one entry for each signal."""

    def __init__(self, codings: Sequence[Coding], limits: Limits | None = None) -> None:
        self.codings, self._limits = codings, limits
        self.names = [coding.name for coding in codings]
        self.signal_names: list[str] = []
        self._spans = spans(codings)
        self._block_rows = 1 + _BLOCK_CELLS // (1 + len(codings))
        self._places: dict[int, dict[object, int]] = {}
        table = []
        for column, coding in enumerate(codings):
            if isinstance(coding, CategoryCoding):
                self._places[column] = category_places(coding)
                self.signal_names += [f"{coding.name}={label}" for label in labels_of(coding)]
                table += [(0.0, 1.0, -np.inf, np.inf)] * coding.width
            else:
                self.signal_names.append(coding.name)
                low = -np.inf if coding.min is None else coding.min
                high = np.inf if coding.max is None else coding.max
                table.append((coding.offset, coding.scale, low, high))
        self.offset, self.scale, low_seen, high_seen = np.array(table).reshape(-1, 4).T.copy()
        with np.errstate(over="ignore"):
            self.zero = -self.offset / self.scale
            """The signals for zero in the user's units, and for no category."""
            seen = (np.array([low_seen, high_seen]) - self.offset) / self.scale
        self._low, self._high = np.clip(seen, -_LARGEST, _LARGEST)
        self._ruler = np.array([self.offset, self.scale, self._low, self._high])

    def decode(self, signals: Floats) -> Floats:
        values: Floats = signals * self.scale + self.offset
        return values

    def decode_rows(self, signals: Floats) -> tuple[Floats, bool]:
        """The (rows, signals) in the user's units, and whether all are finite."""
        values = np.empty((len(signals), len(self.scale)))
        return values, to_values(self._ruler, self._for_kernel(signals), values)

    def encode(
        self, rows: Rows, pointer: str, *, indexed: bool = False, allow_missing: bool = False
    ) -> Floats:
        """The (rows, signals), with NaN where missing. `check` refuses what is not finite.

        With `indexed`, an array gives a text category as its place among the categories.
        """
        return self.encode_rows(rows, pointer, indexed, allow_missing)[0]

    def encode_rows(
        self, rows: Rows, pointer: str, indexed: bool, allow_missing: bool
    ) -> tuple[Floats, bool]:
        """As `encode`, and whether all signals are finite and within the training range."""
        if self._places and self._limits and isinstance(rows, list | np.ndarray | Table):
            count = rows.rows if isinstance(rows, Table) else len(rows)
            added = count * (len(self.scale) - len(self.names))
            check_numbers(added, "Encoding the categories would take", self._limits)
        if isinstance(rows, np.ndarray):
            values = self._from_array(rows, pointer, indexed, allow_missing)
        elif isinstance(rows, Table):
            signals = encode(self.codings, rows, allow_missing=allow_missing, pointer=pointer)
            return signals, bool(((self._low <= signals) & (signals <= self._high)).all())
        else:
            values = self._from_json(rows, pointer, allow_missing)
        if self._places:
            values = one_hot(self.codings, values)
        signals = np.empty(values.shape)
        return signals, to_signals(self._ruler, self._for_kernel(values), signals)

    def check(self, signals: Floats, pointer: str, *, allow_missing: bool = False) -> None:
        bad = np.isinf(signals) if allow_missing else ~np.isfinite(signals)
        if bad.any():
            row, signal = np.argwhere(bad)[0]
            raise InvalidInput(
                f"{self.signal_names[signal]!r} is missing, infinite or too large to scale at "
                f"{pointer}/{row}. Give a finite number in the units of the training data.",
                f"{pointer}/{row}",
            )

    def unfamiliar(self, signals: Floats) -> list[str]:
        """For each column that leaves its training range, a clause that says so."""
        counts = np.count_nonzero((signals < self._low) | (signals > self._high), axis=0)
        return [
            f"{coding.name!r} lies outside its training range "
            f"({_bound(coding.min)} to {_bound(coding.max)}) in {count:,} of {len(signals):,} rows"
            for coding, span in zip(self.codings, self._spans, strict=True)
            if not isinstance(coding, CategoryCoding) and (count := counts[span.start])
        ]

    def _for_kernel(self, rows: Floats) -> Floats:
        if rows.shape[1] != len(self.scale):
            raise ValueError(f"rows of shape {rows.shape} do not fit the codings")
        return np.ascontiguousarray(rows, np.float64)

    def _from_array(self, rows: Floats, pointer: str, indexed: bool, allow_missing: bool) -> Floats:
        if rows.ndim != 2 or rows.shape[1] != len(self.names):
            raise self._wrong_row(rows[0].tolist() if rows.size else [], f"{pointer}/0")
        if not self._places:
            return rows
        listed = chain.from_iterable(block.tolist() for block in self._blocks(rows))
        cells = [[None if cell != cell else cell for cell in row] for row in listed]
        for column, coding in enumerate(self.codings):
            if indexed and isinstance(coding, CategoryCoding) and is_text(coding):
                labels = dict(enumerate(coding.categories))
                for row in cells:
                    row[column] = labels.get(row[column], row[column])  # type: ignore[arg-type]
        return self._from_json(cells, pointer, allow_missing)

    def _from_json(self, rows: list[Any], pointer: str, allow_missing: bool) -> Floats:
        """The (rows, columns), with each category as its place."""
        if not isinstance(rows, list):
            raise InvalidInput(f"{pointer} must be a list of rows. {self._row_form()}", pointer)
        try:
            return self._from_regular(rows)
        except (TypeError, KeyError, ValueError, OverflowError):
            if allow_missing:
                rows = self.with_absent_keys(rows)
            checked = [
                self._from_row(row, f"{pointer}/{number}", allow_missing)
                for number, row in enumerate(rows)
            ]
            return np.array(checked).reshape(len(rows), len(self.names))

    def with_absent_keys(self, rows: list[Any]) -> list[Any]:
        """A record may leave out a column that another one has."""
        keys = {key for row in rows if isinstance(row, dict) for key in row}
        blank = dict.fromkeys(name for name in self.names if name in keys)
        return [blank | row if isinstance(row, dict) else row for row in rows]

    def _blocks(self, rows: Any) -> Iterator[Any]:
        size = self._block_rows
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def _from_regular(self, rows: list[Any]) -> Floats:
        """The quick way, which raises on anything unusual."""
        columns = len(self.names)
        if len(rows) > self._block_rows:
            return np.concatenate([self._from_regular(block) for block in self._blocks(rows)])
        if rows and type(rows[0]) is dict:
            picked = map(itemgetter(*self.names), rows)
            cells = list(chain.from_iterable(picked) if columns > 1 else picked)
        else:
            cells = []
            for row in rows:
                if type(row) is not list or len(row) != columns:
                    raise ValueError
                cells += row
        for column, places in self._places.items():
            cells[column::columns] = [places[label] for label in cells[column::columns]]
        return np.ndarray((len(rows), columns), np.float64, array("d", cells))

    def _from_row(self, row: object, pointer: str, allow_missing: bool) -> list[float]:
        cells: list[tuple[str | int, object]]
        if isinstance(row, dict):
            keys = match_columns(self.names, Table(0, dict.fromkeys(row, _NO_VALUES)), pointer)
            cells = [(key, row[key]) for key in keys]
        elif isinstance(row, list) and len(row) == len(self.names):
            cells = list(enumerate(row))
        else:
            raise self._wrong_row(row, pointer)
        return [
            nan if value is None and allow_missing else self.cell(n, value, pointer, key)
            for n, (key, value) in enumerate(cells)
        ]

    def cell(self, column: int, value: object, pointer: str, key: str | int) -> float:
        """The number, or the category's place. `pointer` and `key` say where it was sent."""
        coding = self.codings[column]
        if isinstance(coding, CategoryCoding):
            if (place := place_of(value, self._places[column])) is not None:
                return place
            need = f"one of the categories that the model has seen: {listing(labels_of(coding))}"
        elif isinstance(value, int | float) and abs(value) <= _LARGEST:
            return float(value)
        else:
            need = "a finite number"
        pointer += json_pointer([key])
        found = "has no value" if value is None else f"is {listing([value])}"
        raise InvalidInput(f"{coding.name!r} {found} at {pointer}. Give {need}.", pointer)

    def _row_form(self) -> str:
        return (
            f"Give each row as a list of {len(self.names)}, in the order "
            f"[{listing(self.names)}], or as a record with those names."
        )

    def _wrong_row(self, row: object, pointer: str) -> InvalidInput:
        found = f"has {len(row)} values" if isinstance(row, list) else "is not a list or a record"
        return InvalidInput(f"The row at {pointer} {found}. {self._row_form()}", pointer)


def is_text(coding: CategoryCoding) -> bool:
    return isinstance(coding.categories[0], str)


def _bound(value: float | None) -> str:
    return "any" if value is None else f"{value:.6g}"
