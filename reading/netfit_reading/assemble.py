"""From a file's named cells to a table: the steps that every format shares."""

import re
import unicodedata
from itertools import pairwise

import numpy as np

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.summary import time_column
from netfit_engine.data.table import Column, Table
from netfit_reading.columns import interpret
from netfit_reading.long_form import spread_tags
from netfit_reading.names import tidy_name, unique_names
from netfit_reading.task import Cells, NamedCells, Task, name_key
from netfit_reading.times import DAY

_INDEX_NAME = re.compile(r"Unnamed: 0|__index_level_\d+__")
_MOST_LABELS_COMPARED = 1_000


def assemble(cells: NamedCells, task: Task) -> Table:
    """Empties `cells` as it goes, so that a column's text is freed once it is converted."""
    rows = len(cells[0][1]) if cells else 0
    if not rows:
        raise InvalidInput("The file has no rows of data. Check that it was saved in full.")
    task.check_shape(rows, len(cells))
    given = [tidy_name(name) for name, _ in cells]
    columns = {}
    readings: Cells | None = None
    for position, name in enumerate(unique_names(given, task)):
        unit = task.units[position] if position < len(task.units) else ""
        is_unnamed_first = position == 0 and not given[0] and any(given)
        is_index = is_unnamed_first or bool(_INDEX_NAME.fullmatch(given[position]))
        _, values = cells.pop(0)
        if name_key(name) == name_key(task.options.value_column or ""):
            readings = values  # those of each tag have a type of their own
            continue
        column = interpret(name, values, task, unit=unit or None, is_index=is_index)
        if given[position] or column.summary.missing < rows or column.summary.stray:
            columns[name] = column
            _note_similar_labels(column, task)
    _join_dates_and_clocks(columns, task)
    table = Table(rows, columns)
    if task.options.tag_column or task.options.value_column:
        table = spread_tags(table, readings, task)
    if not table.columns:
        raise InvalidInput("Every cell is empty. Check that the file was saved in full.")
    keys = set(map(name_key, [*columns, *table.columns]))
    if unknown := [name for name in task.options.text if name_key(name) not in keys]:
        raise InvalidInput(
            f"text={unknown[0]} names no column. The columns are {list(table.columns)[:20]}."
        )
    return table


def _note_similar_labels(column: Column, task: Task) -> None:
    """They stay apart, since case can matter: mW is not MW."""
    seen: dict[str, str] = {}
    for label in column.labels[:_MOST_LABELS_COMPARED]:
        twin = seen.setdefault(name_key(unicodedata.normalize("NFKC", label)).rstrip("."), label)
        if twin != label:
            task.notes.append(
                f"{twin[:80]!r} and {label[:80]!r} in {column.summary.name!r} are different "
                "categories. If they mean the same, spell them alike."
            )
            return


def _join_dates_and_clocks(columns: dict[str, Column], task: Task) -> None:
    """Adds the date to a time of day that follows it, so that it can be a job's time column."""
    for date, clock in pairwise(list(columns.values())):
        if (
            date.summary.type == clock.summary.type == "time"
            and (clock.summary.max or 0) <= DAY < (date.summary.min or 0)
            and not np.nansum(date.values % DAY)
        ):
            name = clock.summary.name
            columns[name] = time_column(name, date.values + clock.values, stray=clock.summary.stray)
            task.notes.append(f"Added the date in {date.summary.name!r} to the time in {name!r}.")
