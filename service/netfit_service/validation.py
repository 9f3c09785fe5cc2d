"""Validates a request, pointing at each bad field as it was sent."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from netfit_engine.errors import json_pointer
from netfit_service.problems import FieldError, Refusal

Document = TypeVar("Document", bound=BaseModel)

MAX_REPORTED_ERRORS = 20
_WORDING = {
    "extra_forbidden": "This field is unknown. Remove it, or check its spelling against /docs",
    "missing": "This field is required",
    "model_type": "Input should be an object",
    "model_attributes_type": "Input should be an object",
    "dict_type": "Input should be an object",
}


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
    messages: dict[str, list[str]] = {}
    for error in errors[:MAX_REPORTED_ERRORS]:
        pointer = json_pointer(_path_as_sent(error, document))
        messages.setdefault(pointer, []).append(_describe(error))
    # Each branch of a union complains. The one that got deepest is the one that was meant.
    fields = [
        FieldError(pointer=pointer, detail=" Or: ".join(dict.fromkeys(texts)))
        for pointer, texts in messages.items()
        if not any(other.startswith(pointer + "/") for other in messages)
    ]
    detail = " ".join(f"{field.pointer or 'The body'}: {field.detail}" for field in fields)
    return Refusal(422, detail, errors=fields)


def _path_as_sent(error: Mapping[str, Any], document: Any) -> list[str | int]:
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
    return path


def _describe(error: Mapping[str, Any]) -> str:
    message: str = _WORDING.get(error["type"], error["msg"]).removeprefix("Value error, ")
    return message.removesuffix(".") + "."
