"""The first or last rows of a file, as text."""

from collections.abc import Sequence
from functools import lru_cache

from netfit_reading.cells import is_number
from netfit_reading.times import is_time

Row = list[str]
"""Trimmed cells."""

TAIL = 15
"""The last rows of a sample show the table's shape, whatever comes above it."""


def is_value(cell: str) -> bool:
    return len(cell) < 50 and _is_value(cell)


@lru_cache(maxsize=4096)
def _is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def used_width(row: Row) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def tail_of(rows: Sequence[Row]) -> list[Row]:
    """The last rows that hold a value, or any text where none does; the very last comes first."""
    tail = []
    for row in reversed(rows):
        if any(map(is_value, row)):
            tail.append(row)
            if len(tail) == TAIL:
                break
    return tail or [row for row in reversed(rows) if any(row)][:TAIL]
