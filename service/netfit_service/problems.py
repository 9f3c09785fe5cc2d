"""Every error as a reply: RFC 9457 problem details, or the inference protocol's own shape."""

import errno
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Scope

from netfit_engine.base.errors import (
    InvalidInput,
    InvalidText,
    NetfitError,
    StateMismatch,
    json_pointer,
)
from netfit_engine.base.fields import where_it_applies
from netfit_engine.base.schema import Schema
from netfit_engine.operations.validation import MAX_REPORTED_ERRORS, InvalidFields, describe_fault
from netfit_store import errors

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[NetfitError], int] = {
    errors.NotFound: 404,
    errors.Conflict: 409,
    StateMismatch: 409,
    errors.QueueFull: 429,
    errors.StoreUnavailable: 503,
    errors.LayoutMismatch: 503,
    errors.StorageFull: 507,
}
_RETRY_SECONDS = {429: "10", 503: "2"}


class FieldError(Schema):
    pointer: str
    """The JSON Pointer of the field in the body, or `/name` for a parameter of that name."""
    detail: str
    span: tuple[int, int] | None = where_it_applies()
    """In an expression: the first character at fault, from 0, and the one after the last."""
    nearest: str | None = where_it_applies()
    """The known name that may be meant."""


class Problem(Schema):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause and the mend."""
    errors: list[FieldError]
    """Each bad field."""


class InferenceError(Schema):
    error: str


class Refusal(NetfitError):
    """An error that knows its own HTTP status."""

    def __init__(
        self,
        status: int,
        detail: str,
        *,
        errors: Sequence[FieldError] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(_encodable(detail))
        self.status = status
        self.errors = list(errors)
        self.headers = dict(headers or {})


def error_response(error: Exception, scope: Scope) -> Response:
    refusal = _as_refusal(error, scope)
    status, headers = refusal.status, refusal.headers
    if status in _RETRY_SECONDS:
        headers["Retry-After"] = _RETRY_SECONDS[status]
    if is_inference_path(scope["path"]):
        body = InferenceError(error=str(refusal)).model_dump_json()
        return Response(body, 400 if status == 422 else status, headers, "application/json")
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=str(refusal), errors=refusal.errors
    )
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def refuse_parameters(errors: Sequence[Mapping[str, Any]]) -> Refusal:
    """For FastAPI's findings, whose locations start with `query`, `path` or `header`."""
    fields = {
        error["loc"][:2]: FieldError(
            pointer=json_pointer(error["loc"][1:2]), detail=describe_fault(error)
        )
        for error in errors[:MAX_REPORTED_ERRORS]
    }
    detail = " ".join(
        f"The {' parameter '.join(map(str, place))}: {field.detail}"
        for place, field in fields.items()
    )
    return Refusal(422, detail, errors=list(fields.values()))


def is_inference_path(path: str) -> bool:
    return path == "/v2" or path.startswith("/v2/")


def _as_refusal(error: Exception, scope: Scope) -> Refusal:
    match error:
        case Refusal():
            return error
        case InvalidFields():
            fields = [FieldError(pointer=at, detail=text) for at, text in error.fields.items()]
            return Refusal(422, str(error), errors=fields)
        case InvalidInput():
            field = FieldError(pointer=_encodable(error.pointer), detail=_encodable(str(error)))
            if isinstance(error, InvalidText):
                field = field.replace(span=error.span, nearest=error.nearest)
            return Refusal(422, str(error), errors=[field])
        case NetfitError():
            known = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
            return Refusal(next(known, 422), str(error))
        case HTTPException():
            detail = f"There is no route {scope['method']} {scope['path']}. See /docs."
            if error.status_code not in (404, 405):
                detail = error.detail
            return Refusal(error.status_code, detail, headers=error.headers)
        case ClientDisconnect():
            return Refusal(400, "The client closed the connection before it had its reply.")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return Refusal(
                507, "The temporary folder has no room for this file. Free some, or set TMPDIR."
            )
        case MemoryError():
            return Refusal(413, "The request needs more memory than is free. Send it in parts.")
    logger.error("A request failed", exc_info=error)
    return Refusal(
        500, "This is a fault in netfit. Its log has the cause, under this reply's X-Request-ID."
    )


def _encodable(text: str) -> str:
    """A message may quote the caller's text, lone surrogates and all."""
    return text.encode(errors="replace").decode()
