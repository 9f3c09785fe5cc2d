"""Parses JSON requests. A helper process imports this module too, so its imports stay light."""

import json
import math
import pickle
import threading
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import simdjson

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, json_pointer

_SMALL_BYTES = 1024
_KEPT_PARSER_BYTES = 2**19
_MAX_FIELDS = 16


class _Parsers(threading.local):
    """A parser keeps its buffers, which saves page faults on all but the largest bodies."""

    def __init__(self) -> None:
        self.kept = simdjson.Parser()


_parsers = _Parsers()


def parse_document(text: bytes, array_field: str | None = None) -> dict[str, Any]:
    """In all but a small object, numbers or rows of numbers in `array_field` become an array.

    Anything irregular is left as lists, so that the error can name the cell.
    """
    text = text.removeprefix(BOM_UTF8)
    if array_field and len(text) > _SMALL_BYTES:
        with suppress(AttributeError, KeyError, ValueError, TypeError, RuntimeError):
            return _parse_with_arrays(text, array_field)
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        _refuse_non_finite(text)
        raise InvalidInput(f"The body is not valid JSON: {error}. Send one JSON object.") from None
    if not isinstance(document, dict):
        raise InvalidInput("The body must be a JSON object. See /docs for its fields.")
    return document


def replace_with_pickle(path: Path, array_field: str | None) -> None:
    """Parses the file, and leaves the document in its place."""
    document = parse_document(path.read_bytes(), array_field)
    with path.open("wb") as file:
        try:
            pickle.dump(document, file, pickle.HIGHEST_PROTOCOL)
        except RecursionError:
            raise InvalidInput("The body is nested too deeply.") from None


def _parse_with_arrays(text: bytes, array_field: str) -> dict[str, Any]:
    """simdjson fills an array with no Python object for each number."""
    parser = _parsers.kept if len(text) <= _KEPT_PARSER_BYTES else simdjson.Parser()
    document = _convert_object(parser.parse(text), array_field)
    brackets = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("["))
    if brackets != _count_arrays(document):
        raise ValueError("simdjson has flattened a row that holds further lists")
    return document


def _convert_object(document: Any, array_field: str) -> dict[str, Any]:
    if len(document) > _MAX_FIELDS:
        raise ValueError("each look-up scans the object, so many would be slow")
    converted = {}
    for name in document.keys():  # noqa: SIM118
        value = document[name]
        if isinstance(value, simdjson.Object):
            value = value.as_dict()
        elif isinstance(value, simdjson.Array):
            if name == array_field:
                value = _numbers(value)
            elif len(value) < _MAX_FIELDS and all(isinstance(v, simdjson.Object) for v in value):
                value = [_convert_object(tensor, array_field) for tensor in value]
            else:
                value = value.as_list()
        converted[name] = value
    if len(converted) != len(document):
        raise ValueError("the two parsers disagree on which of two equal keys counts")
    return converted


def _numbers(array: Any) -> Floats:
    """Raises TypeError or ValueError unless it has as many numbers as items or as equal rows."""
    values = np.frombuffer(array.as_buffer(of_type="d"))
    if not len(values):
        raise ValueError("no numbers")
    if not isinstance(array[0], simdjson.Array):
        return values.reshape(len(array))
    (width,) = set(map(len, array))
    return values.reshape(len(array), width)


def _count_arrays(value: Any) -> int:
    """How many JSON arrays it stands for."""
    if isinstance(value, np.ndarray):
        return 1 + len(value) if value.ndim == 2 else 1
    if isinstance(value, list):
        return 1 + sum(map(_count_arrays, value))
    return sum(map(_count_arrays, value.values())) if isinstance(value, dict) else 0


def _refuse_non_finite(text: bytes) -> None:
    """Python's own parser reads NaN, Infinity and 1e999, so it can say where they are."""
    with suppress(ValueError, RecursionError):
        path = _find_non_finite(json.loads(text))
        if path is not None:
            pointer = json_pointer(path)
            raise InvalidInput(
                f"{pointer or 'The body'} is NaN, infinite or too large for a 64-bit float. "
                "Send a finite number, or null for a missing measurement.",
                pointer,
            )


def _find_non_finite(value: Any) -> list[str | int] | None:
    if isinstance(value, float):
        return None if math.isfinite(value) else []
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            path = _find_non_finite(item)
            if path is not None:
                return [key, *path]
    return None
