"""Tells a header from the titles above it and the units and data below it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from netfit_engine.base.errors import InvalidInput
from netfit_reading.cells import GAPS, NUMBER_GAPS, UNIT
from netfit_reading.rows import TAIL, Row, is_value, tail_of, used_width
from netfit_reading.task import Task, name_key

RULE = re.compile(r"[-=_:+ ]{3,}|")


class Grid:
    """Judges rows against the kinds of column seen at the end of the sample."""

    def __init__(self, rows: Sequence[Row], body: Sequence[Row], task: Task, spaced: bool) -> None:
        self.rows, self.spaced = rows, spaced
        tail = tail_of(body)
        lengths = Counter(map(len, tail))
        length = max(lengths, key=lambda n: (lengths[n] * min(n, 3), n), default=0)
        self.length = length
        self.tail = [row for row in tail if len(row) == length]
        if any(row and len(row) == length and is_value(row[-1]) for row in body):
            self.width = length
        else:
            self.width = max(map(used_width, self.tail), default=0)
        columns = list(zip(*self.tail, strict=True))
        self.gaps = NUMBER_GAPS | {marker.lower() for marker in task.options.missing}
        self.numeric = frozenset(
            position
            for position, cells in enumerate(columns)
            if 0 < 2 * sum(map(is_value, cells)) >= sum(c.lower() not in self.gaps for c in cells)
        )
        self.used = [position for position, cells in enumerate(columns) if any(cells)]
        self.labels = {
            (position, cell)
            for position in set(self.used) - self.numeric
            for cell, count in Counter(columns[position]).items()
            if count > 1 and cell and self.numeric
        }
        self.pads = task.options.short_rows == "pad"
        self.no_header = task.options.header_row == 0
        self.expected = {name_key(coding.name) for coding in task.codings}

    def count(self, index: int) -> tuple[int, int]:
        """A row's values, and its words where values belong."""
        values = words = 0
        for position, cell in enumerate(self.rows[index]):
            if position not in self.numeric:
                values += (position, cell) in self.labels
            elif is_value(cell):
                values += 1
            else:
                words += cell.lower() not in self.gaps
        return values, words

    def is_data(self, index: int) -> bool:
        row = self.rows[index]
        values, words = self.count(index)
        fits = not self.spaced or len(row) == self.width
        return fits and values > words and not any(cell.endswith(":") for cell in row)

    def is_setting(self, row: Row) -> bool:
        """Whether a row starts with a label, where the table's rows have a value or nothing."""
        is_labelled = bool(row) and row[0].lower() not in self.gaps and not is_value(row[0])
        return is_labelled and (0 in self.numeric or 0 not in self.used)

    def is_full(self, index: int) -> bool:
        """Whether a row is wide enough to be the header."""
        row = self.rows[index]
        if all(map(RULE.fullmatch, row)):
            return False
        if self.spaced:
            return len(_spaced_names(row, self.width)) in (self.width, max(self.width - 1, 2))
        filled = sum(map(bool, row))
        if filled == len(row) > 1 or (len(row) == self.width == 2 and row[1]):
            return True
        return 2 * filled > len(self.used)

    def annotates(self, index: int) -> bool:
        """Whether a row below the header is blank, a rule, or holds units."""
        row = self.rows[index]
        if all(map(RULE.fullmatch, row)):
            return bool(any(row) or not row or len(row) < self.width)
        values, words = self.count(index)
        if not self.numeric or self._units(index):
            return bool(self.numeric)
        return not values and words > 1 and len(set(row)) > 1

    def _units(self, index: int) -> int:
        """How many units a row holds, or 0 unless they are most of its cells."""
        row = self.rows[index]
        cells = [
            row[position] for position in self.numeric if position < len(row) and row[position]
        ]
        units = sum(bool(UNIT.fullmatch(c)) and not is_value(c) for c in cells if c not in GAPS)
        dashes_for_gaps = set(cells) == {"-"} and any(self.count(index))
        return units if 2 * units > len(cells) and not dashes_for_gaps else 0

    def find_header(self) -> tuple[int | None, int]:
        """The header's index, and that of the first row of data."""
        filled = [index for index, row in enumerate(self.rows) if any(row)]
        if self.expected and not self.no_header:
            for index in filled:
                if self.expected <= set(map(name_key, self.rows[index])):
                    return index, index + 1
        runs = self._runs(filled)
        if not runs:
            first = next(filter(self.is_full, filled), filled[0])
            return (None, first) if self.no_header else (first, first + 1)
        header, run = runs[0]
        for later_header, later in runs[1:]:
            if self._is_preamble(header, run, later_header, later):
                header, run = later_header, later
        start = run[0]
        if header is None and not self.no_header and self._first_row_is_header(run):
            return start, start + 1
        if header is None or self.no_header:
            while start and self._is_broken_data(start - 1):
                start -= 1
            while start < run[-1] and 0 < len(self.rows[start]) < self.width and not self.pads:
                start += 1  # such as a line with the number of rows
            return None, start
        above = max((index for index in filled if index < header), default=header)
        return above if self._are_channels(self.rows[above], self.rows[header]) else header, start

    def _are_channels(self, above: Row, row: Row) -> bool:
        """Whether a row of words holds units, since channels named 1, 2, … are just above it."""
        channels = [cell for cell in above if is_value(cell)]
        are_units = all(map(UNIT.fullmatch, filter(None, row))) and max(map(len, row)) > 2
        are_numbered = bool(channels) and all(c.isdigit() and len(c) < 3 for c in channels)
        return are_units and are_numbered and used_width(above) == used_width(row)

    def _runs(self, filled: list[int]) -> list[tuple[int | None, list[int]]]:
        """Each run of data rows, with the best header among the rows above it."""
        runs = []
        above: list[int] = []
        for is_data, group in groupby(filled, self.is_data):
            if is_data:
                runs.append((self._best_header(above), list(group)))
            else:
                above = list(group)
        return runs

    def _best_header(self, above: list[int]) -> int | None:
        full = [index for index in above if self.is_full(index) and self.count(index)[1]]
        full = [index for index in full if self.spaced or not self.rows[index][0].endswith(":")]
        if not full:
            return None
        near = [full.pop()]
        while full and full[-1] == near[-1] - 1:
            near.append(full.pop())
        return max(
            near,
            key=lambda index: (
                -self.count(index)[0],
                -self._units(index),
                min(len(set(self.rows[index]) - self.gaps), self.width),
                # With one column of values, a row with a stray word looks just like a header.
                -index if self._units(index) or len(self.numeric) == 1 < len(self.used) else index,
            ),
        )

    def _is_preamble(
        self, header: int | None, run: list[int], later_header: int | None, later: list[int]
    ) -> bool:
        """Whether a run is settings or statistics above the table, and not the table itself."""
        are_settings = all(self.is_setting(self.rows[index]) for index in run)
        if not are_settings and all(self.is_setting(self.rows[index]) for index in later):
            return False
        narrow = all(2 * used_width(self.rows[index]) <= self.width for index in run)
        if later_header is None or (
            header is not None and self.rows[header] == self.rows[later_header]
        ):
            return narrow and header is None
        if narrow or (header is None and len(self.rows[run[0]]) != len(self.rows[later[0]])):
            return True
        # Otherwise the later row could be data with stray words, and must be plainly a header.
        values, words = self.count(later_header)
        if not values and are_settings:
            return True
        if values or len(set(self.rows[later_header]) - {""}) < 2 or len(run) >= len(later):
            return False
        apart = not all(map(any, self.rows[run[-1] : later_header]))
        apart = apart and all(map(any, self.rows[later[0] : later[1]]))  # not double-spaced
        return apart or (len(run) == 1 and words > 1 and (header is None or self.width == 2))

    def _is_broken_data(self, index: int) -> bool:
        """Whether a row just above the data belongs to it, though it has gaps or words."""
        values, words = self.count(index)
        row = self.rows[index]
        return used_width(row) == self.width and (not words or (values > 0 and self.no_header))

    def _first_row_is_header(self, run: list[int]) -> bool:
        """Names can be numbers: wavelengths, or the 0, 1, 2 of an unnamed data frame."""
        row, *rest = (self.rows[index] for index in run[:TAIL])
        verdict: bool | None
        if self.count(run[0])[1] and not any(self.count(index)[1] for index in run[1:TAIL]):
            rises = all(a < b for a, b in pairwise(_numbers(row)))
            verdict = True if rises else None
        else:
            verdict = _numbers_are_names(row, rest)
        if verdict is not None:
            return verdict
        raise InvalidInput(
            f"Row {run[0] + 1}, {' '.join(row)[:60]!r}, could be column names or data. "
            f"Set header_row={run[0] + 1} if it has the names, or header_row=0 if there are none."
        )

    def fit_names(self, header: int, split_numbers: bool) -> Row:
        """The header's names, one for each column."""
        row = self.rows[header]
        names = _spaced_names(row, self.width) if self.spaced else list(row)
        names[0] = re.sub(r"^#(?=\w)", "", names[0])
        if len(names) == self.width - 1 and self._has_row_names(split_numbers):
            return ["", *names]
        if len(names) < self.width:
            raise InvalidInput(
                f"Row {header + 1} has {len(names)} name(s), but the rows below have {self.width} "
                "cells. Name every column, or set header_row (0 for none) or separator. "
                "Decimal commas need quotes or another separator."
            )
        return names[: max(used_width(names), self.width)]

    def _has_row_names(self, split_numbers: bool) -> bool:
        """R writes a name or a number before each row, and no name for that column."""
        first = [row[0] for row in self.tail]
        if 0 in self.numeric and (split_numbers or not all(map(str.isdigit, first))):
            return False
        return len(set(first)) == len(first)


