"""Removes what people leave in and around a table: blank rows, empty columns and footers."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from netfit_engine.base.arrays import Mask
from netfit_reading.cells import NUMBER_GAPS, parse_plain
from netfit_reading.layout import Layout
from netfit_reading.rows import Row, is_value
from netfit_reading.task import NamedCells, Task

_FEWEST_ROWS_SUMMED = 5
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt", re.IGNORECASE)
_STATISTIC = re.compile(
    r"mean|average|avg|median|min(imum)?|max(imum)?|count|st\w*\.? ?dev\w*|std|sd|.*:",
    re.IGNORECASE,
)


def footer_length(rows: Sequence[Row], layout: Layout, task: Task) -> int:
    """How many of the table's last rows are totals, remarks or blank."""
    end = len(rows)
    while end > 1:
        row = rows[end - 1]
        if any(row):
            if not _is_footer(row, rows[: end - 1], layout):
                break
            task.notes.append(f"Skipped {' '.join(row).strip()[:60]!r} below the table.")
        end -= 1
    return len(rows) - end


def _is_footer(row: Row, above: Sequence[Row], layout: Layout) -> bool:
    filled = [(position, cell) for position, cell in enumerate(row) if cell]
    position, label = filled[0]
    if not layout.numeric or len(layout.names) == 1 or label.lower() in NUMBER_GAPS:
        return label == "```"
    out_of_place = position in layout.numeric or len(row) < len(layout.names)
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


def without_blank_rows(frame: pl.DataFrame, width: int, task: Task) -> pl.DataFrame:
    """With one column, a blank row is how a missing value looks, unless every other row is one."""
    blank = blank_rows(frame)
    double_spaced = len(blank) > 3 and (blank[::2].all() or blank[1::2].all())
    default = "missing" if width == 1 and not double_spaced else "skip"
    if not blank.any() or (task.options.blank_rows or default) == "missing":
        return frame
    return frame.filter(~blank)


def tidy_edges(names: Row, frame: pl.DataFrame, skipped_blanks: int, task: Task) -> NamedCells:
    """The columns of a frame of text, less empty ones at its right and a last row of sums."""
    if skipped_blanks:
        task.notes.append(
            f"Skipped {skipped_blanks} blank row(s) within the table. If they are time steps "
            "with no readings, set blank_rows=missing."
        )
    width = frame.width
    while width > 1 and not names[width - 1] and blank_rows(frame[:, [width - 1]]).all():
        width -= 1
    if _ends_in_sums(frame, task):
        task.notes.append("Skipped the last row, which holds the sums of the columns.")
        frame = frame[:-1]
    return list(zip(names[:width], frame, strict=False))


def _ends_in_sums(frame: pl.DataFrame, task: Task) -> bool:
    """Whether each cell of the last row is empty or the sum of its column, for two sums or more."""
    if frame.height <= _FEWEST_ROWS_SUMMED:
        return False
    sums = 0
    for cells in frame:
        if (cells[-1] or "").lower() in NUMBER_GAPS:
            continue
        values = parse_plain(cells, task.decimal).to_numpy()
        above, last = values[:-1], values[-1]
        with np.errstate(all="ignore"):
            if not np.isclose(np.nansum(above), last, rtol=1e-5, atol=0):
                return False
        sums += bool(np.count_nonzero(above) >= _FEWEST_ROWS_SUMMED)
    return sums >= 2
