"""Makes a table of named arrays, and reads those of NumPy. Nothing is unpickled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from netfit_engine.base.errors import InvalidInput
from netfit_reading.frames import to_series
from netfit_reading.task import Cells, NamedCells, Task

Array = NDArray[Any]


def read_npy(path: Path, task: Task) -> NamedCells:
    return array_columns({"": np.load(path, mmap_mode="r", allow_pickle=False)}, task)


def read_npz(path: Path, task: Task) -> NamedCells:
    with np.load(path, allow_pickle=False) as archive:
        return array_columns({name: archive[name] for name in archive.files}, task)


def array_columns(
    arrays: Mapping[str, Array | pl.Series], task: Task, units: Mapping[str, str] | None = None
) -> NamedCells:
    """A series is a column that already has its type. A name such as `run.u` is in a group."""
    series = {name: array for name, array in arrays.items() if isinstance(array, pl.Series)}
    shaped = {name: np.broadcast_to(0, len(column)) for name, column in series.items()}
    plain = _chosen({name: np.asarray(shaped.get(name, a)) for name, a in arrays.items()}, task)
    rows = _sample_count(plain, task)
    tables = {
        name: array.reshape(rows, -1) if len(array) == rows else array.T
        for name, array in plain.items()
    }
    if task.options.transpose:
        tables |= {name: array.T for name, array in plain.items() if array.shape == (rows, rows)}
    widths = [len(table.dtype.names or [None]) * table.shape[1] for table in tables.values()]
    task.check_shape(rows, sum(widths))
    columns: NamedCells = []
    for name, table in tables.items():
        if name in series:
            columns.append((name, series[name]))
        elif table.dtype.names:
            columns += [(field, _cells(field, table[field].ravel())) for field in table.dtype.names]
        elif table.shape[1] == 1:
            columns.append((name, _cells(name, table[:, 0])))
        else:
            for position, values in enumerate(table.T, 1):
                columns.append((name and f"{name}_{position}", _cells(name, values)))
        task.units += [(units or {}).get(name, "")] * (len(columns) - len(task.units))
    if len({len(cells) for _, cells in columns}) > 1:
        raise InvalidInput("A field holds arrays. Give each of their items a field of its own.")
    if len(columns) > rows > 1 and not task.options.transpose:
        task.notes.append("There are more columns than rows; see transpose.")
    # A group that is chosen alone has the names that it would have in a file of its own.
    group = f"{task.options.variables[0]}." if len(task.options.variables) == 1 else ""
    return [(name.removeprefix(group), cells) for name, cells in columns]


def sample_times(seconds: Array) -> pl.Series:
    return (
        pl.Series(np.round(seconds * 1e9), nan_to_null=True).cast(pl.Int64).cast(pl.Duration("ns"))
    )


def _chosen(arrays: dict[str, Array], task: Task) -> dict[str, Array]:
    """Those asked for, or else all that can be columns."""
    wanted = []
    for choice in [] if task.options.tag_column else task.options.variables:
        if not (members := [name for name in arrays if f"{name}.".startswith(f"{choice}.")]):
            raise InvalidInput(f"There is no variable {choice!r}. The file has {_shapes(arrays)}.")
        wanted += [name for name in members if name == choice or _is_series(arrays[name])]
    usable = {}
    for name in wanted or arrays:
        array = np.asarray(arrays[name])
        if array.size and array.ndim <= 2 and array.dtype != object:
            usable[name] = np.atleast_1d(array)
    if not wanted and any(array.size > 1 for array in usable.values()):
        usable = {name: array for name, array in usable.items() if array.size > 1}
    skipped = {name: arrays[name] for name in wanted or arrays if name not in usable}
    if not usable or (wanted and skipped):
        raise InvalidInput(
            f"No table can be made of {_shapes(skipped) or 'an empty file'}. "
            "Save vectors or matrices of numbers."
        )
    if skipped:
        task.notes.append(f"Skipped what is no vector or matrix of values: {_shapes(skipped)}.")
    return usable


def _is_series(array: Array) -> bool:
    return array.size > 1 and array.ndim <= 2 and array.dtype != object


def _sample_count(arrays: dict[str, Array], task: Task) -> int:
    """The length that all the arrays share, along the first axis if that fits."""
    sizes = [
        (array.size,) if 1 in array.shape and len(arrays) > 1 else array.shape
        for array in arrays.values()
    ]
    for rows in reversed(sizes[0]) if task.options.transpose else sizes[0]:
        if all(rows in size for size in sizes):
            return int(rows)
    first, is_grouped, _ = next(iter(arrays)).partition(".")
    raise InvalidInput(
        f"The arrays differ in length: {_shapes(arrays)}. Choose those of one table, with "
        f"{f'variables={first}' if is_grouped else 'variables=u and variables=y'}, for example."
    )


def _shapes(arrays: dict[str, Array]) -> str:
    shown = list(arrays.items())[:20]
    return ", ".join(f"{name or 'an array'} {list(np.shape(array))}" for name, array in shown)


def _cells(name: str, values: Array) -> Cells:
    kind = values.dtype.kind
    if kind in "iuf":
        return np.array(values, dtype=np.float64)
    if kind in "Mm":
        return to_series(name, values)
    if kind in "bUS":
        return pl.Series(name, np.array(values) if kind == "b" else values.astype(str))
    raise InvalidInput(
        f"{name or 'The array'} holds {values.dtype} values. Save real numbers or text, "
        "with real and imaginary parts as separate columns."
    )
