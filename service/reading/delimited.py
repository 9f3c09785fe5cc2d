"""Reads CSV, TSV and whitespace tables a block at a time.

Polars parses a regular block straight to numbers, outside the GIL, and they are appended to one
buffer for each column. A block with a word among its numbers is parsed as text, and one with
comments, stray quotes or ragged lines by Python's lenient `csv`, which can name the line.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from engine.errors import InvalidInput
from service.reading import decoding
from service.reading.cells import GAPS, parse_plain
from service.reading.columns import stray_words, trim
from service.reading.dialect import COMMENT, Dialect, find_dialect, split_rows, to_lines
from service.reading.edges import blank_rows, footer_length, keeps_blank_rows, tidy_edges
from service.reading.options import SEPARATORS
from service.reading.rows import TAIL, Row, is_value, used_width
from service.reading.task import Cells, NamedCells, Task
from service.reading.times import parse_iso

_COMMENT_LINE = re.compile(COMMENT)
_COMMENT_IN_BLOCK = re.compile(b"\n" + COMMENT.encode())
_BYTES_PER_COLUMN = 2048
_FEW_COLUMNS = 50


def read_delimited(path: Path, encoding: str, task: Task) -> NamedCells:
    size = max(decoding.BLOCK_BYTES, 2**20, 200 * (task.options.header_row or 0))
    head = next(decoding.read_blocks(path, encoding, size), b"")
    _refuse_wide_lines(head, task)
    try:
        dialect = find_dialect(head, task)
    except csv.Error as error:
        raise InvalidInput(f"A quoted cell never ends ({error}). Close its quotes.") from None
    layout = dialect.layout
    task.units = layout.units
    names = {mark: name for name, mark in SEPARATORS.items()}
    task.found.update(separator=names.get(dialect.separator), header_row=layout.header_row)
    plain, iso, notes = set(dialect.plain), set(dialect.iso), len(task.notes)
    while True:
        reader = _Reader(dialect, plain, iso, task)
        reader.read(path, encoding)
        if reader.numbers.keys() == plain and reader.moments.keys() == iso:
            return tidy_edges(reader.cells(), reader.blank_rows, task)
        # Some columns turned out to hold more than plain values, so their text is needed after all.
        plain, iso = set(reader.numbers), set(reader.moments)
        del task.notes[notes:]


def _refuse_wide_lines(head: bytes, task: Task) -> None:
    """Before any line is split, which would cost far more."""
    line = head[: head.find(b"\n") + 1 or None]
    task.check_shape(0, max(line.count(mark) for mark in (b",", b";", b"\t")) // 4)


class _Reader:
    def __init__(self, dialect: Dialect, plain: set[int], iso: set[int], task: Task) -> None:
        self.dialect, self.task = dialect, task
        self.width = len(dialect.layout.names)
        self.numbers = {place: bytearray() for place in sorted(plain)}
        self.moments: dict[int, list[pl.Series]] = {place: [] for place in iso}
        self.texts: dict[int, list[pl.Series]] = {
            place: [] for place in range(self.width) if place not in plain and place not in iso
        }
        self.pads = dialect.omits_empty_cells or task.options.short_rows == "pad"
        self.lines = dialect.skipped_lines
        self.rows = self.blank_rows = 0

    def read(self, path: Path, encoding: str) -> None:
        for block in self._body(path, encoding):
            if self.dialect.fields > _FEW_COLUMNS:
                self.task.check_density(block.count(b"\n"), self.dialect.fields, len(block))
            frame = self._parse(_single_spaced(block) if self.dialect.separator == " " else block)
            self.rows += frame.height
            self.task.check_shape(self.rows, self.width)
            self._append(frame)

    def cells(self) -> NamedCells:
        columns: dict[int, Cells] = {
            place: np.frombuffer(buffer) for place, buffer in self.numbers.items()
        }
        for series in (self.moments, self.texts):
            while series:
                place, parts = series.popitem()
                columns[place] = pl.concat(parts or [pl.Series(dtype=pl.String)], rechunk=False)
        return [(name, columns[place]) for place, name in enumerate(self.dialect.layout.names)]

    def _body(self, path: Path, encoding: str) -> Iterator[bytes]:
        """The blocks between the header and the footer."""
        size = max(decoding.BLOCK_BYTES, _BYTES_PER_COLUMN * self.width)
        to_skip, held = self.dialect.skipped_lines, b""
        for block in decoding.read_blocks(path, encoding, size):
            if to_skip:
                *skipped, block = block.split(b"\n", to_skip)
                to_skip -= len(skipped)
            if len(block) < size / 2 or not held:
                held += b"" if to_skip else block
            else:
                yield held
                held = block
        if last := self._without_footer(held.rstrip(b"\r\n\0\x1a")):
            yield last

    def _without_footer(self, block: bytes) -> bytes:
        lines = block.rsplit(b"\n", TAIL)
        first = max(len(lines) - TAIL, 0)
        rows = [self._split_alone(line.decode()) for line in lines[first:]]
        del lines[len(lines) - footer_length(rows, self.dialect.layout, self.task) :]
        row = rows[len(lines) - first - 1]
        if any(row) and len(row) < self.width and not self.pads and b'"' not in lines[-1]:
            self.task.notes.append("Skipped the last line, which is cut short; see short_rows.")
            lines.pop()
        return b"\n".join(lines)

    def _split_alone(self, line: str) -> Row:
        if line.count('"') % 2:
            return ["0"] * self.width  # part of a cell that spans lines, so no footer
        rows = split_rows(
            [line.rstrip("\r")], self.dialect.separator, self._is_comment, strict=False
        )
        with suppress(csv.Error):
            return next(rows)[1] or []
        return ["0"] * self.width

    def _parse(self, block: bytes) -> pl.DataFrame:
        # Polars would keep the quotes of `a, "b"`.
        quotes_after_space = b'"' in block and f'{self.dialect.separator} "'.encode() in block
        if not quotes_after_space and not _has_comment(block):
            # With decimal commas, Polars would also take the point of 1.234 as one.
            if self.task.decimal != "," or b"." not in block:
                frame = self._parse_regular(block, typed=True)
                # A row of nulls is blank, or a sample marked as missing; only its text tells.
                if frame is not None and not _has_null_row(frame):
                    self.lines += frame.height
                    return frame
            if (frame := self._parse_regular(block, typed=False)) is not None:
                self.lines += frame.height
                return self._without_blanks(frame)
        return self._without_blanks(self._parse_irregular(block))

    def _parse_regular(self, block: bytes, *, typed: bool) -> pl.DataFrame | None:
        schema = {
            str(place): pl.Float64 if typed and place in self.numbers else pl.String
            for place in range(self.dialect.fields)
        }
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                schema=schema,
                separator=self.dialect.separator,
                decimal_comma=typed and self.task.decimal == ",",
                null_values=list(GAPS[1:]) if typed else None,
                missing_columns="insert",
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        if any(extra.str.contains(r"\S").any() for extra in frame.get_columns()[self.width :]):
            return None
        if frame.to_series(self.width - 1).has_nulls() and self._has_short_line(block):
            return None
        return frame[:, : self.width]

    def _has_short_line(self, block: bytes) -> bool:
        if self.pads:
            return False
        data = np.frombuffer(block + b"\n", np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        before = np.searchsorted(np.flatnonzero(data == ord(self.dialect.separator)), ends)
        separators, lengths = np.diff(before, prepend=0), np.diff(ends, prepend=-1) - 1
        is_blank = (lengths == 0) | ((lengths == 1) & (data[ends - 1] == ord("\r")))
        return bool((~is_blank & (separators < self.width - 1)).any())

    def _parse_irregular(self, block: bytes) -> pl.DataFrame:
        first, rows = self.lines, []
        lines = to_lines(block)
        try:
            for end, row in split_rows(
                lines, self.dialect.separator, self._is_comment, strict=True
            ):
                if row is not None:
                    rows.append(self._fit(row))
                self.lines = first + end
        except csv.Error as error:
            raise InvalidInput(
                f"The quotes on line {self.lines + 1} are broken ({error}). "
                'Put quotes around the whole cell, and write a quote inside it as "".'
            ) from None
        schema = dict.fromkeys(map(str, range(self.width)), pl.String)
        return pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")

    def _is_comment(self, line: str) -> bool:
        """A line such as `#3,0.5` is data where the first column holds labels."""
        if not _COMMENT_LINE.match(line):
            return False
        cells = line.strip().split(self.dialect.separator)
        is_data = 0 not in self.dialect.layout.numeric
        return not (is_data and len(cells) >= self.width and any(map(is_value, cells)))

    def _fit(self, row: Row) -> Row:
        if len(row) == self.width:
            return row
        problem = f"Line {self.lines + 1} has {len(row)} cell(s), but the table has {self.width}."
        if used_width(row) > self.width:
            raise InvalidInput(
                f"{problem} Put quotes around cells that hold the separator, "
                "or set header_row or separator."
            )
        if len(row) < self.width and any(row) and not self.pads:
            raise InvalidInput(
                f"{problem} Write NA for each missing value or, if the last cells are the "
                "missing ones, send short_rows=pad."
            )
        return (row + [""] * self.width)[: self.width]

    def _without_blanks(self, frame: pl.DataFrame) -> pl.DataFrame:
        blank = blank_rows(frame)
        if keeps_blank_rows(blank, self.width, self.task):
            return frame
        self.blank_rows += int(blank.sum())
        return frame.filter(~blank)

    def _append(self, frame: pl.DataFrame) -> None:
        columns = frame.get_columns()
        for place, parts in self.texts.items():
            parts.append(columns[place])
        for place in list(self.moments):
            if (moments := parse_iso(columns[place])) is None:
                del self.moments[place]
            else:
                self.moments[place].append(moments)
        if not self.numbers or not frame.height:
            return
        # One long series costs a few calls, however many columns there are.
        cells = pl.concat([columns[place] for place in self.numbers], rechunk=False)
        places, shape = list(self.numbers), (len(self.numbers), frame.height)
        if cells.dtype == pl.String:
            cells = trim(cells, self.task)
            values = parse_plain(cells, self.task.decimal).to_numpy()
            for index in np.flatnonzero(stray_words(cells, values).reshape(shape).any(axis=1)):
                del self.numbers[places[index]]
        else:
            values = cells.to_numpy()
        for place, column in zip(places, values.reshape(shape), strict=True):
            if place in self.numbers:
                self.numbers[place] += column.data


def _has_comment(block: bytes) -> bool:
    return any(mark in block for mark in b"#%/") and bool(_COMMENT_IN_BLOCK.search(b"\n" + block))


def _has_null_row(frame: pl.DataFrame) -> bool:
    if not all(column.has_nulls() for column in frame):
        return False
    return bool(frame.select(pl.all_horizontal(pl.all().is_null()).any()).item())


def _single_spaced(block: bytes) -> bytes:
    block = block.replace(b"\t", b" ").replace(b"\r\n", b"\n")
    while len(shorter := block.replace(b"  ", b" ")) < len(block):
        block = shorter
    return block.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
