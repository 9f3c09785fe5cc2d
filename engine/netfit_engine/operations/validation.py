"""Checks a request against its schema, pointing at each bad field as it was sent."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from netfit_engine.base.errors import InvalidInput, json_pointer

Request = TypeVar("Request", bound=BaseModel)

MAX_REPORTED_ERRORS = 20
_MOST_LISTED_ERRORS = 10_000
"""Pydantic lists all or none, at a kilobyte each."""
_UNKNOWN_FIELD = ("extra_forbidden", "unexpected_keyword_argument")
_NO_OBJECT = ("model_type", "model_attributes_type", "dataclass_type", "dict_type")
_WORDING = {
    "missing": "This field is required",
    **dict.fromkeys(_UNKNOWN_FIELD, "This field is unknown. Remove it, or check its spelling"),
    **dict.fromkeys(_NO_OBJECT, "Input should be an object"),
}


class InvalidFields(InvalidInput):
    """`fields` says what is wrong at each JSON Pointer."""

    def __init__(self, detail: str, fields: Mapping[str, str] | None = None) -> None:
        self.fields = dict(fields or {})
        super().__init__(detail, next(iter(self.fields), ""))


def validate(schema: type[Request], document: dict[str, Any]) -> Request:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        if (count := error.error_count()) > _MOST_LISTED_ERRORS:
            raise InvalidInput(
                f"The request has {count:,} unknown or wrong fields. Check its form."
            ) from None
        raise _invalid_fields(error.errors(include_url=False), document) from None


def _invalid_fields(errors: Sequence[Mapping[str, Any]], document: dict[str, Any]) -> InvalidFields:
    messages: dict[str, list[str]] = {}
    for error in errors[:MAX_REPORTED_ERRORS]:
        pointer = json_pointer(_path_as_sent(error, document))
        messages.setdefault(pointer, []).append(describe_fault(error))
    # Each branch of a union complains. The one that got deepest is the one that was meant.
    fields = {
        pointer: " Or: ".join(dict.fromkeys(texts))
        for pointer, texts in messages.items()
        if not any(other.startswith(pointer + "/") for other in messages)
    }
    detail = " ".join(f"{pointer or 'The request'}: {text}" for pointer, text in fields.items())
    return InvalidFields(detail, fields)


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


def describe_fault(error: Mapping[str, Any]) -> str:
    message: str = _WORDING.get(error["type"], error["msg"]).removeprefix("Value error, ")
    return message.removesuffix(".") + "."
