"""Large JSON arrays to and from NumPy, with no Python object for each number."""

import secrets
import threading
from codecs import BOM_UTF8
from typing import Any

import numpy as np
import orjson
import simdjson

from netfit_engine.arrays import Floats
from netfit_service.json_pieces import LongArray, long_arrays
from netfit_service.validation import Path, invalid_json, parse_json, parse_piece, require_object

_SMALL_BODY_BYTES = 1024
_MAX_FIELDS = 16
_WHOLE_BYTES = 2**19
_BLOCK_VALUES = 20_000


class _Parsers(threading.local):
    """A parser keeps its buffers, which saves page faults on all but the largest bodies."""

    def __init__(self) -> None:
        self.kept = simdjson.Parser()


_parsers = _Parsers()


def parse_with_arrays(body: bytes, key: str | None = None) -> dict[str, Any]:
    """Parse an object. In a large one, numbers or rows of numbers under `key` become an array.

    Anything irregular is left as lists, so that the error can name the cell.
    """
    if len(body) > _SMALL_BODY_BYTES:
        if len(body) > _WHOLE_BYTES and (arrays := long_arrays(body)):
            return _parse_in_pieces(body, arrays, key)
        if key and isinstance(document := _parse_regular(body, key), dict):
            return document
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


def _parse_in_pieces(body: bytes, arrays: list[LongArray], key: str | None) -> dict[str, Any]:
    """Parses the body with a stand-in for each long array, and then each array in its place."""
    stand_in, outline, end = secrets.token_hex(8), [], 0
    for number, array in enumerate(arrays):
        outline += [body[end : array.cuts[0]], dump_json({stand_in: number})]
        end = array.cuts[-1] + 1
    if end > len(body):
        raise invalid_json("it ends within an array")
    text = b"".join([*outline, body[end:]]).removeprefix(BOM_UTF8)
    document = parse_piece(text)
    pending: list[tuple[Any, Path]] = [(document, ())]
    while pending:
        parent, path = pending.pop()
        for name, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
            if isinstance(value, dict) and stand_in in value:
                array = arrays[value[stand_in]]
                numbers = _long_numbers(array) if name == key else None
                parent[name] = _long_list(array, (*path, name)) if numbers is None else numbers
            elif isinstance(value, dict | list):
                pending.append((value, (*path, name)))
    return require_object(None if stand_in in document else document)


def _long_numbers(array: LongArray) -> Floats | None:
    blocks: list[Floats] = []
    for piece in array.pieces():
        block = _parse_regular(piece, "")
        if block is None or (blocks and block.shape[1:] != blocks[0].shape[1:]):
            return None
        blocks.append(block)
    return np.concatenate(blocks)


def _long_list(array: LongArray, path: Path) -> list[Any]:
    items: list[Any] = []
    for piece in array.pieces():
        if not (more := parse_piece(piece, path, len(items))):
            raise invalid_json("an array has a comma too many")
        items += more
    return items


def _parse_regular(text: bytes, key: str) -> Any:
    """An array of numbers, or an object that has them under `key`. None if anything is amiss."""
    try:
        parsed = (_parsers.kept if len(text) <= _WHOLE_BYTES else simdjson.Parser()).parse(text)
        if isinstance(parsed, simdjson.Object):
            value: Any = _convert_object(parsed, key)
        else:
            value = _numbers(parsed)
    except (AttributeError, KeyError, ValueError, TypeError, RuntimeError):
        return None
    # simdjson flattens whatever is nested too deeply, which leaves brackets unaccounted for.
    brackets = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("["))
    return value if brackets == _count_arrays(value) else None


def _count_arrays(value: Any) -> int:
    """How many JSON arrays it stands for."""
    count, level = 0, [value]
    while level:
        below: list[Any] = []
        for item in level:
            if type(item) is list:
                count += 1
                below += item
            elif type(item) is dict:
                below += item.values()
            elif type(item) is np.ndarray:
                count += 1 + (len(item) if item.ndim == 2 else 0)
        level = below
    return count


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
    """Raises TypeError or ValueError unless it has as many numbers as items or as equal rows."""
    values = np.frombuffer(array.as_buffer(of_type="d"))
    if not len(values):
        raise ValueError("no numbers")
    if not isinstance(array[0], simdjson.Array):
        return values.reshape(len(array))
    (width,) = set(map(len, array))
    return values.reshape(len(array), width)
