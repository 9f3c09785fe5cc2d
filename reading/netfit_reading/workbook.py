"""Reads one sheet of an Excel or OpenDocument workbook, with calamine."""

from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from zipfile import ZipFile

import numpy as np
import polars as pl

from netfit_engine.base.errors import InvalidInput
from netfit_reading.edges import blank_rows, footer_length, tidy_edges, without_blank_rows
from netfit_reading.layout import find_layout
from netfit_reading.rows import TAIL, Row, is_value
from netfit_reading.task import NamedCells, Task
from netfit_reading.times import DAY

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_SAMPLE_CELLS = 50_000
_DAY_ZERO = r"^(1899-12-3|190[04]-)\d.* \d\d:"
_ISO_DURATION = r"^PT(\d+)H(\d\d)M([\d.]+)S$"


def read_workbook(path: Path, task: Task) -> NamedCells:
    import fastexcel  # only where there is a workbook to read

    book = fastexcel.read_excel(
        _ods_bytes(path) if task.found["format"] == "ods" else path.read_bytes()
    )
    name, frame = _choose_sheet(book, task)
    if len(book.sheet_names) > 1 and task.options.sheet is None:
        task.notes.append(f"Read sheet {name!r} of {book.sheet_names[:20]}; see sheet.")
    layout = find_layout(_rows(frame.head(_sample_rows(frame, task))), task)
    task.units = layout.units
    task.found.update(sheet=name, header_row=layout.header_row)
    header = _rows(frame[layout.header_row - 1])[0] if layout.header_row else []
    names = header or [""] * frame.width
    body = frame[layout.start :]
    filled = np.flatnonzero(~blank_rows(body))
    body = body[: int(filled[-1]) + 1 if len(filled) else 0]
    last = [row[: len(layout.names)] for row in _rows(body.tail(TAIL))]
    body = body[: body.height - footer_length(last, layout, task)]
    kept = without_blank_rows(body, len(layout.names), task)
    return tidy_edges(names, kept, body.height - kept.height, task)


def _ods_bytes(path: Path) -> bytes:
    """With each time of day or elapsed time as text, since the library leaves those cells empty."""
    copy = BytesIO()
    with ZipFile(path) as source, ZipFile(copy, "w") as target:
        for name in ("mimetype", "META-INF/manifest.xml", "content.xml"):
            target.writestr(name, source.read(name).replace(b":time-value=", b":string-value="))
    return copy.getvalue()


def _choose_sheet(book: "ExcelReader", task: Task) -> tuple[str, pl.DataFrame]:
    """The sheet asked for, or else the first visible one with a table of values."""
    names, wanted = book.sheet_names, task.options.sheet
    if wanted is not None:
        choices = {str(number): name for number, name in enumerate(names, 1)}
        choices |= {name.casefold(): name for name in names}
        if (name := choices.get(wanted.casefold())) is None:
            raise InvalidInput(
                f"There is no sheet {wanted!r}. Set sheet to one of {names[:20]}, "
                "or to its number from 1."
            )
        return name, _load(book, name, task)
    fallback = None
    for name in names:
        if book.load_sheet(name, n_rows=0).visible == "visible":
            frame = _load(book, name, task)
            rows = _rows(frame.head(_sample_rows(frame, task)))
            if sum(any(map(is_value, row)) for row in rows) > 2:
                return name, frame
            if fallback is None or fallback[1].is_empty():
                fallback = name, frame
    return fallback or (names[0], pl.DataFrame())


def _load(book: "ExcelReader", name: str, task: Task) -> pl.DataFrame:
    """Every cell as text, so that sheets and text files mean the same."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not sheet.width:
        return pl.DataFrame()
    task.check_shape(0, sheet.width)
    texts = sheet.to_polars()

    @cache
    def cells_as(kind: Literal["float", "duration"]) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()

    columns = []
    # The library rounds a number to nine decimals as it makes it text, so take those separately.
    for text, number in zip(texts, cells_as("float"), strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        exact = number.cast(pl.String).zip_with(rounded, text).alias(text.name)
        if exact.str.contains(_DAY_ZERO).any():
            exact = _with_durations(exact, cells_as("duration")[text.name])
        columns.append(exact.str.replace(_ISO_DURATION, "${1}:${2}:${3}"))
    return pl.DataFrame(columns)


def _with_durations(text: pl.Series, durations: pl.Series) -> pl.Series:
    """Excel keeps a time of day or an elapsed time as a date, counted from its day zero."""
    ms = durations.dt.total_milliseconds()
    days = ms.drop_nulls().to_numpy() / (1000 * DAY)
    if not len(days) or (days.min() >= 1 and days.max() >= 366):
        return text
    minutes, seconds = ms // 60_000 % 60, ms // 1000 % 60
    parts = (ms // 3_600_000, 1), (minutes, 2), (seconds, 2), (ms % 1000, 3)
    clock = pl.format("{}:{}:{}.{}", *(part.cast(pl.String).str.zfill(n) for part, n in parts))
    return pl.select(pl.coalesce(clock, text).alias(text.name)).to_series()


def _sample_rows(frame: pl.DataFrame, task: Task) -> int:
    return (task.options.header_row or 0) + min(1_000, TAIL + _SAMPLE_CELLS // (frame.width or 1))


def _rows(frame: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in frame.iter_rows()]
