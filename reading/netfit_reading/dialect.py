"""Finds how a text file is written: its separator, its layout and its decimal mark."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest

from netfit_engine.base.errors import InvalidInput
from netfit_reading.cells import NUMBER_GAPS, find_decimal_mark, is_number
from netfit_reading.layout import Layout, find_layout
from netfit_reading.options import SEPARATORS
from netfit_reading.rows import CELL_BREAK, TAIL, Row, is_value, tail_of, to_records, to_row
from netfit_reading.task import Task

_SEPARATOR_NAMES = {mark: name for name, mark in SEPARATORS.items()}
_PLAIN_COMMENT = re.compile(r"\s*(?:#+|%+|//)(?:\s(?!of )|$)")
_SAMPLE_LINES = 1_000
_SAMPLE_BYTES = 2**18
_ROWS_FOR_TYPES = 200


@dataclass(frozen=True)
class Dialect:
    separator: str
    """For a file of one column, `CELL_BREAK`."""
    layout: Layout
    skipped_lines: int
    pads_short_rows: bool


def find_dialect(file: Iterable[str], task: Task) -> Dialect:
    header_row = task.options.header_row
    lines = _sample(file, header_row or 0)
    # Before any line is split, which would cost far more.
    task.check_shape(0, max(map(lines[0].count, ",;\t")) // 4)
    separator = SEPARATORS.get(task.options.separator or "")
    if hint := re.fullmatch(r'"?sep=([,;|\t])"?[,;\s]*', lines[0]):
        separator, lines[0] = separator or hint[1], ""
    separator = separator or _find_separator(lines)
    if header_row and header_row <= len(lines):
        lines[header_row - 1] = _uncomment(lines[header_row - 1])
    starts, rows = _split(lines, separator)
    split_numbers = separator == "," and not re.search('[."]', "".join(lines[-TAIL:]))
    layout = find_layout(rows, task, spaced=separator == " ", split_numbers=split_numbers)
    skipped_lines = starts[layout.start] if layout.start < len(rows) else len(lines)
    if header_row is None and not layout.header_row:
        layout = _with_unusual_header(layout, lines[:skipped_lines], separator)
    task.check_shape(0, len(layout.names))
    task.units = layout.units
    task.found.update(separator=_SEPARATOR_NAMES.get(separator), header_row=layout.header_row)

    body = [row for row in rows[layout.start :] if any(row)]
    body = body[:: len(body) // _ROWS_FOR_TYPES + 1]
    task.decimal = task.decimal or find_decimal_mark(zip_longest(*body, fillvalue=""), separator)
    short = sum(len(row) < layout.width and any(map(is_value, row)) for row in body)
    many_are_short = separator != " " and short >= max(3, len(body) / 20)
    pads_short_rows = many_are_short or task.options.short_rows == "pad"
    return Dialect(separator, layout, skipped_lines, pads_short_rows)


def _sample(file: Iterable[str], header_row: int) -> list[str]:
    """Enough lines to reach past a long preamble, but few where they are very wide."""
    lines, size = [], 0
    for line in file:
        lines.append(line)
        size += len(line) + 1
        below_header = len(lines) - header_row
        if below_header >= _SAMPLE_LINES or (below_header >= 5 and size >= _SAMPLE_BYTES):
            break
    return lines or [""]


def _split(lines: list[str], separator: str) -> tuple[list[int], list[Row]]:
    """The number of lines above each row, and the rows, with comments as empty ones."""
    numbered = list(to_records(enumerate(lines, 1), separator, _PLAIN_COMMENT.match, strict=False))
    return [line - 1 for line, _ in numbered], [to_row(record) for _, record in numbered]


def _uncomment(line: str) -> str:
    return line[match.end() :] if (match := _PLAIN_COMMENT.match(line)) else line


def _find_separator(lines: list[str]) -> str:
    """The one that splits the last lines evenly and into values; of equals, the least common."""
    ranks = {}
    for separator in SEPARATORS.values():
        with suppress(InvalidInput):
            rows = _split(lines, separator)[1]
            tail = tail_of(rows)
            widths = Counter(len(row) for row in tail if len(row) > 1)
            if not widths:
                continue
            width, count = widths.most_common(1)[0]
            cells = [cell for row in tail if len(row) == width for cell in row if cell]
            share = sum(is_value(c) or c.lower() in NUMBER_GAPS for c in cells) / len(cells)
            has_values = any(map(is_value, cells))
            last = [row for row in rows if any(row)][-TAIL:]
            split = sum(len(row) > 1 for row in last) >= len(last) / 2
            if 2 * widths.total() >= len(tail) and (split or has_values):
                evenly = separator != " " or 2 * count > len(tail)
                fits = sum(len(row) == width for row in rows) / sum(map(any, rows))
                # Splitting at spaces would close up the empty cells between tabs.
                if separator == "\t" and any(sum(map(bool, row)) >= max(widths) for row in rows):
                    fits = 1
                ranks[separator] = (evenly, split, share == 1, has_values, fits > 0.5)
    best = max(ranks, key=ranks.__getitem__, default=CELL_BREAK)
    return CELL_BREAK if best in ", " and _is_one_column(lines, best) else best


def _is_one_column(lines: list[str], separator: str) -> bool:
    """Whether a single name heads values such as `1,5` or `2024-01-31 10:00`."""
    header, *cells = [line.strip() for line in lines if line.strip()]
    if not cells or is_number(header):
        return False
    unsplit = separator not in header or (separator == " " and all(map(is_number, cells)))
    if separator == " " and any(re.search(r"\d \d{3}$", cell) for cell in cells):
        return False
    return unsplit and all(is_value(c) or c.lower() in NUMBER_GAPS for c in cells)


def _with_unusual_header(layout: Layout, above: list[str], separator: str) -> Layout:
    """NumPy and COMSOL write names as the last comment; aligned names may have single spaces."""
    for number, line in reversed(list(enumerate(above, 1))):
        text = _uncomment(line)
        if not re.search(r"\w", text):
            continue
        splits = [re.split(r"\s\s+|\t", text.strip())] if separator == " " else []
        if text != line:
            splits += [_split([text], candidate)[1][0] for candidate in (separator, ",", " ")]
        for names in splits:
            if len(names) == len(layout.names) and not all(map(is_value, names)):
                return replace(layout, names=names, header_row=number)
        break
    return layout
