"""Reads CSV, TSV and whitespace tables into one series of text for each column."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import polars as pl

from netfit_engine.base.errors import InvalidInput
from netfit_reading.decoding import read_lines
from netfit_reading.dialect import Dialect, find_dialect
from netfit_reading.edges import footer_length, tidy_edges, without_blank_rows
from netfit_reading.rows import CELL_BREAK, TAIL, is_value, to_records, to_row
from netfit_reading.task import NamedCells, Task

_COMMENT = re.compile(r"[ \t]*(?:#(?!N/A|NV\b|NAME\?|[A-Z/0]+!)|%|//)")  # but not #N/A or #DIV/0!
_FILLED = rf"[^\s{CELL_BREAK}]"
_END_PADDING = "\0\x1a"
_BATCH_CELLS = 100_000
_FEWEST_BATCH_ROWS = 200

Batch = list[tuple[int, str]]
"""Records, each with the number of its first line."""


def read_delimited(path: Path, encoding: str, task: Task) -> NamedCells:
    with closing(read_lines(path, encoding)) as lines:
        dialect = find_dialect(lines, task)
    names, file_bytes = dialect.layout.names, path.stat().st_size
    frames = []
    rows = kept_rows = 0
    with closing(read_lines(path, encoding)) as lines:
        for batch in _batches(lines, dialect, task):
            rows += len(batch)
            task.check_density(rows, len(names), file_bytes)
            frames.append(without_blank_rows(_frame(batch, dialect), len(names), task))
            kept_rows += frames[-1].height
            task.check_shape(kept_rows, len(names))
    columns = pl.concat(frames, rechunk=False)
    return tidy_edges(names, columns, rows - kept_rows, task)


def _batches(lines: Iterator[str], dialect: Dialect, task: Task) -> Iterator[Batch]:
    """The rows between the header and the footer, so few at a time that other threads can run."""
    width = len(dialect.layout.names)

    def is_comment(line: str) -> bool:
        """A line such as `#3,0.5` is data where the first column holds labels."""
        if not _COMMENT.match(line):
            return False
        cells = line.strip().split(dialect.separator)
        return 0 in dialect.layout.numeric or len(cells) < width or not any(map(is_value, cells))

    numbered_lines = islice(enumerate(lines, 1), dialect.skipped_lines, None)
    found = to_records(numbered_lines, dialect.separator, is_comment, strict=True)
    records = ((line, record) for line, record in found if record is not None)
    size = max(_BATCH_CELLS // width, _FEWEST_BATCH_ROWS)
    held = list(islice(records, size))
    while len(batch := list(islice(records, size))) == size:
        yield held
        held = batch
    yield _without_footer(held + batch, dialect, task)


def _without_footer(batch: Batch, dialect: Dialect, task: Task) -> Batch:
    while batch and not any(to_row(batch[-1][1].strip(_END_PADDING))):
        batch.pop()
    if not batch:
        return batch
    line, record = batch[-1]
    batch[-1] = line, record.rstrip(_END_PADDING)
    footer = footer_length([to_row(record) for _, record in batch[-TAIL:]], dialect.layout, task)
    del batch[len(batch) - footer :]
    last = to_row(batch[-1][1])
    if any(last) and len(last) < len(dialect.layout.names) and not dialect.pads_short_rows:
        task.notes.append("Skipped the last line, which is cut short; see short_rows.")
        batch.pop()
    return batch


def _frame(batch: Batch, dialect: Dialect) -> pl.DataFrame:
    width = len(dialect.layout.names)
    records = pl.Series([record for _, record in batch], dtype=pl.String)
    frame = records.str.splitn(CELL_BREAK, width + 1).struct.unnest()
    is_long = frame.to_series(width).str.contains(_FILLED).fill_null(False)
    is_short = frame.to_series(width - 1).is_null() & records.str.contains(_FILLED)
    is_ragged = is_long if dialect.pads_short_rows else is_long | is_short
    if is_ragged.any():
        line, record = batch[is_ragged.arg_true()[0]]
        raise _ragged_line(line, len(to_row(record)), width)
    return frame[:, :width].select(pl.all().str.strip_chars())


def _ragged_line(line: int, cells: int, width: int) -> InvalidInput:
    if cells > width:
        mend = "Put quotes around cells that hold the separator, or set header_row or separator."
    else:
        mend = (
            "Write NA for each missing value or, if the last cells are the missing ones, "
            "set short_rows=pad."
        )
    return InvalidInput(f"Line {line} has {cells} cell(s), but the table has {width}. {mend}")
