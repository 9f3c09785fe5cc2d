"""Makes columns of a table in long form, which has a time, a tag and a value in each row."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import listing, refuse_stray_word
from netfit_engine.data.midnight import running_times
from netfit_engine.data.summary import CLOCK_NAME, number_column, text_column, time_column
from netfit_engine.data.table import Column, Table
from netfit_reading.columns import interpret
from netfit_reading.names import tidy_name, unique_names
from netfit_reading.result import LongForm
from netfit_reading.task import Cells, Task, name_key
from netfit_reading.times import DAY

_TAG_NAME = re.compile(r"tag|entity|sensor|signal|channel|variable|param|point|field|name", re.I)
_VALUE_NAME = re.compile(r"(.*[ _])?(v|tag|num)?(value|val|state|reading|wert)( .*)?", re.I)
_UNIT_NAME = re.compile(r"(.*[ _])?(eng)?(units?|uom|einheit)(_of_.*)?", re.I)
_FEWER_TAGS = "Choose fewer tags with variables=TAG, or export them at common times."
_HOUR = 3600
_SAMPLE_SIZE = 10_000


def suggest_long_form(table: Table, task: Task) -> LongForm | None:
    """Notes the options for a table whose one column of values mixes several tags."""
    clock = _clock(table)
    if clock is None or task.options.tag_column or task.codings:
        return None
    others = [c.summary for c in table.columns.values() if c.summary.type != "time"]
    others = [s for s in others if s.name != clock.summary.name and s.missing < table.rows]
    numbers = [s.name for s in others if s.type == "number" and not s.is_index]
    values = [s.name for s in others if _VALUE_NAME.fullmatch(s.name)]
    kinds = [s for s in others if 1 < (s.distinct or 0) <= table.rows / 2 and s.name not in values]
    kinds = sorted(kinds, key=lambda s: (not _TAG_NAME.search(s.name), -(s.distinct or 0)))
    if not kinds or not (values or len(numbers) == 1):
        return None
    tag, value = kinds[0].name, (values or numbers)[0]
    if not (values and _TAG_NAME.search(tag)) and len(np.unique(clock.values)) > 0.9 * table.rows:
        return None
    task.notes.append(
        f"Each row seems to be one reading of the tag in {tag!r}. To make a column of each tag, "
        f"set tag_column={tag} and value_column={value}."
    )
    return LongForm(tag_column=tag, value_column=value)


def spread_tags(table: Table, readings: Cells | None, task: Task) -> Table:
    """One row for each time, and one column for each tag. `table` has all but the `readings`."""
    tags, clock = _tags_and_clock(table, readings is not None, task)
    assert readings is not None
    others = [c for c in table.columns.values() if c is not tags and c is not clock]
    log = _usable_readings(tags, clock, task)
    keys = _series_keys(log, others)
    log = _with_rows(log, keys, clock, pl.Series(readings))
    rows, labels = log["row"].n_unique(), log["tag"].unique().sort()
    task.check_shape(rows, len(labels) + 1)
    task.check_density(rows, len(labels), log.height, mend=_FEWER_TAGS)
    task.check_bytes(8 * rows * len(labels), f"With {rows:,} times, the tags' columns would take")

    firsts = log.unique("row", keep="first").sort("row")["source"].to_numpy()
    units = next((c for c in others if c.labels and _UNIT_NAME.fullmatch(c.summary.name)), None)
    kept = [clock, *(c for c in others if c in keys or _describes_the_times(c, log, firsts))]
    if skipped := [c.summary.name for c in others if c not in kept and c is not units]:
        task.notes.append(f"Skipped {listing(skipped)}, beside the tags and their values.")
    given = [c.summary.name for c in kept] + [tidy_name(tags.labels[tag]) for tag in labels]
    names = unique_names(given, task)
    columns = [_taken(column, firsts) for column in kept]
    for name, part in zip(names[len(kept) :], log.partition_by("tag"), strict=True):
        unit = _unit(name, units, part["source"].to_numpy()) if units else None
        column = interpret(name, part["value"], task, unit=unit)
        columns.append(_scattered(column, part["row"].to_numpy(), rows))
    return Table(rows, dict(zip(names, columns, strict=True)))


def _clock(table: Table) -> Column | None:
    """The finest of the times, or else numbers with the name of a clock."""
    columns = [c for c in table.columns.values() if c.summary.missing < table.rows]
    clocks = [c for c in columns if c.summary.type == "time"] or [
        c for c in columns if c.summary.type == "number" and CLOCK_NAME.fullmatch(c.summary.name)
    ]
    return max(clocks, key=_fineness, default=None)


def _fineness(clock: Column) -> tuple[int, bool]:
    times = np.unique(clock.values[:_SAMPLE_SIZE])
    return len(times), bool(np.nansum(times % DAY))


def _tags_and_clock(table: Table, has_values: bool, task: Task) -> tuple[Column, Column]:
    wanted = name_key(task.options.tag_column or "")
    tags = next((c for name, c in table.columns.items() if name_key(name) == wanted), None)
    if tags is None or not has_values:
        raise InvalidInput(
            "tag_column and value_column must name two of the table's columns. Choose the "
            f"{'tag' if has_values else 'value'}_column from {listing(list(table.columns))}."
        )
    numbers = [c for c in table.columns.values() if c.summary.type == "number"]
    clock = _clock(table) or (numbers[0] if len(numbers) == 1 else None)
    if clock is None:
        raise InvalidInput(
            "A table in long form needs the time of each reading. Give it a column of "
            "timestamps, or of numbers with the name `time`."
        )
    refuse_stray_word(clock, "")
    return tags, clock


def _usable_readings(tags: Column, clock: Column, task: Task) -> pl.DataFrame:
    """The row in the file, the time and the tag of each."""
    # Where one tag follows another, a time of day that starts again is no new day.
    is_interleaved = np.count_nonzero(np.diff(tags.values) > 0) > len(tags.labels)
    times = running_times(clock) if is_interleaved else clock.values
    log = pl.DataFrame({"time": times, "tag": tags.values}).with_row_index("source")
    log = log.drop_nans().cast({"tag": pl.UInt32})
    if log.is_empty():
        raise InvalidInput("No row has both a time and a tag. Check tag_column.")
    if lost := len(clock.values) - log.height:
        task.notes.append(f"Skipped {lost:,} row(s) with no time or no tag.")
    wanted = task.options.variables
    if unknown := set(wanted) - set(tags.labels):
        raise InvalidInput(f"There is no tag {min(unknown)!r}. Choose from {listing(tags.labels)}.")
    return log.filter(pl.col("tag").is_in(list(map(tags.labels.index, wanted)))) if wanted else log


def _series_keys(log: pl.DataFrame, others: list[Column]) -> list[Column]:
    """The columns, such as a site, that part readings of the same tag at the same time."""
    keys: list[Column] = []
    seen = log.select("time", "tag")
    distinct = seen.n_unique()
    for column in others:
        if distinct > 0.9 * log.height:
            break
        values = pl.Series(f"key {len(keys)}", column.values).gather(log["source"])
        finer = seen.with_columns(values)
        if values.n_unique() <= log.height / 2 and (count := finer.n_unique()) > 1.1 * distinct:
            keys.append(column)
            seen, distinct = finer, count
    return keys


def _with_rows(
    log: pl.DataFrame, keys: list[Column], clock: Column, readings: pl.Series
) -> pl.DataFrame:
    """Adds each reading's value and row, and sorts by tag. A repeated time gets a further row."""
    series = {f"key {n}": column.values[log["source"]] for n, column in enumerate(keys)}
    log = log.with_columns(value=readings.gather(log["source"]), **series)
    order = [*series, "time"]
    if clock.summary.type == "time" and not clock.summary.time_zone:
        # Where a tag runs through an hour of the night twice, the clocks went back.
        hour, step = pl.col("time") // _HOUR, pl.col("time").diff()
        went_back = (step <= -_HOUR / 2) & (hour.diff() == 0) & (hour % 24 < 4)
        went_back = (went_back & ((step < 0).mean() < 0.1)).over([*series, "tag"]).fill_null(False)
        log = log.with_columns(hour=hour, lap=went_back)
        if log["lap"].any():
            log = log.with_columns(pl.col("lap").cum_sum().over([*series, "tag", "hour"]))
            order = [*series, "hour", "lap", "time"]
    log = log.sort([*order, "tag"], maintain_order=True)
    is_repeat = pl.all_horizontal(pl.col(*order, "tag").diff().fill_nan(0) == 0).fill_null(False)
    position = pl.int_range(pl.len())
    log = log.with_columns(repeat=position - pl.when(~is_repeat).then(position).forward_fill())
    if log["repeat"].max():
        log = log.sort([*order, "repeat"], maintain_order=True)
    log = log.select("source", "tag", "value", row=pl.struct(*order, "repeat").rle_id())
    return log.sort("tag", maintain_order=True)


