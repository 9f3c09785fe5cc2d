"""Reads CSV, TSV and whitespace tables a block at a time, into one array for each column."""

import csv
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from netfit_engine.errors import InvalidInput
from netfit_reading import decoding
from netfit_reading.blocks import BlockParser
from netfit_reading.cells import parse_plain
from netfit_reading.columns import stray_words, trim
from netfit_reading.dialect import Dialect, find_dialect
from netfit_reading.edges import blank_rows, keeps_blank_rows, tidy_edges
from netfit_reading.options import SEPARATORS
from netfit_reading.task import Cells, NamedCells, Task
from netfit_reading.times import parse_iso

_BYTES_PER_COLUMN = 2048
_BLOCKS_AHEAD = 2

Result = TypeVar("Result")


def read_delimited(source: Path, encoding: str, task: Task) -> NamedCells:
    size = max(decoding.BLOCK_BYTES, 2**20, 200 * (task.options.header_row or 0))
    head = next(_blocks(source, encoding, size), b"")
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
        reader.read(source, encoding)
        if reader.numbers.keys() == plain and reader.moments.keys() == iso:
            return tidy_edges(reader.cells(), reader.blank_rows, task)
        # Some columns turned out to hold more than plain values, so their text is needed after all.
        plain, iso = set(reader.numbers), set(reader.moments)
        del task.notes[notes:]


def _blocks(source: Path, encoding: str, size: int) -> Iterator[bytes]:
    with source.open("rb") as file:
        yield from decoding.read_blocks(file, encoding, size)


def _refuse_wide_lines(head: bytes, task: Task) -> None:
    """Before any line is split, which would cost far more."""
    line = head[: head.find(b"\n") + 1 or None]
    task.check_shape(0, max(line.count(mark) for mark in (b",", b";", b"\t")) // 4)


class _Reader:
    def __init__(self, dialect: Dialect, plain: set[int], iso: set[int], task: Task) -> None:
        self.dialect, self.task = dialect, task
        self.width = len(dialect.layout.names)
        self.numbers = {place: np.empty(0) for place in sorted(plain)}
        self.moments: dict[int, list[pl.Series]] = {place: [] for place in iso}
        self.texts: dict[int, list[pl.Series]] = {
            place: [] for place in range(self.width) if place not in plain and place not in iso
        }
        self.parser = BlockParser(dialect, self.numbers, task)
        self.rows = self.blank_rows = 0

    def read(self, source: Path, encoding: str) -> None:
        size = source.stat().st_size
        for block, frame in _ahead(self.parser.parse_clean, self._body(source, encoding)):
            if frame is None:
                frame = self._without_blanks(self.parser.parse_text(block))
            else:
                self.parser.lines += frame.height
            self.task.check_shape(self.rows + frame.height, self.width)
            self._append(frame, expected_rows=frame.height * size // (len(block) + 1))
            self.rows += frame.height

    def cells(self) -> NamedCells:
        columns: dict[int, Cells] = {p: array[: self.rows] for p, array in self.numbers.items()}
        for series in (self.moments, self.texts):
            while series:
                place, parts = series.popitem()
                columns[place] = pl.concat(parts or [pl.Series(dtype=pl.String)], rechunk=False)
        return [(name, columns[place]) for place, name in enumerate(self.dialect.layout.names)]

    def _body(self, source: Path, encoding: str) -> Iterator[bytes]:
        """The blocks between the header and the footer."""
        size = max(decoding.BLOCK_BYTES, _BYTES_PER_COLUMN * self.width)
        to_skip, held = self.dialect.skipped_lines, b""
        for block in _blocks(source, encoding, size):
            if to_skip:
                *skipped, block = block.split(b"\n", to_skip)
                to_skip -= len(skipped)
            if len(block) < size / 2 or not held:
                held += b"" if to_skip else block
            else:
                yield held
                held = block
        if last := self.parser.without_footer(held.rstrip(b"\r\n\0\x1a")):
            yield last

    def _without_blanks(self, frame: pl.DataFrame) -> pl.DataFrame:
        blank = blank_rows(frame)
        if keeps_blank_rows(blank, self.width, self.task):
            return frame
        self.blank_rows += int(blank.sum())
        return frame.filter(~blank)

    def _append(self, frame: pl.DataFrame, expected_rows: int) -> None:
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
        end = self.rows + frame.height
        for place, column in zip(places, values.reshape(shape), strict=True):
            if (array := self.numbers.get(place)) is None:
                continue
            if len(array) < end:
                # Room that is never written takes no memory.
                self.numbers[place] = np.empty(max(expected_rows, end) * 5 // 4)
                self.numbers[place][: self.rows] = array[: self.rows]
            self.numbers[place][self.rows : end] = column


def _ahead(work: Callable[[bytes], Result], blocks: Iterable[bytes]) -> Iterator[Result]:
    """Works on the next blocks while the caller stores this one."""
    with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
        pending: deque[Future[Result]] = deque()
        for block in blocks:
            pending.append(pool.submit(work, block))
            if len(pending) > _BLOCKS_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
