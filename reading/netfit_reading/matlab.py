"""Reads MATLAB's arrays, structs, tables, timetables and iddata objects, with mat-io."""

import re
import struct
import threading
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_reading.arrays import Array, array_columns, sample_times
from netfit_reading.frames import is_pandas, to_series
from netfit_reading.matlab_size import check_mat
from netfit_reading.options import ReadOptions
from netfit_reading.task import NamedCells, Task

Variables = Iterator[tuple[str, Array | pl.Series, str]]
"""The name, the values and the unit of each."""

_SECONDS = {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3, "seconds": 1}
_SECONDS |= {"minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_NO_VALUES = np.array(None)
_LOADING = threading.Lock()  # warnings are caught for the whole process


def is_version_4(start: bytes) -> bool:
    """It has no signature, but begins with a matrix's type, shape, complex flag and name length."""
    headers = (struct.unpack(f"{order}5I", start.ljust(20, b"\xff")) for order in "<>")
    return any(kind <= 1052 and flag <= 1 and 0 < name <= 64 for kind, _, _, flag, name in headers)


def read_mat(path: Path, task: Task) -> NamedCells:
    """The parsers are compiled code that trusts its input, so they run apart where they can."""
    arrays, units = task.run_apart(partial(_arrays, path, task.max_bytes))
    return array_columns(arrays, task, units)


def _arrays(
    path: Path, max_bytes: int | None
) -> tuple[dict[str, Array | pl.Series], dict[str, str]]:
    task = Task(ReadOptions(), Limits(), max_bytes)
    check_mat(path, task)
    variables, zone = _load(path, task)
    arrays, units = {}, {}
    for name, values, unit in _fields(variables, ""):
        if zone and isinstance(values, pl.Series) and values.dtype == pl.Datetime:
            values = values.dt.replace_time_zone("UTC")
            values = values.dt.convert_time_zone(zone) if "/" in zone else values
        arrays[name], units[name] = values, unit
    return arrays, units


def _load(path: Path, task: Task) -> tuple[dict[str, Any], str | None]:
    """The variables, and the zone of their datetimes, which mat-io gives only in a warning."""
    import pandas as pd  # these are slow to import, and seldom needed

    with _LOADING, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with pd.option_context("future.infer_string", True):  # the import sets it for good
            from matio import load_from_mat

            variables = load_from_mat(path, raw_data=True)
            if objects := list(_objects(list(variables.values()), set())):
                # A timetable with a sample rate only states how many rows it has.
                tables = [o.properties["any"] for o in objects if o.classname == "timetable"]
                task.check_bytes(sum(8 * int(t[0, 0]["numRows"].item()) for t in tables))
                del variables, objects, tables
                variables = load_from_mat(path, add_table_attrs=True)
    zones = {z for w in caught for z in re.findall(r"timezone '\['(.+?)'\]'", str(w.message))}
    return variables, (zones.pop() if len(zones) == 1 else "UTC") if zones else None


def _objects(value: Any, seen: set[int]) -> Iterator[Any]:
    """Every instance of a MATLAB class, however deep it lies."""
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, seen)
    elif isinstance(value, np.ndarray) and value.dtype.hasobject:
        parts = [value[name] for name in value.dtype.names or ()] or list(value.flat)
        yield from _objects(parts, seen)
    elif isinstance(getattr(value, "properties", None), dict) and id(value) not in seen:
        seen.add(id(value))
        yield value
        yield from _objects(list(value.properties.values()), seen)


def _fields(fields: Mapping[str, Any], prefix: str) -> Variables:
    """The parts of a struct or a table are named `whole.part`, or just `part` where it is alone."""
    named = {name: value for name, value in fields.items() if not name.startswith("__")}
    for name, value in named.items():
        inner = prefix if len(named) == 1 else f"{prefix}{name}."
        value = _unwrapped(value)
        if is_pandas(value):
            yield from _table(value, inner)
        elif _is_struct(value):
            parts = {field: value[field].item() for field in value.dtype.names}
            is_iddata = getattr(value, "classname", None) == "iddata"
            yield from _iddata(parts, inner) if is_iddata else _fields(parts, inner)
        else:
            yield prefix + name, _values(value), ""


