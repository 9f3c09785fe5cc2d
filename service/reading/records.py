"""Columns from parsed JSON values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from engine.errors import InvalidInput
from service.reading.task import Cells

_NUMBER_TYPES = {int, float, type(None)}


def json_cells(name: str, values: Sequence[Any]) -> Cells:
    """Numbers if all the values are numbers or null, and otherwise their text."""
    types = set(map(type, values))
    if types & {list, dict}:
        row = next(row for row, value in enumerate(values, 1) if isinstance(value, list | dict))
        raise InvalidInput(
            f"Row {row} has a list or an object in {name!r}. Give each value a column of its own."
        )
    if types <= _NUMBER_TYPES:
        try:
            return np.array(values, dtype=np.float64)
        except OverflowError:
            pass
    return pl.Series(name, [_spell(value) for value in values], pl.String)


def _spell(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can hold half a surrogate pair
    return str(value).lower().removesuffix(".0")


def record_names(records: Sequence[Mapping[str, Any]]) -> list[str]:
    """Every key, in the order of first appearance."""
    return list(dict.fromkeys(name for record in records for name in record))
