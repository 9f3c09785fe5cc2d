"""Finds where a table starts in a text file or a sheet, and its names and units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from netfit_engine.base.errors import InvalidInput
from netfit_reading.header import RULE, Grid
from netfit_reading.rows import Row, is_value, used_width
from netfit_reading.task import Task

_FEWEST_ROWS_IN_A_TABLE = 10
_UNITS_LABEL = re.compile(r"((y|vertical)[ _])?units?([ _]label)?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    names: Row
    """One for each column that is named or used; empty where the file gives none."""
    units: Row
    header_row: int
    """Counted from 1; 0 if there is no header."""
    start: int
    """The number of rows above the data."""
    numeric: frozenset[int]
    """The columns that hold numbers or times."""
    width: int
    """The cells that a row must have. Names beyond them head columns that are mostly left out."""
    heading: tuple[Row, ...]
    """The names and the units as they stand in the file, where they may come again. Only rows
    with a word where values belong, since others could be data."""
    labels: frozenset[str]
    """The first cells of the settings above the table, if no row of data could start so."""


def find_layout(
    rows: Sequence[Row], task: Task, *, spaced: bool = False, split_numbers: bool = False
) -> Layout:
    """`spaced` says that spaces separate the cells, so that any title splits into several.

    `split_numbers` says that a cell too many could come from a decimal comma.
    """
    if not any(map(any, rows)):
        raise InvalidInput("The file has no rows of data. Check that it was saved in full.")
    given = task.options.header_row
    if given and (given > len(rows) or not any(rows[given - 1])):
        raise InvalidInput(f"Row {given} is empty. Give the row of the names as header_row.")
    grid = Grid(rows, rows[given or 0 :], task, spaced)
    header, start = (given - 1, given) if given else grid.find_header()
    names = [""] * grid.width
    units: Row = []
    if header is not None:
        names = grid.fit_names(header, split_numbers)
        start = header + 1
        while start < len(rows) and start - header <= 4 and grid.annotates(start):
            if not units and not all(map(RULE.fullmatch, rows[start])):
                units = [re.sub(r"^[(\[](.*)[)\]]$", r"\1", cell) for cell in rows[start]]
            elif any(rows[start]):
                task.notes.append(f"Skipped row {start + 1}, which holds no values.")
            start += 1
        if not given and (further := _further_settings(grid, header, start)):
            header, start, names, units = None, start + further, [""] * grid.width, []
    above = start if header is None else header
    if not given and sum(map(_is_all_values, rows[:above])) >= _FEWEST_ROWS_IN_A_TABLE:
        raise InvalidInput(
            f"There seem to be several tables, and one starts on row {above + 1}. Save each in a "
            "file of its own, or give the last one's names as header_row."
        )
    if any(map(any, rows[:above])):
        task.notes.append(f"Skipped {above} row(s) above the table; see header_row.")
    settings = [row for row in rows[:above] if grid.is_setting(row)]
    for row in settings:
        if (
            not units
            and _UNITS_LABEL.fullmatch(row[0])
            and used_width(row) > max(grid.numeric, default=0)
        ):
            units = ["", *row[1:]]
    return Layout(
        names,
        units,
        header_row=0 if header is None else header + 1,
        start=start,
        numeric=grid.numeric,
        width=len(names) if spaced else min(len(names), max(grid.length, 1)),
        heading=tuple(rows[index] for index in range(above, start) if grid.count(index)[1]),
        labels=frozenset(row[0] for row in settings if header is not None),
    )


def _further_settings(grid: Grid, header: int, start: int) -> int:
    """How many settings follow, where what looked like a header is only one in a list of them."""
    below = list(takewhile(grid.is_setting, grid.rows[start:]))
    goes_on = len({row[0] for row in below}) > 1 or any(used_width(row) == 1 for row in below)
    began = any(grid.is_setting(row) and any(map(is_value, row)) for row in grid.rows[:header])
    return len(below) if began and goes_on and start + len(below) < len(grid.rows) else 0


def _is_all_values(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return len(cells) > 1 and all(map(is_value, cells))
