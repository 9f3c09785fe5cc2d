"""Measures a zipped workbook before it is loaded."""

import re
from typing import IO
from xml.etree.ElementTree import iterparse
from xml.parsers import expat
from zipfile import ZipFile

from netfit_reading.task import Task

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
        _check_sheet(rows, columns, cells, text, task)
        if member.filename.lower() == "content.xml":
            document = _OpenDocument()
            with archive.open(member) as file:
                document.measure(file)
            _check_sheet(document.rows, document.columns, document.cells, document.text, task)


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


def _check_sheet(rows: int, columns: int, cells: int, text: int, task: Task) -> None:
    task.check_bytes(text)
    task.check_bytes(
        rows * columns * _BYTES_PER_CELL,
        f"A sheet reaches to row {rows:,} and column {columns:,}, which would take",
    )
    task.check_density(rows, columns, cells)


class _OpenDocument:
    """In ODS, a row, a cell or a space can say that it is repeated any number of times.

    All sheets load at once, so they count as one, each below the last.
    """

    def __init__(self) -> None:
        self.rows = self.columns = self.cells = self.text = 0
        self._row = self._column = 0
        self._row_repeats = self._repeats = 1

    def measure(self, content: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = lambda text: self._add_text(len(text))
        parser.ParseFile(content)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        def count(name: str) -> int:
            return max(int(attributes.get(name, 1)), 1)

        if tag == "table:table":
            self._row = self.rows
        elif tag == "table:table-row":
            self._row_repeats = count("table:number-rows-repeated")
            self._row, self._column = self._row + self._row_repeats, 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            repeats = count("table:number-columns-repeated")
            self._column, self._repeats = self._column + repeats, repeats * self._row_repeats
            if values := [v for k, v in attributes.items() if "value" in k or "formula" in k]:
                self.rows, self.columns = self._row, max(self.columns, self._column)
                self.cells += self._repeats
                self._add_text(max(map(len, values)))
        elif tag == "text:s":
            self._add_text(count("text:c"))

    def _add_text(self, length: int) -> None:
        self.text += length * self._repeats