def _describes_the_times(column: Column, log: pl.DataFrame, firsts: Ints) -> bool:
    """Whether a column, such as a batch number, varies, but is the same for all tags at a time."""
    if 2 * len(firsts) > 1.5 * log.height or column.summary.type == "time":
        return False
    by_row = column.values[firsts]
    agrees = np.array_equal(by_row[log["row"]], column.values[log["source"]], equal_nan=True)
    return agrees and len(np.unique(by_row)) > 1


def _unit(tag: str, units: Column, sources: Ints) -> str | None:
    codes = np.unique(units.values[sources])
    found = [units.labels[int(code)] for code in codes[~np.isnan(codes)]]
    if len(found) > 1:
        raise InvalidInput(f"The tag {tag!r} has the units {listing(found)}. Convert them to one.")
    return found[0] if found else None


def _taken(column: Column, rows: Ints) -> Column:
    summary, values = column.summary, column.values[rows]
    if summary.type == "time":
        return time_column(summary.name, values, unit=summary.unit, time_zone=summary.time_zone)
    if summary.type == "text":
        return text_column(summary.name, values, column.labels)
    return number_column(summary.name, values, unit=summary.unit)


def _scattered(column: Column, places: Ints, rows: int) -> Column:
    """A tag's readings among empty rows, which take memory only once the column is used."""

    def load() -> Floats:
        values = np.full(rows, np.nan)
        values[places] = column.values
        return values

    stray = column.summary.stray
    changes = {
        "missing": column.summary.missing + rows - len(places),
        "stray": stray and stray.model_copy(update={"row": int(places[stray.row - 1]) + 1}),
    }
    return replace(column, summary=column.summary.model_copy(update=changes), load_values=load)
