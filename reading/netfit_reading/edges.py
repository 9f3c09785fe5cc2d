"""Removes what people leave in and around a table: blank rows, empty columns and footers."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from netfit_engine.arrays import Mask
from netfit_reading.cells import NUMBER_GAPS, parse_plain
from netfit_reading.layout import Layout
from netfit_reading.rows import Row, is_value
from netfit_reading.task import Cells, NamedCells, Task

_FEWEST_ROWS_SUMMED = 5
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt", re.IGNORECASE)
_STATISTIC = re.compile(
    r"mean|average|avg|median|min(imum)?|max(imum)?|count|st\w*\.? ?dev\w*|std|sd|.*:",
    re.IGNORECASE,
)


def footer_length(rows: Sequence[Row], layout: Layout, task: Task) -> int:
    """How many of the table's last rows are totals, remarks or blank."""
    end = len(rows)
    while end > 1 and (not any(row := rows[end - 1]) or _is_footer(row, rows[: end - 1], layout)):
        end -= 1
        if any(row):
            task.notes.append(f"Skipped {' '.join(row).strip()[:60]!r} below the table.")
    return len(rows) - end


def _is_footer(row: Row, above: Sequence[Row], layout: Layout) -> bool:
    filled = [(place, cell) for place, cell in enumerate(row) if cell]
    place, label = filled[0]
    if not layout.numeric or len(layout.names) == 1 or label.lower() in NUMBER_GAPS:
        return label == "```"
    out_of_place = place in layout.numeric or len(row) < len(layout.names)
    if _TOTAL.fullmatch(label.rstrip(":")):
        return out_of_place or not any(label in other for other in above)
    if out_of_place and _STATISTIC.fullmatch(label):
        return True
    if any(is_value(cell) for _, cell in filled):
        return False
    return len(row) != len(layout.names) or (len(filled) == 1 and (out_of_place or ":" in label))


def blank_rows(frame: pl.DataFrame) -> Mask:
    """For a frame of text."""
    blank = np.ones(frame.height, dtype=bool)
    for column in frame:
        if not blank.any():
            break
        blank &= (column.str.strip_chars().fill_null("") == "").to_numpy()
    return blank


def keeps_blank_rows(blank: Mask, width: int, task: Task) -> bool:
    """With one column, a blank row is how a missing value looks, unless every other row is one."""
    if task.options.blank_rows:
        return task.options.blank_rows == "missing"
    return width == 1 and not (len(blank) > 3 and (blank[::2].all() or blank[1::2].all()))


def tidy_edges(columns: NamedCells, skipped_blanks: int, task: Task) -> NamedCells:
    if skipped_blanks:
        task.notes.append(
            f"Skipped {skipped_blanks} blank row(s) within the table. If they are time steps "
            "with no readings, send blank_rows=missing."
        )
    while len(columns) > 1 and not columns[-1][0] and _is_empty(columns[-1][1]):
        columns.pop()
    if _ends_in_sums([cells for _, cells in columns], task):
        task.notes.append("Skipped the last row, which holds the sums of the columns.")
        return [(name, cells[:-1]) for name, cells in columns]
    return columns


def _is_empty(cells: Cells) -> bool:
    if isinstance(cells, pl.Series):
        return cells.dtype == pl.String and bool(blank_rows(cells.to_frame()).all())
    return bool(np.isnan(cells).all())


def _ends_in_sums(columns: list[Cells], task: Task) -> bool:
    """Whether each cell of the last row is empty or the sum of its column, for two sums or more."""
    if len(columns[0]) <= _FEWEST_ROWS_SUMMED:
        return False
    sums = 0
    for cells in columns:
        if isinstance(cells, pl.Series):
            if not cells[-1]:
                continue
            if cells.dtype != pl.String or parse_plain(cells[-1:], task.decimal).has_nulls():
                return False
            cells = parse_plain(cells, task.decimal).to_numpy()
        above, last = cells[:-1], cells[-1]
        if np.isnan(last):
            continue
        with np.errstate(all="ignore"):
            if not np.isclose(np.sum(above, where=~np.isnan(above)), last, rtol=1e-5, atol=0):
                return False
        sums += bool(np.count_nonzero(above) >= _FEWEST_ROWS_SUMMED)
    return sums >= 2
