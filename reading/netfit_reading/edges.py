"""Removes what people leave in and around a table: blank rows, empty columns and footers."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import polars as pl

from netfit_engine.base.arrays import Mask
from netfit_reading.cells import NUMBER_GAPS, is_number, parse_numbers
from netfit_reading.layout import Layout
from netfit_reading.rows import Row, is_value
from netfit_reading.task import NamedCells, Task

_FEWEST_ROWS_SUMMED = 5
_LONGEST_SIDE_NOTES = 100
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
            if not _is_footer(row, layout):
                break
            task.notes.append(f"Skipped {' '.join(row).strip()[:60]!r} below the table.")
        end -= 1
    return len(rows) - end


def _is_footer(row: Row, layout: Layout) -> bool:
    filled = [(position, cell) for position, cell in enumerate(row) if cell]
    position, label = filled[0]
    if not layout.numeric or len(layout.names) == 1 or label.lower() in NUMBER_GAPS:
        return label == "```"
    out_of_place = position in layout.numeric or len(row) < layout.width
    if out_of_place and (_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)):
        return True
    if any(is_value(cell) for _, cell in filled):
        return False
    return not layout.width <= len(row) <= len(layout.names) or (
        len(filled) == 1 and (out_of_place or ":" in label)
    )


def blank_rows(frame: pl.DataFrame) -> Mask:
    blank = np.ones(frame.height, dtype=bool)
    for column in frame:
        if not blank.any():
            break
        cells = column.str.strip_chars().replace("", None) if column.dtype == pl.String else column
        blank &= cells.is_null().to_numpy()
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
    """The columns, less empty ones at the right, notes beside the table and a row of sums."""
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
    elif label := _total_label(frame):
        task.notes.append(f"Kept the last row, {label!r}, since it holds no sums of the columns.")
    columns = list(zip(names[:width], frame, strict=False))
    for position in _side_notes(columns):
        task.notes.append(f"Skipped column {position + 1}, which holds notes beside the table.")
        columns[position] = "", pl.repeat(None, frame.height, dtype=pl.Float64, eager=True)
    return list(columns)


def _side_notes(columns: list[tuple[str, pl.Series]]) -> list[int]:
    """Blocks of unnamed columns, set off by an empty one, that hold words and stop near the top."""

    def end(position: int) -> int:
        filled = np.flatnonzero(~blank_rows(columns[position][1].to_frame()))
        return int(filled[-1]) + 1 if len(filled) else 0

    def has_words(position: int) -> bool:
        cells = columns[position][1].head(_LONGEST_SIDE_NOTES).drop_nulls().cast(pl.String)
        return any(cell.strip() and not is_value(cell.strip()) for cell in cells)

    rows = len(columns[0][1])
    ends = [rows if name else end(position) for position, (name, _) in enumerate(columns)]
    groups = groupby(range(len(ends)), lambda position: ends[position] > 0)
    blocks = [list(block) for is_filled, block in groups if is_filled]
    longest = min(_LONGEST_SIDE_NOTES, rows / 2)
    short = [block for block in blocks if all(ends[position] <= longest for position in block)]
    return [position for block in short if any(map(has_words, block)) for position in block]


def _total_label(frame: pl.DataFrame) -> str | None:
    """A word such as `Total` in the last row, unless it is a category that other rows have."""
    for cells in frame if frame.height else ():
        cell = cells[-1]
        if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip(" :")):
            return cell if (cells == cell).sum() == 1 else None
    return None


def _ends_in_sums(frame: pl.DataFrame, task: Task) -> bool:
    """Whether the last row holds sums of the columns, and that cannot well be chance."""
    is_labelled = _total_label(frame) is not None
    sums = 0
    for cells in frame if frame.height else ():
        label = "" if cells[-1] is None else str(cells[-1]).strip()
        if label.lower() in NUMBER_GAPS:
            continue
        if not is_number(label) and not is_labelled:
            return False
        is_text = cells.dtype == pl.String
        values = parse_numbers(cells, task.decimal or ".") if is_text else cells.to_numpy()
        above, total = values[:-1], values[-1]
        with np.errstate(all="ignore"):
            is_sum = np.isclose(np.nansum(above), total, rtol=1e-3 if is_labelled else 1e-5, atol=0)
        if not is_sum and not is_labelled:
            return False
        terms = np.abs(above[np.nan_to_num(above) != 0]) if is_sum else above[:0]
        if is_labelled:
            sums += 2 * (len(terms) > 1)
        elif len(terms) >= _FEWEST_ROWS_SUMMED:
            is_precise = float(f"{total:.3g}") != total and abs(total) not in terms
            sums += bool(is_precise or abs(total) > 2 * terms.max())
    return sums >= 2
