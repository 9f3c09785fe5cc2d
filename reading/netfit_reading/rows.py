"""The rows of a file, as text."""

import csv
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

from netfit_engine.base.errors import InvalidInput
from netfit_reading.cells import is_number
from netfit_reading.times import is_time

Row = list[str]
"""Trimmed cells."""

CELL_BREAK = "\x1f"
"""Parts the cells of a record: a row in one string, free of its file's separator and quotes."""

TAIL = 15
"""The last rows of a sample show the table's shape, whatever comes above it."""


def to_records(
    lines: Iterator[tuple[int, str]],
    separator: str,
    is_comment: Callable[[str], object],
    *,
    strict: bool,
) -> Iterator[tuple[int, str | None]]:
    """Each record, or None for a comment, with the number of its first line."""
    for number, line in lines:
        if is_comment(line):
            yield number, None
        elif '"' in line:
            if separator == " ":
                line = line.replace("\t", " ").strip(" ")
            # An open quote takes further lines, so it must be closed by the rules.
            is_open = line.count('"') % 2 == 1
            further = (text + "\n" for _, text in lines) if is_open else ()
            reader = csv.reader(
                chain([line + "\n"], further),
                delimiter=separator,
                skipinitialspace=True,
                strict=strict and is_open,
            )
            try:
                yield number, CELL_BREAK.join(next(reader))
            except csv.Error as error:
                if is_open and reader.line_num == 1 and next(lines, None) is None:
                    # The file ends within the quotes, so its last cell is cut short.
                    cells = next(csv.reader([line], delimiter=separator))
                    yield number, CELL_BREAK.join(cells[:-1] or cells)
                    return
                raise InvalidInput(
                    f"The quotes on line {number} are broken ({error}). "
                    'Put quotes around the whole cell, and write a quote inside it as "".'
                ) from None
        elif separator == " ":
            yield number, CELL_BREAK.join(line.split())
        else:
            yield number, line.replace(separator, CELL_BREAK)


def to_row(record: str | None) -> Row:
    return [cell.strip() for cell in record.split(CELL_BREAK)] if record else []


def is_value(cell: str) -> bool:
    return len(cell) < 50 and _is_value(cell)


@lru_cache(maxsize=4096)
def _is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def used_width(row: Row) -> int:
    width = len(row)
    while width and not row[width - 1]:
        width -= 1
    return width


def _setting_labels(rows: Sequence[Row]) -> set[str]:
    """What starts the rows above a header, if the rows below it start with a value or nothing."""
    above: list[Row] = []
    for row in filter(any, rows):
        if not row[0] or is_value(row[0]):
            header = above.pop() if above else []
            is_header = used_width(header) >= used_width(row) and not any(map(is_value, header))
            is_table = is_header and any(map(is_value, row))
            return {setting[0] for setting in above} if is_table else set()
        above.append(row)
    return set()


def tail_of(rows: Sequence[Row]) -> list[Row]:
    """The last rows that hold a value, or any text where none does; the very last comes first."""
    tail, labels = [], _setting_labels(rows)
    for row in reversed(rows):
        if any(map(is_value, row)) and row[0] not in labels:
            tail.append(row)
            if len(tail) == TAIL:
                break
    return tail or [row for row in reversed(rows) if any(row)][:TAIL]
