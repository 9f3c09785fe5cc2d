"""Finds how a text file is written: its separator, its layout and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest

from netfit_reading.cells import NUMBER_GAPS, find_decimal_mark, is_number, is_plain_number
from netfit_reading.layout import Layout, find_layout
from netfit_reading.options import SEPARATORS
from netfit_reading.rows import TAIL, Row, is_value, tail_of, used_width
from netfit_reading.task import Task
from netfit_reading.times import ISO_SECONDS

NO_SEPARATOR = "\x1f"
"""For a file of one column."""

_PLAIN_COMMENT = re.compile(r"\s*(?:#+|%+|//)(?:\s(?!of )|$)")
_SAMPLE_LINES = 1_000
_SAMPLE_BYTES = 2**18
_ROWS_FOR_TYPES = 200


@dataclass(frozen=True)
class Dialect:
    separator: str
    layout: Layout
    skipped_lines: int
    fields: int
    """In each line, counting the empty ones after a trailing separator."""
    plain: frozenset[int]
    """The columns that seem to hold only numbers that a CSV reader takes as they stand."""
    iso: frozenset[int]
    """Those that seem to hold only ISO timestamps."""
    omits_empty_cells: bool


def split_rows(
    lines: Iterable[str], separator: str, is_comment: Callable[[str], object], *, strict: bool
) -> Iterator[tuple[int, Row | None]]:
    """Each row, or None for a comment, with the number of lines read so far."""
    source = enumerate(lines, 1)
    number = 0

    def record(first: str) -> Iterator[str]:
        nonlocal number
        yield first
        for number, line in source:  # noqa: B007
            yield line

    for number, line in source:
        if is_comment(line):
            yield number, None
        elif '"' not in line:
            cells = line.split() if separator == " " else line.split(separator)
            yield number, [cell.strip() for cell in cells]
        else:
            first = line.replace("\t", " ").strip(" \n") + "\n" if separator == " " else line
            reader = csv.reader(
                record(first), delimiter=separator, skipinitialspace=True, strict=strict
            )
            cells = next(reader)
            yield number, [cell.strip() for cell in cells]


def to_lines(block: bytes) -> list[str]:
    text = block.decode().replace("\r\n", "\n").replace("\r", "\n")
    return [line + "\n" for line in text.removesuffix("\n").split("\n")]


def find_dialect(head: bytes, task: Task) -> Dialect:
    lines = _sample(head, task.options.header_row or 0)
    separator = SEPARATORS.get(task.options.separator or "")
    if hint := re.fullmatch(r'"?sep=([,;|\t])"?[,;\s]*', lines[0]):
        separator, lines[0] = separator or hint[1], "\n"
    separator = separator or _find_separator(lines)
    ends, rows = _split(lines, separator, keep=task.options.header_row)
    split_numbers = separator == "," and not re.search('[."]', "".join(lines[-TAIL:]))
    layout = find_layout(rows, task, spaced=separator == " ", split_numbers=split_numbers)
    starts = [0, *ends]
    if task.options.header_row is None and not layout.header_row:
        layout = _with_unusual_header(layout, lines[: starts[layout.start]], separator)
    body = [row for row in rows[layout.start :] if any(row)]
    body = body[:: len(body) // _ROWS_FOR_TYPES + 1]
    columns = list(zip_longest(*body, fillvalue=""))
    task.decimal = task.decimal or find_decimal_mark(columns, separator)
    width = len(layout.names)
    fields = max([width, *(len(row) for row in body if used_width(row) <= width)])
    task.check_shape(0, fields)
    heads = {
        place: [cell for cell in (cells or ())[:TAIL] if cell.lower() not in NUMBER_GAPS]
        for place, (name, cells) in enumerate(zip_longest(layout.names, columns[:width]))
        if not task.wants_text(name or task.default_name(place, width))
    }
    plain = frozenset(p for p in heads if all(is_plain_number(c, task.decimal) for c in heads[p]))
    iso = frozenset(p for p in heads.keys() - plain if all(map(ISO_SECONDS.fullmatch, heads[p])))
    short = sum(len(row) < width and any(map(is_value, row)) for row in body)
    omits_empty_cells = separator != " " and short >= max(3, len(body) / 20)
    return Dialect(separator, layout, starts[layout.start], fields, plain, iso, omits_empty_cells)


def _sample(head: bytes, header_row: int) -> list[str]:
    """Enough lines to reach past a long preamble, but few where they are very wide."""
    end = lines = 0
    while end < len(head) and (
        lines < header_row + 5 or (lines < header_row + _SAMPLE_LINES and end < _SAMPLE_BYTES)
    ):
        end, lines = head.find(b"\n", end) + 1 or len(head), lines + 1
    return to_lines(head[:end])


def _split(
    lines: list[str], separator: str, keep: int | None = None
) -> tuple[list[int], list[Row]]:
    """The line on which each row ends, and the rows, with comments as empty ones."""
    if keep and keep <= len(lines):
        lines = [*lines[: keep - 1], _uncomment(lines[keep - 1]), *lines[keep:]]
    numbered = list(split_rows(lines, separator, _PLAIN_COMMENT.match, strict=False))
    return [end for end, _ in numbered], [row or [] for _, row in numbered]


def _uncomment(line: str) -> str:
    return line[match.end() :] if (match := _PLAIN_COMMENT.match(line)) else line


def _find_separator(lines: list[str]) -> str:
    """The one that splits the last lines evenly and into values; of equals, the least common."""
    ranks = {}
    for separator in SEPARATORS.values():
        with suppress(csv.Error):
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
                ranks[separator] = (evenly, split, share == 1, has_values, fits > 0.5)
    best = max(ranks, key=ranks.__getitem__, default=NO_SEPARATOR)
    return NO_SEPARATOR if best in ", " and _is_one_column(lines, best) else best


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
