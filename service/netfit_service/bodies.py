"""Reads a request's body as it arrives, counting it against a limit."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

from netfit_engine.errors import InvalidInput
from netfit_service.problems import Refusal
from netfit_service.settings import ServiceSettings

Result = TypeVar("Result")

INLINE_BYTES = 256 * 2**10
"""A larger body takes over a millisecond to parse, so that is done off the event loop."""

_INLINE_JOIN_BYTES = 4 * 2**20
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_UNDECLARED_TYPES = (b"", b"application/x-www-form-urlencoded", b"text/plain")


class Body:
    def __init__(self, request: Request, settings: ServiceSettings) -> None:
        self.headers: dict[bytes, bytes] = dict(request.scope["headers"])
        self._receive = request.receive
        self.settings = settings
        self._first: bytes | None = None
        self._more = True

    async def is_document(self) -> bool:
        """Whether it is a JSON request rather than a data file. `curl -d` declares neither."""
        content_type = self.headers.get(b"content-type", b"")
        if content_type == b"application/json" and (await self._peek()).startswith(b"{"):
            return True
        media_type = content_type.partition(b";")[0].strip().lower()
        if media_type != b"application/json" and media_type not in _UNDECLARED_TYPES:
            return False
        start = (await self._peek())[:256].lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
        return start != b"[" if media_type == b"application/json" else start in b"{"

    async def read(self, setting: str = "max_json_bytes") -> bytes:
        limit = self._limit(setting)
        body = await self._peek()
        if self._more or len(body) > limit:
            chunks = [chunk async for chunk in self.chunks(setting)]
            is_long = sum(map(len, chunks)) > _INLINE_JOIN_BYTES
            body = await asyncio.to_thread(b"".join, chunks) if is_long else b"".join(chunks)
        if self.headers.get(b"content-encoding", b"").lower() in (b"gzip", b"deflate"):
            body = await asyncio.to_thread(_decompress, body, limit)
            if len(body) > limit:
                raise _too_large(setting, limit)
        return body

    async def chunks(self, setting: str) -> AsyncIterator[bytes]:
        limit, size = self._limit(setting), 0
        chunk = await self._peek()
        while True:
            if (size := size + len(chunk)) > limit:
                raise _too_large(setting, limit)
            yield chunk
            if not self._more:
                return
            chunk = await self._next()

    def _limit(self, setting: str) -> int:
        limit: int = getattr(self.settings, setting)
        if int(self.headers.get(b"content-length", 0)) > limit:
            raise _too_large(setting, limit)
        return limit

    async def _peek(self) -> bytes:
        while not self._first and self._more:
            self._first = await self._next()
        return self._first or b""

    async def _next(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self._more = message.get("more_body", False)
        chunk: bytes = message.get("body", b"")
        return chunk


async def parse_body(parse: Callable[..., Result], body: bytes, *arguments: Any) -> Result:
    if len(body) <= INLINE_BYTES:
        return parse(body, *arguments)
    return await asyncio.to_thread(parse, body, *arguments)


def _decompress(body: bytes, limit: int) -> bytes:
    try:
        return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, limit + 1)
    except zlib.error:
        raise InvalidInput("The body is not compressed as its Content-Encoding says.") from None


def _too_large(setting: str, limit: int) -> Refusal:
    mend = "Upload large tables to /v1/datasets" if setting == "max_json_bytes" else "Send less"
    return Refusal(
        413,
        f"The body is larger than the limit of {limit:,} bytes. "
        f"{mend}, or raise NETFIT_{setting.upper()}.",
    )
