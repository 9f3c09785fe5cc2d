"""The front of the application: request ids, access, errors, metrics and the request log.

It is one plain ASGI layer, and it calls the prediction handlers itself, because FastAPI's routing
and dependency solving take several times as long as a one-row prediction.
"""

import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from itertools import count
from time import perf_counter

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from netfit_service.access import Access
from netfit_service.context import Context
from netfit_service.problems import error_response
from netfit_worker.logs import log_context

logger = logging.getLogger(__name__)

Handler = Callable[..., Awaitable[Response]]

_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_BROWSER_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cache-control", b"no-cache"),
]
_ROUTINE = re.compile(r"/metrics|(/v2)?/health/.*|/static|.*/(predict|control|infer)")


class Gateway:
    def __init__(self, app: ASGIApp, context: Context, shortcuts: Mapping[str, Handler]) -> None:
        """A shortcut answers a POST with no query. It gets path parameters, request and context."""
        self._app = app
        self._context = context
        self._access = Access(context.settings)
        self._shortcuts = [(compile_path(path)[0], path, call) for path, call in shortcuts.items()]
        self._id_prefix = secrets.token_hex(6)
        self._numbers = count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start = perf_counter()
        headers = dict(scope["headers"])
        request_id = self._request_id(headers.get(b"x-request-id"))
        added = [(b"x-request-id", request_id.encode())]
        route, status = None, 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        try:
            role = self._access.admit(scope, headers)
            scope["state"] = {
                "context": self._context,
                "lanes": self._context.lanes,
                "role": role,
                "request_id": request_id,
            }
            if shortcut := self._shortcut(scope):
                route, call, path = shortcut
                response = await call(*path, Request(scope, receive), self._context)
                await response(scope, receive, send_with_headers)
            else:
                added += _BROWSER_HEADERS
                with log_context(request_id=request_id):
                    await self._app(scope, receive, send_with_headers)
        except Exception as error:
            with log_context(request_id=request_id):
                response = error_response(error, scope)
            if not status:
                await response(scope, receive, send_with_headers)
        route = route or getattr(scope.get("route"), "path", "other")
        seconds = perf_counter() - start
        self._context.metrics.observe(scope["method"], route, status, seconds)
        level = _log_level(route, status)
        if logger.isEnabledFor(level):
            fields = {"request_id": request_id, "method": scope["method"], "path": scope["path"]}
            logger.log(
                level, "Request", extra=fields | {"status": status, "seconds": round(seconds, 6)}
            )
        return None

    def _request_id(self, given: bytes | None) -> str:
        if given and _REQUEST_ID.fullmatch(given):
            return given.decode()
        return f"{self._id_prefix}-{next(self._numbers)}"

    def _shortcut(self, scope: Scope) -> tuple[str, Handler, tuple[str, ...]] | None:
        if scope["method"] == "POST" and not scope["query_string"]:
            for pattern, route, call in self._shortcuts:
                if match := pattern.match(scope["path"]):
                    return route, call, match.groups()
        return None


@cache
def _log_level(route: str, status: int) -> int:
    return logging.DEBUG if status < 400 and _ROUTINE.fullmatch(route) else logging.INFO
