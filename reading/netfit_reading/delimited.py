"""Reads CSV, TSV and whitespace tables into one series for each column, a batch at a time."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

import polars as pl

from netfit_engine.base.errors import InvalidInput
from netfit_reading.decoding import read_block, read_lines
from netfit_reading.dialect import Dialect, find_dialect
from netfit_reading.edges import footer_length, tidy_edges, without_blank_rows
from netfit_reading.gathering import Gatherer
from netfit_reading.rows import CELL_BREAK, TAIL, is_value, to_records, to_row, used_width
from netfit_reading.task import NamedCells, Task

_COMMENT = re.compile(r"[ \t]*(?:#(?!N/A|NV\b|NAME\?|[A-Z/0]+!)|%|//)")  # but not #N/A or #DIV/0!
_END_PADDING = "\0\x1a"
_INNER_LINE_END = "\x1e"


class Batch(NamedTuple):
    lines: Sequence[int]
    """The number of each record's first line."""
    text: str
    """The records, each on a line of its own."""

    @classmethod
    def of(cls, lines: Sequence[int], records: Sequence[str]) -> "Batch":
        return cls(lines, "\n".join([*records, ""]))

    def records(self) -> list[str]:
        return self.text.split("\n")[:-1]


def read_delimited(path: Path, encoding: str, task: Task) -> NamedCells:
    with path.open(encoding=encoding) as file:
        dialect = find_dialect(read_lines(file), task)
    names, file_bytes = dialect.layout.names, path.stat().st_size
    columns = Gatherer(names, task)
    rows = kept_rows = 0
    with path.open(encoding=encoding) as file:
        for batch in _without_footer(_batches(file, dialect, task), dialect, task):
            rows += len(batch.lines)
            task.check_density(rows, len(names), file_bytes)
            frame = without_blank_rows(_frame(batch, dialect), len(names), task)
            kept_rows += frame.height
            task.check_shape(kept_rows, len(names))
            columns.add(frame)
    return tidy_edges(names, columns.frame(), rows - kept_rows, task)


def _batches(file: TextIO, dialect: Dialect, task: Task) -> Iterator[Batch]:
    """The rows below the header, less comments and any repeats of what stands above them."""
    layout, separator = dialect.layout, dialect.separator
    first_cells = {*layout.labels, *(row[0] for row in layout.heading)}
    heading = [row[: used_width(row)] for row in layout.heading]
    starts = [re.escape(separator.join(row[:2])[:20]) for row in heading if separator != " "]
    starts += map(re.escape, layout.labels)
    other_line = re.compile(rf"\n[ \t]*(?:{'|'.join(['[#%/]', *starts])})")

    def is_comment(line: str) -> bool:
        """A line such as `#3,0.5` is data where the first column holds labels."""
        if not _COMMENT.match(line):
            return False
        cells = line.strip().split(separator)
        return 0 in layout.numeric or len(cells) < layout.width or not any(map(is_value, cells))

    def is_repeat(record: str) -> bool:
        if (first := record.partition(CELL_BREAK)[0].strip()) not in first_cells:
            return False
        row = to_row(record)
        if found := first in layout.labels or row[: used_width(row)] in heading:
            task.notes.append("The header comes again below. Read all the parts as one table.")
        return found

    for _ in range(dialect.skipped_lines):
        file.readline()
    done = dialect.skipped_lines
    while block := read_block(file, len(layout.names)):
        first, done = done + 1, done + block.count("\n")
        plain = None if separator == " " else _unquoted("\n" + block, separator)
        if plain and not other_line.search(plain):
            yield Batch(range(first, done + 1), plain[1:].replace(separator, CELL_BREAK))
            continue
        # A quoted cell may run on past the block.
        further = (line.removesuffix("\n") for line in iter(file.readline, ""))
        taken = first - 1
        lines = (
            (taken := n, line)
            for n, line in enumerate(chain(block[:-1].split("\n"), further), first)
        )
        numbers, records = [], []
        for number, record in to_records(lines, separator, is_comment, strict=True):
            if record is not None and not is_repeat(record):
                numbers.append(number)
                records.append(record.replace("\n", _INNER_LINE_END))
            if taken >= done:
                break
        done = taken
        yield Batch.of(numbers, records)


def _unquoted(text: str, separator: str) -> str | None:
    """The lines less their quotes, if each quoted cell would mean the same without them."""
    if '"' not in text:
        return text
    parts = text.split('"')
    quoted = "".join(parts[1::2])
    cell_starts = text.count('\n"') + text.count(f'{separator}"')
    is_plain = separator not in quoted and "\n" not in quoted and cell_starts == len(parts) // 2
    return "".join(parts) if is_plain else None


def _without_footer(batches: Iterator[Batch], dialect: Dialect, task: Task) -> Iterator[Batch]:
    held: list[Batch] = []
    for batch in batches:
        held.append(batch)
        if len(held) > 2:
            yield held.pop(0)
    lines = [line for batch in held for line in batch.lines]
    records = [record for batch in held for record in batch.records()]
    while records and not any(to_row(records[-1].strip(_END_PADDING))):
        records.pop()
    if records:
        records[-1] = records[-1].rstrip(_END_PADDING)
        footer = footer_length(list(map(to_row, records[-TAIL:])), dialect.layout, task)
        del records[len(records) - footer :]
        last = to_row(records[-1])
        if any(last) and len(last) < dialect.layout.width and not dialect.pads_short_rows:
            task.notes.append("Skipped the last line, which is cut short; see short_rows.")
            records.pop()
    yield Batch.of(lines[: len(records)], records)


def _frame(batch: Batch, dialect: Dialect) -> pl.DataFrame:
    """The cells as text, with null for an empty one."""
    width, needed = len(dialect.layout.names), dialect.layout.width
    schema = {str(position): pl.String for position in range(width)}
    # Polars takes the number of cells from a first line, so this one stands for a header.
    frame = pl.read_csv(
        f"{CELL_BREAK.join(schema)}\n{batch.text}".encode(),
        separator=CELL_BREAK,
        quote_char=None,
        schema=schema,
        truncate_ragged_lines=True,
    )
    # If no line is short, and the total is right, then none is long.
    total = batch.text.count(CELL_BREAK)
    if frame[:, needed - 1].has_nulls() or total != (needed - 1) * frame.height:
        least = 0 if dialect.pads_short_rows else needed
        for line, record in zip(batch.lines, batch.records(), strict=True):
            if not least <= record.count(CELL_BREAK) + 1 <= width:
                _check_length(line, record, dialect)
    if _INNER_LINE_END in batch.text:
        frame = frame.select(pl.all().str.replace_all(_INNER_LINE_END, "\n", literal=True))
    return frame


def _check_length(line: int, record: str, dialect: Dialect) -> None:
    """A line may be blank, or end in empty cells."""
    width, cells = len(dialect.layout.names), record.count(CELL_BREAK) + 1
    filled = record.rstrip()  # which takes cell breaks too
    if not filled or filled.count(CELL_BREAK) < width < cells:
        return
    if cells > width:
        mend = "Put quotes around cells that hold the separator, or set header_row or separator."
    elif dialect.separator == " ":
        mend = "Spaces do not show which value is missing, so write NA in its place."
    else:
        mend = (
            "Write NA for each missing value or, if the last cells are the missing ones, "
            "set short_rows=pad."
        )
    raise InvalidInput(f"Line {line} has {cells} cell(s), but the table has {width}. {mend}")
