"""Reads NumPy and MATLAB arrays. Nothing is unpickled."""

import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from netfit_engine.base.errors import InvalidInput
from netfit_reading.task import Cells, NamedCells, Task

Array = NDArray[Any]

_MAT_HEADER_BYTES = 128
_MAT_COMPRESSED = 15


def read_npy(path: Path, task: Task) -> NamedCells:
    return _columns({"": np.load(path, mmap_mode="r", allow_pickle=False)}, task)


def read_npz(path: Path, task: Task) -> NamedCells:
    with np.load(path, allow_pickle=False) as archive:
        return _columns({name: archive[name] for name in archive.files}, task)


def read_mat(path: Path, task: Task) -> NamedCells:
    from scipy.io import loadmat  # slow to import, and seldom needed

    task.check_bytes(_unpacked_mat_bytes(path))
    variables = loadmat(path, appendmat=False, simplify_cells=True)
    return _columns(dict(_mat_arrays(variables, task)), task)


def _unpacked_mat_bytes(path: Path) -> int:
    """Each compressed variable starts with a tag that states its size."""
    total = 0
    with path.open("rb") as file:
        header = file.read(_MAT_HEADER_BYTES)
        if header.startswith(b"MATLAB 7.3"):
            raise InvalidInput("This .mat file is version 7.3. Save it again with save(…, '-v7').")
        tag = struct.Struct("<II" if header.endswith(b"IM") else ">II")
        while len(raw := file.read(tag.size)) == tag.size:
            kind, size = tag.unpack(raw)
            end = file.tell() + size
            if kind == _MAT_COMPRESSED:
                size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))[1]
            total += size
            file.seek(end)
    return total


def _mat_arrays(
    variables: Mapping[str, Any], task: Task, prefix: str = ""
) -> Iterator[tuple[str, Array]]:
    """A struct's fields are named `struct.field`, or just `field` where it is alone."""
    named = {name: value for name, value in variables.items() if not name.startswith("__")}
    for name, value in named.items():
        if isinstance(value, dict):
            yield from _mat_arrays(value, task, prefix if len(named) == 1 else f"{prefix}{name}.")
            continue
        if type(value).__name__ == "MatlabOpaque":
            raise InvalidInput(
                "The file holds a MATLAB object, such as a table, which only MATLAB can read. "
                "Save plain arrays, or export it with writetable."
            )
        array = np.asarray(value if isinstance(value, np.ndarray | float | int) else None)
        if array.dtype == object and all(isinstance(item, str) for item in array.flat):
            array = array.astype(str)
        yield prefix + name, array


def _columns(arrays: dict[str, Array], task: Task) -> NamedCells:
    arrays = _chosen(arrays, task)
    rows = _sample_count(arrays, task)
    tables = {
        name: array.reshape(rows, -1) if len(array) == rows else array.T
        for name, array in arrays.items()
    }
    if task.options.transpose:
        tables |= {name: array.T for name, array in arrays.items() if array.shape == (rows, rows)}
    widths = [len(table.dtype.names or [None]) * table.shape[1] for table in tables.values()]
    task.check_shape(rows, sum(widths))
    columns: NamedCells = []
    for name, table in tables.items():
        if table.dtype.names:
            columns += [(field, _cells(field, table[field].ravel())) for field in table.dtype.names]
        elif table.shape[1] == 1:
            columns.append((name, _cells(name, table[:, 0])))
        else:
            for position, values in enumerate(table.T, 1):
                columns.append((name and f"{name}_{position}", _cells(name, values)))
    if len({len(cells) for _, cells in columns}) > 1:
        raise InvalidInput("A field holds arrays. Give each of their items a field of its own.")
    if len(columns) > rows > 1 and not task.options.transpose:
        task.notes.append("There are more columns than rows; see transpose.")
    return columns


def _chosen(arrays: dict[str, Array], task: Task) -> dict[str, Array]:
    """Those asked for, or else all that can be columns."""
    wanted = task.options.variables
    if unknown := [name for name in wanted if name not in arrays]:
        raise InvalidInput(f"There is no variable {unknown[0]!r}. The file has {_shapes(arrays)}.")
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


def _sample_count(arrays: dict[str, Array], task: Task) -> int:
    """The length that all the arrays share, along the first axis if that fits."""
    sizes = [
        (array.size,) if 1 in array.shape and len(arrays) > 1 else array.shape
        for array in arrays.values()
    ]
    for rows in reversed(sizes[0]) if task.options.transpose else sizes[0]:
        if all(rows in size for size in sizes):
            return int(rows)
    raise InvalidInput(
        f"The arrays differ in length: {_shapes(arrays)}. "
        "Choose those of one table, with variables=u and variables=y, for example."
    )


def _shapes(arrays: dict[str, Array]) -> str:
    shown = list(arrays.items())[:20]
    return ", ".join(f"{name or 'an array'} {list(np.shape(array))}" for name, array in shown)


def _cells(name: str, values: Array) -> Cells:
    kind = values.dtype.kind
    if kind in "iuf":
        return np.array(values, dtype=np.float64)
    if kind in "Mm":
        return pl.Series(name, values.astype(f"{kind}8[us]"))
    if kind in "bUS":
        return pl.Series(name, np.array(values) if kind == "b" else values.astype(str))
    raise InvalidInput(
        f"{name or 'The array'} holds {values.dtype} values. Save real numbers or text, "
        "with real and imaginary parts as separate columns."
    )
