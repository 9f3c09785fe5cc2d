"""Reads JSON and JSON Lines, and makes columns of parsed JSON values."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from netfit_engine.base.errors import InvalidInput
from netfit_reading.columns import as_text
from netfit_reading.rows import is_value
from netfit_reading.task import Cells, NamedCells, Task

_JSON_START = re.compile(r"""\s*((```|//|/\*).*\s+)?(\{\s*["'}]|\[\s*([\[{"\]]|[-\d.eE]+\s*,))""")
_BYTES_PER_JSON_BYTE = 8
_BATCH_ROWS = 20_000
_NUMBER_TYPES = {int, float, type(None)}


def json_cells(name: str, values: Sequence[Any], rows_before: int = 0) -> Cells:
    """Numbers if all the values are numbers or null, and otherwise their text."""
    types = set(map(type, values))
    if types & {list, dict}:
        row = next(row for row, value in enumerate(values, 1) if isinstance(value, list | dict))
        raise InvalidInput(
            f"Row {rows_before + row} has a list or an object in {name!r}. "
            "Give each value a column of its own."
        )
    if types <= _NUMBER_TYPES:
        try:
            return np.array(values, dtype=np.float64)
        except OverflowError:
            pass
    return pl.Series([_spell(value) for value in values], dtype=pl.String)


def _spell(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can hold half a surrogate pair
    return str(value).lower().removesuffix(".0")


def record_names(records: Sequence[Mapping[str, Any]]) -> list[str]:
    """Every key, in the order of first appearance."""
    return list(dict.fromkeys(name for record in records for name in record))


def read_json(path: Path, encoding: str, task: Task) -> NamedCells | None:
    """One JSON document, or one on each line. None if the text is neither."""
    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
        head = file.read(2**20)
        if not _JSON_START.match(head):
            return None
        file.seek(0)
        first, _, rest = head.strip().partition("\n")
        is_lines = bool(rest) and first.rstrip()[-1] in "}]" and rest.lstrip()[0] in "{["
        task.found["format"] = "jsonl" if is_lines else "json"
        if is_lines:
            return _from_items(_parse_lines(file), task)
        task.check_bytes(
            _BYTES_PER_JSON_BYTE * path.stat().st_size,
            "Unlike JSON Lines, one JSON document is parsed whole, and this one would take",
        )
        return _from_document(_parse(file.read()), task)


def _parse_lines(lines: Iterable[str]) -> Iterator[Any]:
    for number, line in enumerate(lines):
        if not line.isspace():
            yield _parse(line, number)


def _parse(text: str, lines_before: int = 0) -> Any:
    try:
        return _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        raise InvalidInput(
            f"The JSON is broken at line {lines_before + error.lineno}, column {error.colno}: "
            f"{error.msg}. Mend it there; JSON allows no comments or trailing commas."
        ) from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InvalidInput(f"A JSON object has the key {name!r} twice. Rename or remove one.")
    return record


# The standard parser takes the NaN that Python writes, and its hook lets other threads run.
_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def _from_document(document: Any, task: Task) -> NamedCells:
    """Records, columns by name, the forms that pandas writes, or one of them in a wrapper."""
    if isinstance(document, list):
        return _from_items(document, task)
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _from_items([list(map(str, document["columns"])), *document["data"]], task)
    nested = {name: value for name, value in document.items() if isinstance(value, list | dict)}
    lists = {name: value for name, value in nested.items() if isinstance(value, list) and value}
    tables = [name for name, value in lists.items() if isinstance(value[0], list | dict)]
    if len(tables) > 1:
        raise InvalidInput(f"The JSON holds several tables, {tables[:20]}. Keep one of them.")
    if tables or lists:
        if skipped := [name for name in document if name not in (tables or lists)]:
            task.notes.append(f"Skipped {skipped[:20]}, beside the table.")
        if tables:
            return _from_items(document[tables[0]], task)
        if len(set(map(len, lists.values()))) > 1:
            raise InvalidInput("The JSON's lists differ in length. Use null for a missing value.")
        return [(name, json_cells(name, values)) for name, values in lists.items()]
    if not document or len(nested) < len(document) or [] in nested.values():
        return _from_items([] if [] in nested.values() else [document], task)
    first, *others = document.values()
    if not others and list in map(type, first.values()):
        return _from_document(first, task)
    inner = record_names(list(document.values()))
    if all(key.isdigit() for key in inner):
        task.check_density(len(inner), len(document), sum(map(len, document.values())))
        return [
            (name, json_cells(name, list(map(by_row.get, inner))))
            for name, by_row in document.items()
        ]
    if all(map(is_value, document)) or len(document) > len(inner):
        return _from_items(document.values(), task)
    raise InvalidInput("The JSON could be keyed by row or by column. Save it as a list of records.")


def _from_items(items: Iterable[Any], task: Task) -> NamedCells:
    """Converts a batch at a time, so that JSON Lines never stand whole as Python objects."""
    records = _records(items)
    parts: dict[str, list[pl.Series]] = {}
    rows = values = 0
    while batch := list(islice(records, _BATCH_ROWS)):
        for name in record_names(batch):
            parts.setdefault(name, [])
        task.check_shape(rows + len(batch), len(parts))
        values += sum(map(len, batch))
        task.check_density(rows + len(batch), len(parts), values)
        for name, column in parts.items():
            if not column:
                column.append(pl.Series(dtype=pl.Float64).extend_constant(None, rows))
            cells = json_cells(name, [record.get(name) for record in batch], rows)
            column.append(pl.Series(cells, nan_to_null=True))
        rows += len(batch)
    headless = all(isinstance(name, _Position) for name in parts)
    return [("" if headless else name, _joined(parts.pop(name))) for name in list(parts)]


def _joined(parts: list[pl.Series]) -> pl.Series:
    if any(part.dtype == pl.String for part in parts):
        parts = [as_text(part) for part in parts]
    return pl.concat(parts)


class _Position(str):
    """Stands for the name of a column that has none."""


def _records(items: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Objects are flattened. Lists are rows, and a first list of words has the names."""
    names: list[str] = []
    for row, item in enumerate(items, 1):
        if isinstance(item, dict) and not names:
            yield _flat(item) if dict in map(type, item.values()) else item
            continue
        values = item if isinstance(item, list) else [item]
        if row == 1:
            if isinstance(item, list) and all(isinstance(value, str) for value in values):
                names = list(_unique_keys([(name, None) for name in values]))
                continue
            names = [_Position(position) for position in range(len(values))]
        if len(values) != len(names):
            raise InvalidInput(
                f"Item {row} of the JSON is unlike the first. Give every row the same form."
            )
        yield dict(zip(names, values, strict=True))


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
