"""Decides whether a column holds numbers, times or text, and converts it."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.summary import number_column, text_column, time_column
from netfit_engine.data.table import Column, StrayValue
from netfit_reading.cells import (
    GAPS,
    NUMBER_GAPS,
    UNIT,
    find_decimal_mark,
    parse_numbers,
    parse_plain,
)
from netfit_reading.options import DecimalMark
from netfit_reading.task import Cells, Task
from netfit_reading.times import Moments, is_time, parse_times, to_moments

_SAMPLE_SIZE = 200
_LONGEST_QUOTE = 80
_WITH_UNIT = re.compile(r"([$€£]) ?[-\d].*|-?\d[\d.,]* ?([^\d\s.,]\S*)")


def interpret(
    name: str, cells: Cells, task: Task, *, unit: str | None = None, is_index: bool = False
) -> Column:
    """`is_index` says that the file's layout marks the column as row labels."""
    if task.wants_text(name):
        return _text(name, as_text(cells), task, is_index)
    if not isinstance(cells, pl.Series):
        return _numbers(name, cells, task, unit, None, is_index)
    if cells.dtype.is_temporal():
        return _times(name, to_moments(cells), None)
    if cells.dtype.is_numeric():
        numbers = cells.cast(pl.Float64)
    else:
        text = as_text(cells)
        numbers = parse_plain(text, task.decimal)
        if numbers.null_count() > text.null_count():
            return _from_text(name, _trim(text, task), task, unit, is_index)
    return _numbers(name, numbers.to_numpy(), task, unit, None, is_index)


def as_text(cells: Cells) -> pl.Series:
    series = cells if isinstance(cells, pl.Series) else pl.Series(cells, nan_to_null=True)
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise InvalidInput(
            f"Column {series.name!r} holds lists. Give each of their items a column of its own."
        )
    text = series.cast(pl.String)
    return text.str.strip_suffix(".0") if series.dtype.is_float() else text


def _trim(cells: pl.Series, task: Task) -> pl.Series:
    """Without the space around each cell, and null where the cell marks a gap."""
    trimmed = pl.first().str.strip_chars(" \t\r\n\0\u00a0\u200b\u3000\ufeff")
    is_gap = trimmed.is_in([*GAPS, *task.options.missing])
    return cells.to_frame().select(pl.when(~is_gap).then(trimmed)).to_series()


