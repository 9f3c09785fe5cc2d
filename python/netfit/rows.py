"""Tables as the records of a JSON request, and a reply's rows as arrays and columns."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from netfit.documents import Document, plain
from netfit.limits import current_limits
from netfit.tables import Data, Source, is_record
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import refuse_stray_word
from netfit_engine.data.table import Column
from netfit_engine.operations.columns import number_columns
from netfit_reading.task import name_key


def records(data: Data, names: Sequence[str], reading: Document) -> list[Document]:
    """Each row's value for each of the names; None where it, or its whole column, is missing."""
    if isinstance(data, list):
        return data
    if is_record(data):  # a live loop should not wait for the reader
        cells = {str(name): plain(value) for name, value in data.items()}
        values = [None if key is None else cells[key] for key in _spellings(names, cells)]
        return [{name: None if v != v else v for name, v in zip(names, values, strict=True)}]
    table, _ = Source.of(data, reading, names).read(current_limits())
    columns = [
        [None] * table.rows if key is None else _cells(table.columns[key])
        for key in _spellings(names, table.columns)
    ]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _spellings(names: Sequence[str], present: Collection[str]) -> list[str | None]:
    """The data's own spelling of each name, which may differ in case and spacing."""
    others = {name_key(name): name for name in present if name not in names}
    return [name if name in present else others.get(name_key(name)) for name in names]


def _cells(column: Column) -> list[Any]:
    refuse_stray_word(column, "")
    values = [None if value != value else value for value in column.values.tolist()]
    if column.summary.type != "text":
        return values
    return [None if value is None else column.labels[int(value)] for value in values]


def with_arrays(value: Any) -> Any:
    """The engine's reply or the service's, in one form: dicts, lists, and arrays for matrices."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {name: with_arrays(item) for name, item in value.items()}
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return value.tolist()
    if isinstance(value, list) and value and isinstance(value[0], list):
        return np.array(value, dtype=np.float64)
    if isinstance(value, list) and value and (isinstance(value[0], dict) or is_dataclass(value[0])):
        return [with_arrays(item) for item in value]
    return value


def prediction_columns(reply: Document, targets: Sequence[str]) -> dict[str, Any]:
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
