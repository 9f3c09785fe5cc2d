"""Large JSON arrays to and from NumPy, with no Python object for each number."""

import threading
from typing import Any

import numpy as np
import orjson
import simdjson

from engine.arrays import Floats
from service.validation import parse_json

_SMALL_BODY_BYTES = 1024
_MAX_FIELDS = 16
_KEPT_BYTES = 2**20
_BLOCK_VALUES = 20_000


class _Parsers(threading.local):
    """A parser keeps its buffers, which saves page faults on all but the largest bodies."""

    def __init__(self) -> None:
        self.kept = simdjson.Parser()


_parsers = _Parsers()


def parse_with_arrays(body: bytes, key: str) -> dict[str, Any]:
    """Parse an object. In a large one, numbers or rows of numbers under `key` become an array.

    Anything irregular is left as lists, so that the error can name the cell.
    """
    if len(body) > _SMALL_BODY_BYTES:
        try:
            document = (_parsers.kept if len(body) <= _KEPT_BYTES else simdjson.Parser()).parse(
                body
            )
            if isinstance(document, simdjson.Object):
                return _convert_object(document, key)
        except (KeyError, ValueError, TypeError, RuntimeError):
            pass
    return parse_json(body)


def dump_json(value: Any) -> bytes:
    """NaN becomes null."""
    return orjson.dumps(value, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)


def in_blocks(value: Any) -> Any:
    """Serialises a large array ahead, in blocks, since orjson holds the GIL for a whole call."""
    if not isinstance(value, np.ndarray) or value.size <= _BLOCK_VALUES:
        return value
    rows = max(1, _BLOCK_VALUES * len(value) // value.size)
    blocks = (dump_json(value[row : row + rows])[1:-1] for row in range(0, len(value), rows))
    return orjson.Fragment(b"[%b]" % b",".join(blocks))


def _convert_object(document: Any, key: str) -> dict[str, Any]:
    if len(document) > _MAX_FIELDS:
        raise ValueError("each look-up scans the object, so many would be slow")
    converted = {}
    for name in document.keys():  # noqa: SIM118
        value = document[name]
        if isinstance(value, simdjson.Object):
            value = value.as_dict()
        elif isinstance(value, simdjson.Array):
            if name == key:
                value = _numbers(value)
            elif len(value) < _MAX_FIELDS and all(
                isinstance(item, simdjson.Object) for item in value
            ):
                value = [_convert_object(item, key) for item in value]  # a list of tensors
            else:
                value = value.as_list()
        converted[name] = value
    if len(converted) != len(document):
        raise ValueError("the two parsers disagree on which of two equal keys counts")
    return converted


def _numbers(array: Any) -> Floats:
    """Raises TypeError or ValueError unless it is all numbers, flat or in rows of one length."""
    values = np.frombuffer(array.as_buffer(of_type="d"))
    if not len(values):
        raise ValueError("no numbers")
    if not isinstance(first := array[0], simdjson.Array):
        return values.reshape(len(array))
    if isinstance(first[0] if len(first) else first, simdjson.Array):
        raise ValueError("not rows")
    (width,) = set(map(len, array))
    return values.reshape(len(array), width)
