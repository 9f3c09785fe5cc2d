"""Tables as the records of a JSON request, and a reply's rows as arrays and columns."""

import json
import re
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from netfit.documents import Document, plain
from netfit.limits import current_limits
from netfit.tables import Data, Source, is_record, same_kind
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import (
    NumberCoding,
    key_for,
    listing,
    refuse_other_unit,
    refuse_stray_word,
)
from netfit_engine.data.logs import only_timestamps, spelled
from netfit_engine.data.table import Column
from netfit_engine.data.times import Times
from netfit_engine.operations.columns import number_columns, time_name
from netfit_reading.frames import is_pandas
from netfit_reading.task import name_key

if TYPE_CHECKING:
    from netfit.model import Model


def records(data: Data, model: "Model", reading: Document) -> list[Document]:
    """Each row's inputs and targets; None where a value, or a target's whole column, is missing.

    Rows that have a time keep it, under the name of the model's time column.
    """
    if isinstance(data, list):
        return data
    names, needed = model.inputs + model.targets, model.inputs
    clock, time = model.clock, model.clock.time_column
    if is_record(data):  # a live loop should not wait for the reader
        cells = {str(name): plain(value) for name, value in data.items()}
        values = [None if key is None else cells[key] for key in _spellings(names, cells, needed)]
        record = {name: None if v != v else v for name, v in zip(names, values, strict=True)}
        if time and (key := key_for(time, cells)):
            record[time] = cells[key]
        return [record]
    table, _ = Source.of(data, reading, [*names, time or ""]).read(current_limits())
    columns: dict[str, list[Any]] = {}
    described = model.details["inputs"] + model.details["targets"]
    for own, key in zip(described, _spellings(names, table.columns, needed), strict=True):
        if key is not None and own.get("unit"):
            refuse_other_unit(NumberCoding(**own), table.columns[key], "")
        columns[own["name"]] = [None] * table.rows if key is None else _cells(table.columns[key])
    found = spelled(time, [table]) or (only_timestamps([table]) if clock.dates else None)
    if time and found and table.columns[found].summary.type != "text":
        columns[time] = Times.of(table.columns[found]).cells()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _spellings(
    names: Sequence[str], present: Collection[str], needed: Sequence[str]
) -> list[str | None]:
    """The data's own spelling of each name, which may differ in case and spacing."""
    others = {name_key(name): name for name in present if name not in names}
    keys = {name: name if name in present else others.get(name_key(name)) for name in names}
    if absent := [name for name in needed if keys[name] is None]:
        raise InvalidInput(f"The data has no column {listing(absent)}. Check the name, or add it.")
    return list(keys.values())


def _cells(column: Column) -> list[Any]:
    refuse_stray_word(column, "")
    values = [None if value != value else value for value in column.values.tolist()]
    if column.summary.type != "text":
        return values
    return [None if value is None else column.labels[int(value)] for value in values]


def with_arrays(value: Any) -> Any:
    """The engine's reply or the service's, in one form: dicts, lists, and arrays for matrices."""
    if value is None or isinstance(value, str | float):
        return value
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {name: with_arrays(item) for name, item in value.items()}
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return value.tolist()
    if isinstance(value, list) and value and isinstance(value[0], list):
        has_text = any(isinstance(cell, str) for cell in value[0])
        return np.array(value, dtype=object if has_text else np.float64)
    if isinstance(value, list) and value and (isinstance(value[0], dict) or is_dataclass(value[0])):
        return [with_arrays(item) for item in value]
    return value


def diagnosis_with_arrays(diagnosis: Document) -> Document:
    """Series have NaN for null, and marks can index them."""
    kinds = dict.fromkeys(("times", "measured", "predicted", "lower", "upper", "values"), "f8")
    kinds |= dict.fromkeys(("gaps", "unfamiliar", "bad", "held"), "i8")

    def converted(part: Document) -> Document:
        present = (name for name in kinds if part.get(name) is not None)
        return part | {name: np.asarray(part[name], kinds[name]) for name in present}

    inputs = {name: converted(part) for name, part in diagnosis["inputs"].items()}
    return converted(diagnosis) | {"inputs": inputs}


def prediction_table(
    reply: Document,
    model: "Model",
    like: Data,
    *,
    row_for_row: bool = True,
    with_times: bool = True,
) -> Any:
    """Of the same kind as `like`. Times are the last column, or the index of a new pandas frame."""
    columns = _prediction_columns(reply, model.targets)
    table = same_kind(like, columns, row_for_row=row_for_row)
    if not (with_times and "times" in reply):
        return table
    times = _times(reply["times"], model.clock).alias(time_name(model.clock.time_column, columns))
    if isinstance(table, pl.DataFrame):
        return table.with_columns(times)
    if not is_pandas(table):
        is_one = is_record(like) and row_for_row
        return table | {times.name: times.item() if is_one else times.to_numpy()}
    index = sys.modules["pandas"].Index(times.to_numpy(), name=times.name)
    if zone := getattr(times.dtype, "time_zone", None):
        index = index.tz_localize("UTC").tz_convert(zone)
    return table.assign(**{times.name: index}) if row_for_row else table.set_axis(index)


def _times(cells: list[Any], clock: Clock) -> pl.Series:
    if not clock.dates:
        return pl.Series(cells, dtype=pl.Float64)
    times = pl.Series(cells, dtype=pl.String)
    if not times.str.contains(r"[+-]\d\d:\d\d$").any():
        return times.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us")
    times = times.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%:z", time_unit="us")
    is_named = clock.time_zone and clock.time_zone[0] not in "+-"
    return times.dt.convert_time_zone(clock.time_zone or "") if is_named else times


def _prediction_columns(reply: Document, targets: Sequence[str]) -> dict[str, Any]:
    columns: list[tuple[str, Any]] = number_columns(reply, targets)
    if "labels" in reply:
        typed = dict(zip(reply["classes"], _typed(reply["classes"]), strict=True))
        columns.insert(0, (targets[0], np.array([typed.get(label) for label in reply["labels"]])))
    if "lower" in reply:
        rows = np.arange(len(reply["outputs"]))
        columns.append(("unfamiliar", np.isin(rows, reply.get("unfamiliar", ()))))
    for name, count in Counter(name for name, _ in columns).items():
        if count > 1:
            raise InvalidInput(
                f"The result would have two columns named {name!r}. Remove `interval`, or train "
                "with another name for that target."
            )
    return dict(columns)


def _typed(classes: list[Any]) -> list[Any]:
    """A frame's truth values and numbered categories were read as text."""
    if all(re.fullmatch(r"true|false", str(label)) for label in classes) or all(
        re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(label)) for label in classes
    ):
        return [json.loads(str(label)) for label in classes]
    return classes