def _spaced_names(words: Row, width: int) -> Row:
    """Drops a label such as `Data:`, and joins `speed` and `(m/s)`, where that makes names fit."""
    if len(words) > width and words[0].endswith((":", "#")):
        words = words[1:]
    if len(words) > width:
        names = words[:1]
        for word in words[1:]:
            if word.startswith(("(", "[")):
                names[-1] += f" {word}"
            else:
                names.append(word)
        return names
    return list(words)


def _numbers_are_names(row: Row, rest: list[Row]) -> bool | None:
    """Whether evenly rising numbers head rows that are unlike them; None if it is unclear."""
    numbers = _numbers(row)
    if not rest or not numbers:
        return False
    counts = [cell for cell in row if cell] == [str(n) for n in range(len(numbers))]
    if counts and not row[0] and rest[0][0] == "0":
        return True
    step = _even_step(numbers)
    if step <= 0 or (len(numbers) == 2 and step != 1):
        return False
    if len(numbers) >= (4 if counts else 8):
        return not _even_step(_numbers(rest[0]))
    if any("." in cell for cell in row) or any(c.lstrip("-").isdigit() for r in rest for c in r):
        return False
    return True if counts and len(numbers) == 3 else None


def _numbers(row: Row) -> list[float]:
    plain = (cell.replace(",", ".") for cell in row)
    return [float(cell) for cell in plain if re.fullmatch(r"-?\d+(\.\d+)?", cell)]


def _even_step(numbers: list[float]) -> float:
    """The step between the numbers, or 0 if it varies."""
    steps = {round(b - a, 6) for a, b in pairwise(numbers)}
    return steps.pop() if len(steps) == 1 else 0
