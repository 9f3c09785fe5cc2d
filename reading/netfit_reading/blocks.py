"""Parses one block of a text table.

Polars parses a clean block straight to numbers, outside the GIL. A block with a word among its
numbers is parsed as text, and one with comments, stray quotes or ragged lines by Python's more
lenient `csv`, which can name the line at fault.
"""

import csv
import re
from collections.abc import Container
from contextlib import suppress

import numpy as np
import polars as pl

from netfit_engine.errors import InvalidInput
from netfit_reading.cells import GAPS
from netfit_reading.dialect import Dialect, split_rows, to_lines
from netfit_reading.edges import footer_length
from netfit_reading.rows import TAIL, Row, is_value, used_width
from netfit_reading.task import Task

_COMMENT = r"[ \t]*(?:#(?!N/A|NV\b|NAME\?|[A-Z/0]+!)|%|//)"  # but not #N/A or #DIV/0!
_COMMENT_LINE = re.compile(_COMMENT)
_COMMENT_IN_BLOCK = re.compile(b"\n" + _COMMENT.encode())
_FEW_COLUMNS = 50


class BlockParser:
    def __init__(self, dialect: Dialect, numbers: Container[int], task: Task) -> None:
        """`numbers` are the columns to parse as such."""
        self.dialect, self.numbers, self.task = dialect, numbers, task
        self.width = len(dialect.layout.names)
        self.pads = dialect.omits_empty_cells or task.options.short_rows == "pad"
        self.lines = dialect.skipped_lines
        """Those before the block in hand."""

    def without_footer(self, block: bytes) -> bytes:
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

    def parse_clean(self, block: bytes) -> tuple[bytes, pl.DataFrame | None]:
        """The block, and its rows if it is clean. Safe to call on other threads."""
        if self.dialect.fields > _FEW_COLUMNS:
            self.task.check_density(block.count(b"\n"), self.dialect.fields, len(block))
        if self.dialect.separator == " ":
            block = _single_spaced(block)
        # With decimal commas, Polars would also take the point of 1.234 as one.
        if self.task.decimal == "," and b"." in block:
            return block, None
        frame = self._parse_regular(block, typed=True)
        # A row of nulls is blank, or a sample marked as missing; only its text tells.
        return block, None if frame is None or _has_null_row(frame) else frame

    def parse_text(self, block: bytes) -> pl.DataFrame:
        frame = self._parse_regular(block, typed=False)
        if frame is None:
            return self._parse_irregular(block)
        self.lines += frame.height
        return frame

    def _parse_regular(self, block: bytes, *, typed: bool) -> pl.DataFrame | None:
        # Polars would keep the quotes of `a, "b"`.
        quotes_after_space = b'"' in block and f'{self.dialect.separator} "'.encode() in block
        if quotes_after_space or _has_comment(block):
            return None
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
                null_values=list(GAPS[1:]) if typed and _may_have_gaps(block) else None,
                missing_columns="insert",
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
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


def _may_have_gaps(block: bytes) -> bool:
    """Looking for markers slows Polars by a sixth, and each has one of these characters."""
    return any(mark in block for mark in b"Nn?")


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
