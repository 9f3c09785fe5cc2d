"""Turns a request's bytes into a validated document, pointing at each bad field as it was sent."""

import json
import math
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from netfit_engine.errors import InvalidInput, json_pointer
from netfit_service.problems import FieldError, Refusal

Document = TypeVar("Document", bound=BaseModel)
Path = tuple[str | int, ...]

MAX_REPORTED_ERRORS = 20
_QUOTED_CHARACTERS = 40
_WORDING = {
    "extra_forbidden": "This field is unknown. Remove it, or check its spelling against /docs",
    "missing": "This field is required",
    "model_type": "Input should be an object",
    "model_attributes_type": "Input should be an object",
    "dict_type": "Input should be an object",
}


def parse_json(body: bytes) -> dict[str, Any]:
    body = body.removeprefix(BOM_UTF8)
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        _refuse_non_finite(body)
        raise invalid_json(str(error)) from None
    return require_object(document)


def parse_piece(text: bytes, path: Path = (), first: int = 0) -> Any:
    """Part of a body: the items of the array at `path` from number `first`, or all but those."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        _refuse_non_finite(text, path, first)
        near = error.doc[max(error.pos - _QUOTED_CHARACTERS, 0) : error.pos + 1]
        raise invalid_json(f"{error.msg}, at the end of {near!r}") from None


def invalid_json(reason: str) -> InvalidInput:
    return InvalidInput(f"The body is not valid JSON: {reason}. Send one JSON object.")


def require_object(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise InvalidInput("The body must be a JSON object. See /docs for its fields.")
    return document


def validate(schema: type[Document], document: dict[str, Any]) -> Document:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        raise _refuse_fields(error.errors(include_url=False), document) from None


def refuse_parameters(errors: Sequence[Mapping[str, Any]]) -> Refusal:
    """For FastAPI's findings, whose locations start with `query`, `path` or `header`."""
    fields = {
        error["loc"][:2]: FieldError(
            pointer=json_pointer(error["loc"][1:2]), detail=_describe(error)
        )
        for error in errors[:MAX_REPORTED_ERRORS]
    }
    detail = " ".join(
        f"The {' parameter '.join(map(str, place))}: {field.detail}"
        for place, field in fields.items()
    )
    return Refusal(422, detail, errors=list(fields.values()))


def _refuse_fields(errors: Sequence[Mapping[str, Any]], document: dict[str, Any]) -> Refusal:
    messages: dict[str, dict[str, None]] = {}
    for error in errors[:MAX_REPORTED_ERRORS]:
        messages.setdefault(json_pointer(_path_as_sent(error, document)), {})[_describe(error)] = (
            None
        )
    # Each branch of a union complains. The one that got deepest is the one that was meant.
    fields = [
        FieldError(pointer=pointer, detail=" Or: ".join(texts))
        for pointer, texts in messages.items()
        if not any(other.startswith(pointer + "/") for other in messages)
    ]
    detail = " ".join(f"{field.pointer or 'The body'}: {field.detail}" for field in fields)
    return Refusal(422, detail, errors=fields)


def _path_as_sent(error: Mapping[str, Any], document: Any) -> Path:
    """The error's location, less the names of union branches that Pydantic puts into it."""
    path: list[str | int] = []
    for part in error["loc"]:
        if (isinstance(document, dict) and part in document) or (
            isinstance(document, list) and isinstance(part, int) and part < len(document)
        ):
            path.append(part)
            document = document[part]
    if error["type"] == "missing":
        path.append(error["loc"][-1])
    elif error["type"].startswith("union_tag_") and error["ctx"]["discriminator"] == "'type'":
        path.append("type")
    return tuple(path)


def _describe(error: Mapping[str, Any]) -> str:
    message: str = _WORDING.get(error["type"], error["msg"]).removeprefix("Value error, ")
    return message.removesuffix(".") + "."


def _refuse_non_finite(body: bytes, array: Path = (), first: int = 0) -> None:
    """Python's own parser reads NaN, Infinity and 1e999, so it can say where they are."""
    with suppress(ValueError, RecursionError):
        if (path := _find_non_finite(json.loads(body))) is not None:
            pointer = json_pointer((*array, first + int(path[0]), *path[1:]) if array else path)
            raise InvalidInput(
                f"{pointer or 'The body'} is NaN, infinite or too large for a 64-bit float. "
                "Send a finite number, or null for a missing measurement.",
                pointer,
            )


def _find_non_finite(value: Any) -> Path | None:
    if isinstance(value, float):
        return None if math.isfinite(value) else ()
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if (path := _find_non_finite(item)) is not None:
                return (key, *path)
    return None