def _is_struct(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or type(value).__name__ == "MatlabFunction":
        return False
    return value.size == 1 and bool(value.dtype.names)


def _unwrapped(value: Any) -> Any:
    while isinstance(value, np.ndarray) and value.dtype == object and value.size == 1:
        value = value.item()
    return value


def _values(value: Any) -> Array | pl.Series:
    """Text and times as a series, numbers as an array, and anything else as no values."""
    if not hasattr(value, "dtype") or hasattr(value, "nnz") or value.dtype.kind == "V":
        return _NO_VALUES
    array = np.asarray(value).squeeze()
    if array.dtype.kind == "O":
        items = [_unwrapped(item) for item in array.flat]
        is_text = [isinstance(i, np.ndarray) and i.dtype.kind == "U" and i.size < 2 for i in items]
        items = ["".join(i.flat) if text else i for i, text in zip(items, is_text, strict=True)]
        if not all(isinstance(item, str | float) for item in items):
            return _NO_VALUES
        array = np.array(items, dtype=object).reshape(array.shape)
    if array.dtype.kind in "OUTMm" and array.ndim == 1:
        return to_series("", array)
    if array.dtype.kind in "OT":
        return array.astype(object).astype(str)
    return array.astype(np.uint8) if array.dtype == bool else array


def _table(frame: Any, prefix: str) -> Variables:
    if frame.index.dtype.kind in "Mm":
        yield prefix + frame.index.name, to_series("", frame.index), ""
    units = frame.attrs.get("VariableUnits") or frame.attrs.get("varUnits") or []
    if len(units) != frame.shape[1]:  # a variable was a matrix, so they cannot be matched
        units = [""] * frame.shape[1]
    for (name, column), unit in zip(frame.items(), units, strict=True):
        is_cells = column.dtype == object or column.dtype.kind in "bc"
        yield prefix + name, _values(column.to_numpy()) if is_cells else to_series("", column), unit


def _iddata(parts: Mapping[str, Any], prefix: str) -> Variables:
    """Several experiments follow one another, with a column that tells them apart."""
    parts = {name.rstrip("_"): value for name, value in parts.items()}

    def cells(name: str) -> list[Array]:
        value = np.asarray(parts.get(name, ()))
        return list(value.flat) if value.dtype == object else [value]

    def words(name: str) -> list[str]:
        return ["".join(cell.astype(str).flat) for cell in cells(name)]

    def of_experiment(name: str, number: int) -> Array:
        given = cells(name)
        return given[min(number, len(given) - 1)].ravel() if given else np.empty(0)

    if "".join(words("Domain")).lower() == "frequency":
        raise InvalidInput("The iddata object is in the frequency domain. Save samples in time.")
    signals = {side: [c for c in cells(f"{side}Data") if c.size] for side in ("Input", "Output")}
    lengths = [len(cell) for cell in signals["Output"] or signals["Input"]]
    times = []
    for number, length in enumerate(lengths):
        instants, step = of_experiment("SamplingInstants", number), of_experiment("Ts", number)
        if len(instants) != length:
            instants = of_experiment("Tstart", number).sum() + step.item() * np.arange(length)
        times.append(instants.astype(np.float64))
    if len(lengths) > 1:
        names = pl.Series([f"Exp{number + 1}" for number in range(len(lengths))])
        yield f"{prefix}experiment", names.gather(np.repeat(range(len(lengths)), lengths)), ""
    if lengths:
        unit = next(filter(None, words("TimeUnit")), "seconds")
        time, factor = np.concatenate(times), _SECONDS.get(unit)
        yield f"{prefix}time", sample_times(time * factor) if factor else time, unit
    for side, experiments in signals.items():
        channels = list(np.concatenate(experiments).T) if experiments else []
        given, units = dict(enumerate(words(f"{side}Name"))), dict(enumerate(words(f"{side}Unit")))
        for n, values in enumerate(channels):
            name = given.get(n) or (f"{side}Data_{n + 1}" if len(channels) > 1 else f"{side}Data")
            yield prefix + name, values, units.get(n, "")
