"""Gathers a text file's batches, keeping plain numbers as numbers and not as their text."""

import polars as pl

from netfit_reading.cells import GAPS, parse_plain
from netfit_reading.columns import as_text
from netfit_reading.names import tidy_name, unique_names
from netfit_reading.rows import Row
from netfit_reading.task import Task


class Gatherer:
    """The first batch shows which columns are numbers. Later words in them are kept aside."""

    def __init__(self, names: Row, task: Task) -> None:
        self._task = task
        self._names = unique_names(list(map(tidy_name, names)), task)
        self._parts: list[list[pl.Series]] = [[] for _ in names]
        self._words: dict[int, list[tuple[pl.Series, pl.Series]]] = {}
        """For each column of numbers, the rows that hold something else, and their cells."""
        self._rows = 0

    def add(self, batch: pl.DataFrame) -> None:
        for position, cells in enumerate(batch):
            if position in self._words or (not self._rows and self._may_convert(position, cells)):
                numbers, rows, words = self._split(cells)
                if self._rows or words.is_empty():
                    self._words.setdefault(position, []).append((rows + self._rows, words))
                    self._parts[position].append(numbers)
                    continue
            self._parts[position].append(cells.str.strip_chars())
        self._rows += batch.height

    def frame(self) -> pl.DataFrame:
        columns = []
        for position, parts in enumerate(self._parts):
            column = pl.concat([part for part in parts if len(part)] or parts[:1], rechunk=False)
            if found := [pair for pair in self._words.get(position, ()) if len(pair[0])]:
                rows, words = (pl.concat(series) for series in zip(*found, strict=True))
                text = as_text(column).str.replace(".", self._task.decimal or ".", literal=True)
                column = text.scatter(rows, words)
            columns.append(column)
        return pl.DataFrame(columns)

    def _may_convert(self, position: int, cells: pl.Series) -> bool:
        """Not where the spelling may yet matter: in categories, or before a decimal mark shows."""
        task = self._task
        if task.wants_text(self._names[position]) or cells.null_count() == len(cells):
            return False
        return task.decimal is not None or task.found["separator"] == "comma"

    def _split(self, cells: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
        """The numbers, and the rows and the cells that are neither numbers nor gaps."""
        numbers = parse_plain(cells, self._task.decimal)
        if numbers.null_count() > cells.null_count():
            cells = cells.str.strip_chars()
            numbers = parse_plain(cells, self._task.decimal)
        rows = pl.Series(dtype=pl.get_index_type())
        if numbers.null_count() > cells.null_count():
            rows = (
                numbers.is_null() & ~cells.is_in([*GAPS, *self._task.options.missing])
            ).arg_true()
        return numbers, rows, cells.gather(rows)
