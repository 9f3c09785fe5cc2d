"""Reads a request's body, counting it against a limit as it arrives."""

import asyncio
import pickle
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from anyio import BrokenWorkerProcess, to_process
from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request

from netfit_engine.base.errors import InvalidInput
from netfit_engine.operations.cost import TEXT_BYTE, Cost, text_cost
from netfit_engine.operations.validation import validate
from netfit_service.documents import parse_document, replace_with_pickle
from netfit_service.lanes import Lanes, Result
from netfit_service.problems import Refusal
from netfit_service.scratch import scratch_folder
from netfit_service.settings import ServiceSettings

Document = TypeVar("Document", bound=BaseModel)

# JSON parsers hold the GIL for a whole call, so a thread shields other requests only from the
# work around it. A body that takes more than some milliseconds is parsed in another process.
_THREAD_BYTES = 256 * 2**10
_PROCESS_BYTES = 4 * 2**20
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_MOST_COMPRESSION = 1032
_UNPACKED_BYTE = Cost(3e-9, 2)
_UNDECLARED_TYPES = (b"", b"application/x-www-form-urlencoded", b"text/plain")


class Body:
    def __init__(self, request: Request, settings: ServiceSettings) -> None:
        self.headers: dict[bytes, bytes] = dict(request.scope["headers"])
        self.settings = settings
        self._request = request
        self._lanes: Lanes = request.scope["state"]["lanes"]
        self._least_seconds = 0.0
        self._first = b""
        self._more = True

    async def is_document(self) -> bool:
        """Whether it is a JSON request rather than a data file. `curl -d` declares neither."""
        media_type = self.headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        start = (await self._peek())[:256].lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
        if media_type == b"application/json":
            return start != b"["
        return media_type in _UNDECLARED_TYPES and start in (b"{", b"")

    async def document(self, array_field: str | None = None) -> dict[str, Any]:
        return await self.parse(await self.read(), array_field)

    def run(self, cost: Cost, work: Callable[[], Result]) -> Awaitable[Result]:
        """Work on what was read. None is tiny on a large body, whatever that holds."""
        if self._least_seconds > cost.seconds:
            cost = Cost(self._least_seconds, cost.bytes)
        return self._lanes.run(self._request, cost, work)

    def validated(self, schema: type[Document], document: dict[str, Any]) -> Awaitable[Document]:
        return self.run(Cost(), lambda: validate(schema, document))

    async def parse(self, text: bytes, array_field: str | None = None) -> dict[str, Any]:
        if len(text) <= _THREAD_BYTES:
            return parse_document(text, array_field)
        if len(text) <= _PROCESS_BYTES:
            return await self.run(TEXT_BYTE * len(text), lambda: parse_document(text, array_field))
        cost = await asyncio.to_thread(text_cost, text)
        async with self._lanes.turn(self._request, cost), scratch_folder() as folder:
            # Through a file, since reading and writing one lets other threads run.
            path = folder / "body"
            await asyncio.to_thread(path.write_bytes, text)
            try:
                await to_process.run_sync(replace_with_pickle, path, array_field)
            except BrokenWorkerProcess as error:
                raise MemoryError from error  # for want of which the system ends a process
            with path.open("rb") as file:
                document: dict[str, Any] = await asyncio.to_thread(pickle.load, file)
            return document

    async def read(self) -> bytes:
        setting = "max_json_bytes"
        limit = self._limit(setting)
        content = self._first or await self._peek()
        if self._more:
            chunks = [chunk async for chunk in self.chunks(setting)]
            if sum(map(len, chunks)) > _PROCESS_BYTES:
                content = await asyncio.to_thread(b"".join, chunks)
            else:
                content = b"".join(chunks)
        if self.headers.get(b"content-encoding", b"").lower() in (b"gzip", b"deflate"):
            packed, most = content, min(_MOST_COMPRESSION * len(content), limit)
            content = await self.run(_UNPACKED_BYTE * most, lambda: _decompress(packed, limit))
        if len(content) > limit:
            raise _too_large(setting, limit)
        if len(content) > _THREAD_BYTES:
            self._least_seconds = TEXT_BYTE.seconds * len(content)
        return content

    async def chunks(self, setting: str) -> AsyncIterator[bytes]:
        limit, size = self._limit(setting), 0
        chunk = await self._peek()
        while True:
            size += len(chunk)
            if size > limit:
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
        return self._first

    async def _next(self) -> bytes:
        message = await self._request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self._more = message.get("more_body", False)
        chunk: bytes = message.get("body", b"")
        return chunk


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
