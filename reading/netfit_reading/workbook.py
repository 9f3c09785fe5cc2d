"""Reads one sheet of an Excel workbook, with calamine."""

import re
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

import numpy as np
import polars as pl

from netfit_engine.base.errors import InvalidInput
from netfit_reading.edges import blank_rows, footer_length, tidy_edges, without_blank_rows
from netfit_reading.layout import find_layout
from netfit_reading.rows import TAIL, Row, is_value
from netfit_reading.task import NamedCells, Task

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_SAMPLE_CELLS = 50_000
_BYTES_PER_CELL = 32
_CELL_ADDRESS = re.compile(rb""" r=["']([A-Z]{1,3})(\d{1,10})["']""")
_SHARED_TEXT = re.compile(rb""" t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,10})<""")


def check_workbook(archive: ZipFile, task: Task) -> None:
    """Refuses what would take all memory once it is loaded.

    Calamine sets aside a sheet's whole rectangle, and copies a shared text to each of its cells.
    """
    lengths = _shared_text_lengths(archive)
    for member in archive.infolist():
        rows = columns = cells = text = 0
        with archive.open(member) as file:  # reading it through also proves its stated size
            chunk = b""
            while more := file.read(2**18):
                chunk = chunk[-20:] + more
                if "sheets/" in member.filename and (found := _CELL_ADDRESS.findall(chunk)):
                    cells += len(found)
                    letters, numbers = map(set, zip(*found, strict=True))
                    columns = max(columns, *map(_column_number, letters))
                    rows = max(rows, *map(int, numbers))
                text += sum(lengths.get(int(index), 0) for index in _SHARED_TEXT.findall(chunk))
        task.check_bytes(text)
        task.check_bytes(
            rows * columns * _BYTES_PER_CELL,
            f"A sheet reaches to row {rows:,} and column {columns:,}, which would take",
        )
        task.check_density(rows, columns, cells)


def _shared_text_lengths(archive: ZipFile) -> dict[int, int]:
    lengths: dict[int, int] = {}
    for name in archive.namelist():
        if name.lower() == "xl/sharedstrings.xml":
            with archive.open(name) as file:
                for _, element in iterparse(file):
                    if element.tag.rpartition("}")[2] == "si":
                        lengths[len(lengths)] = sum(map(len, element.itertext()))
                        element.clear()
    return lengths


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def read_workbook(path: Path, task: Task) -> NamedCells:
    import fastexcel  # only where there is a workbook to read

    book = fastexcel.read_excel(path.read_bytes())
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
    # The library rounds a number to nine decimals as it makes it text, so take those separately.
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        exact = number.cast(pl.String).zip_with(rounded, text)
        columns.append(exact.str.strip_prefix("1899-12-31 "))  # the date of a bare time of day
    return pl.DataFrame(columns)


def _sample_rows(frame: pl.DataFrame, task: Task) -> int:
    return (task.options.header_row or 0) + min(1_000, TAIL + _SAMPLE_CELLS // (frame.width or 1))


def _rows(frame: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in frame.iter_rows()]