def _from_text(name: str, cells: pl.Series, task: Task, unit: str | None, is_index: bool) -> Column:
    present = cells.drop_nulls()
    sample = present.gather_every(len(present) // _SAMPLE_SIZE + 1).to_list()
    sample = [cell for cell in sample if cell.lower() not in NUMBER_GAPS]
    if 2 * sum(map(is_time, sample)) > len(sample):
        times = parse_times(name, cells, task)
        words = _stray_words(cells, times.seconds)
        if 2 * words.sum() < len(present):
            return _times(name, times, _first_stray(cells, words))
    digits = cells
    if suffix := _shared_unit(sample):
        digits, unit = cells.str.replace(suffix, "", literal=True).str.strip_chars(), suffix
    values = _parse_with_best_mark(digits, task)
    words = _stray_words(cells, values)
    if not _is_numeric(cells, values, words):
        return _text(name, cells, task, is_index)
    return _numbers(name, values, task, unit, _first_stray(cells, words), is_index)


def _times(name: str, times: Moments, stray: StrayValue | None) -> Column:
    unit = None if times.has_dates else "s"
    return time_column(name, times.seconds, unit=unit, time_zone=times.zone, stray=stray)


def _shared_unit(sample: list[str]) -> str | None:
    """The unit or currency that most cells carry, as in `12 kg`, `45%` or `$3.50`."""
    units = [match[1] or match[2] for cell in sample if (match := _WITH_UNIT.fullmatch(cell))]
    if 2 * len(units) > len(sample) and len(set(units)) == 1 and UNIT.fullmatch(units[0]):
        return None if units[0] == "-" or "/" in units[0][:1] else str(units[0])
    return None


def _parse_with_best_mark(cells: pl.Series, task: Task) -> Floats:
    """Reads with the file's decimal mark, unless this column clearly has the other."""
    mark = task.decimal
    if mark is None:
        marked = cells.filter(cells.str.contains(r"^[^\p{L}]*[.,]"))
        mark = find_decimal_mark([marked.gather_every(len(marked) // 1000 + 1).to_list()]) or "."
    values = parse_numbers(cells, mark)
    unread = np.isnan(values).sum() - cells.null_count()
    if unread and not task.options.decimal:
        other_mark: DecimalMark = "," if mark == "." else "."
        other = parse_numbers(cells, other_mark)
        if 2 * (np.isnan(other).sum() - cells.null_count()) < unread:
            # One odd cell must not turn every 1.234 of the column into 1234.
            changed = np.count_nonzero((other < values) | (other > values))
            return other if other_mark == "." or changed < unread else values
    return values


def _stray_words(cells: pl.Series, values: Floats) -> Mask:
    """The cells that gave no value and mark no gap."""
    words: Mask = np.isnan(values) & cells.is_not_null().to_numpy()
    words[words] = ~cells.filter(words).str.to_lowercase().is_in(list(NUMBER_GAPS)).to_numpy()
    return words


def _is_numeric(cells: pl.Series, values: Floats, words: Mask) -> bool:
    """Tells readings with stray words from categories such as 2, 4 and `more`."""
    word_count = int(words.sum())
    if not word_count:
        return True
    numbers = values[~np.isnan(values)]
    if not len(numbers):
        return False
    if word_count == 1 or word_count <= 0.05 * len(numbers):
        return True
    distinct = len(np.unique(numbers[:100_000]))
    if (numbers != np.floor(numbers)).any() and word_count <= len(numbers):
        return True
    return distinct > min(10, len(numbers) / 2) and distinct >= cells.filter(words).n_unique()


def _first_stray(cells: pl.Series, words: Mask) -> StrayValue | None:
    if not words.any():
        return None
    row = int(words.argmax())
    return StrayValue(row=row + 1, value=cells[row][:_LONGEST_QUOTE])


def _numbers(
    name: str,
    values: Floats,
    task: Task,
    unit: str | None,
    stray: StrayValue | None,
    is_index: bool,
) -> Column:
    for marker in task.options.missing:
        with suppress(ValueError):
            number = float(marker.replace(",", "."))
            gaps = values == number
            # A file of 32-bit floats holds -99.9 as -99.90000153.
            if number % 1 or abs(number) > 1e20:
                with np.errstate(over="ignore"):
                    gaps |= values == float(np.float32(number))
            values = _without(values, gaps)
    infinite = np.isinf(values)
    if infinite.any():
        row = int(infinite.argmax())
        stray = stray or StrayValue(row=row + 1, value=str(values[row]))
        values = _without(values, infinite)
    is_index = is_index and not (values[:_SAMPLE_SIZE] % 1).any()
    return number_column(
        name, values, unit=unit, stray=stray, real=task.options.real, is_index=is_index
    )


def _without(values: Floats, gaps: Mask) -> Floats:
    return np.where(gaps, np.nan, values) if gaps.any() else values


def _text(name: str, cells: pl.Series, task: Task, is_index: bool) -> Column:
    spellings = cells.drop_nulls().unique()
    composed = _trim(spellings, task).str.normalize("NFC")
    composed = composed.str.replace_all("[\u00a0\u2007\u202f]", " ")  # no-break spaces
    codes = cells.replace_strict(
        spellings, composed.rank("dense") - 1, default=None, return_dtype=pl.Float64
    )
    labels = composed.drop_nulls().unique().sort().to_list()
    is_index = is_index and len(labels) == len(cells)
    return text_column(name, codes.to_numpy(), labels, is_index=is_index)
