"""Tables from the inline forms of data: `rows`, `pairs`, and `P` with `Y`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, json_pointer
from netfit_engine.base.limits import Limits
from netfit_engine.data.encoding import Coding
from netfit_engine.data.summary import number_column
from netfit_engine.data.table import Table
from netfit_reading.assemble import assemble
from netfit_reading.options import ReadOptions
from netfit_reading.records import json_cells, record_names
from netfit_reading.task import NamedCells, Task

_NO_OPTIONS = ReadOptions()
_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Inline:
    table: Table
    targets: list[str] | None = None
    """The columns that the form itself marks as targets."""


def from_rows(
    rows: Sequence[Any],
    limits: Limits,
    *,
    pointer: str = "/data/rows",
    codings: Sequence[Coding] = (),
) -> Inline:
    """Records by column name. A null or an absent key is a missing value."""
    for row, record in enumerate(rows):
        if not isinstance(record, dict):
            raise InvalidInput('Each row must be a record, such as {"u": 1.5}.', f"{pointer}/{row}")
    names = record_names(rows)
    if not names:
        raise InvalidInput("There are no values. Give at least one record with one.", pointer)
    task = Task(_NO_OPTIONS, limits, codings=codings)
    task.check_shape(len(rows), len(names), pointer)
    task.check_density(len(rows), len(names), sum(map(len, rows)), pointer)
    columns: NamedCells = []
    for name in names:
        values = [_unwrap(record.get(name)) for record in rows]
        for row, value in enumerate(values):
            if not isinstance(value, str) and not _is_number_or_null(value):
                raise _bad_value("a finite number, text", pointer + json_pointer([row, name]))
        columns.append((name, json_cells(name, values)))
    try:
        return Inline(assemble(columns, task))
    except InvalidInput as error:
        error.pointer = pointer
        raise


def from_pairs(pairs: Sequence[Any], limits: Limits) -> Inline:
    """`[input vector, output vector]` for each sample."""
    if not pairs:
        raise InvalidInput("There are no pairs. Give at least one.", "/data/pairs")
    for row, pair in enumerate(pairs):
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InvalidInput(
                "Each pair must be [inputs, outputs], such as [[0, 1], [1]].", f"/data/pairs/{row}"
            )
    inputs, targets = (
        _matrix([pair[side] for pair in pairs], f"/data/pairs/{{}}/{side}") for side in (0, 1)
    )
    return _inline(inputs.T, targets.T, limits, "/data/pairs")


def from_matrices(p: Sequence[Any], y: Sequence[Any], limits: Limits) -> Inline:
    """One row for each input or output and one column for each sample; a flat list is one row."""
    inputs, targets = _signals(p, "/data/P"), _signals(y, "/data/Y")
    if not targets.size:
        raise InvalidInput("Y is empty. Give it one row of samples for each output.", "/data/Y")
    if not inputs.size:
        inputs = np.empty((0, targets.shape[1]))
    samples = inputs.shape[1]
    shapes = "P is {} × {} and Y is {} × {}".format(*inputs.shape, *targets.shape)
    if len(inputs) == len(targets) and (samples != targets.shape[1] or samples < len(targets)):
        swapped = len(inputs) > 1
    else:
        swapped = samples != targets.shape[1] and (
            len(inputs) == targets.shape[1] > 1 or len(targets) == samples > 1
        )
        if swapped and targets.shape == (samples, 1):
            targets, swapped = targets.T, False  # one target, written as [[1], [2], [3]]
    if swapped:
        raise InvalidInput(
            f"{shapes}: rows and columns look swapped. Give each input or output one row, "
            "and each sample one column.",
            "/data/P",
        )
    if samples != targets.shape[1]:
        raise InvalidInput(f"{shapes}. Give both one column for each sample.", "/data/Y")
    return _inline(inputs, targets, limits, "/data/P")


def _signals(matrix: Sequence[Any], pointer: str) -> Floats:
    if any(isinstance(row, list | tuple) for row in matrix):
        return _matrix(matrix, pointer + "/{}")
    return _matrix([matrix], pointer)


def _matrix(vectors: Sequence[Any], pointer: str) -> Floats:
    """`pointer` has a place for the vector's position. A bare number is a vector of one."""
    rows = [vector if isinstance(vector, list | tuple) else [vector] for vector in vectors]
    for position, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise InvalidInput(
                f"This list has {len(row)} values and the first has {len(rows[0])}. "
                "Make them equally long, with null for a missing value.",
                pointer.format(position),
            )
        for place, value in enumerate(row):
            if not _is_number_or_null(value):
                within = f"/{place}" if row is vectors[position] else ""
                raise _bad_value("a finite number", pointer.format(position) + within)
    return np.array(rows, dtype=np.float64)


def _inline(inputs: Floats, targets: Floats, limits: Limits, pointer: str) -> Inline:
    """Both arrays are (signals, samples)."""
    if not len(targets):
        raise InvalidInput("There are no outputs. Give each sample at least one.", pointer)
    Task(_NO_OPTIONS, limits).check_shape(targets.shape[1], len(inputs) + len(targets), pointer)
    names = [f"x{number + 1}" for number in range(len(inputs))]
    target_names = [f"y{number + 1}" for number in range(len(targets))]
    columns = {
        name: number_column(name, np.ascontiguousarray(values))
        for name, values in zip(names + target_names, [*inputs, *targets], strict=True)
    }
    return Inline(Table(targets.shape[1], columns), target_names)


def _unwrap(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _is_number_or_null(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and -_LARGEST <= value <= _LARGEST)


def _bad_value(allowed: str, pointer: str) -> InvalidInput:
    return InvalidInput(f"This value must be {allowed}, or null where it is missing.", pointer)
