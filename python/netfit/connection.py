"""Requests to a service: its address and key, retries, and refusals as errors."""

import os
import random
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from io import BytesIO
from ipaddress import ip_address
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import httpx
import orjson

from netfit.documents import Document
from netfit.errors import ServiceError
from netfit.files import open_file
from netfit_engine.base.errors import InvalidInput

DEFAULT_URL = "http://127.0.0.1:8000"

File = Path | bytes | BinaryIO

_CHUNK_BYTES = 2**20
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 2.0
_PASSING_STATUSES = (429, 502, 503, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol)


def route(*segments: object) -> str:
    """A path under /v1, in which a user's text stays one segment."""
    escaped = (quote(str(segment), safe=":@", errors="replace") for segment in segments)
    return "/v1/" + "/".join(s if s.strip(".") else "%2E" * len(s) or "%20" for s in escaped)


class Connection:
    def __init__(self, url: str | None, key: str | None, retry_seconds: float) -> None:
        self._url_source = "the client's `url`" if url else "NETFIT_URL"
        self._key_source = "NETFIT_API_KEY" if key is None else "the client's `key`"
        address = url or os.environ.get("NETFIT_URL") or DEFAULT_URL
        key = (os.environ.get("NETFIT_API_KEY", "") if key is None else key).strip()
        try:
            base = httpx.URL(address if "://" in address else f"http://{address}")
        except httpx.InvalidURL as error:
            raise InvalidInput(
                f"{self._url_source} is not a URL such as {DEFAULT_URL}: {error}"
            ) from None
        if not key.isprintable():
            raise InvalidInput(f"{self._key_source} must be a single line.")
        self.address = str(base.copy_with(userinfo=b"")).rstrip("/")
        self.retry_seconds = retry_seconds
        self._has_answered = False
        self._http = httpx.Client(
            base_url=base,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
            timeout=httpx.Timeout(None, connect=10),  # a large file takes as long as it takes
            trust_env=not _is_this_machine(base.host),  # where a proxy cannot reach
            # Plain HTTP needs no certificates, and reading them is slow. This context trusts none.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if base.scheme == "http" else True,
        )

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, **options: Any) -> Document:
        return self.document(self.send(method, path, **options))

    def document(self, reply: httpx.Response) -> Document:
        if "json" not in reply.headers.get("Content-Type", ""):
            raise ServiceError(self._not_netfit(reply))
        document: Document = orjson.loads(reply.content)
        return document

    def send(
        self,
        method: str,
        path: str,
        *,
        file: File | None = None,
        history: File | None = None,
        repeatable: bool = True,
        retry_seconds: float = 0.0,
        **options: Any,
    ) -> httpx.Response:
        """`file` is the body or, with `history`, a part of a form. `options` are httpx's.

        A request that is not `repeatable` is tried again only if it was never sent.
        """
        parts = {"file": file, "history": history}
        files = {name: part for name, part in parts.items() if part is not None}

        def attempt() -> httpx.Response:
            with ExitStack() as opened:
                return self._http.request(method, path, **options, **_body(files, opened))

        can_resend = all(_size(part) is not None for part in files.values())
        patience = max(retry_seconds, self.retry_seconds) if can_resend else 0.0
        try:
            reply = self._persist(attempt, repeatable, time.monotonic() + patience)
        except httpx.TransportError as error:
            raise ServiceError(self._unreachable(error)) from None
        if not reply.is_success:
            raise ServiceError(self._reason(reply), reply.status_code)
        return reply

    def _persist(
        self, attempt: Callable[[], httpx.Response], repeatable: bool, deadline: float
    ) -> httpx.Response:
        backoff = _FIRST_PAUSE_SECONDS
        while True:
            pause = backoff * random.uniform(0.5, 1.0)
            try:
                reply = attempt()
            except httpx.TransportError as error:
                # An address that has never answered is more likely wrong than restarting.
                may_retry = self._has_answered if isinstance(error, _NEVER_SENT) else repeatable
                if not may_retry or time.monotonic() + pause > deadline:
                    raise
            else:
                self._has_answered = True
                if (asked := reply.headers.get("Retry-After", "")).isdecimal():
                    pause += int(asked)
                may_retry = repeatable and reply.status_code in _PASSING_STATUSES
                if not may_retry or time.monotonic() + pause > deadline:
                    return reply
            time.sleep(pause)
            backoff = min(2 * backoff, _LONGEST_PAUSE_SECONDS)

    def _unreachable(self, error: httpx.TransportError) -> str:
        if isinstance(error, _NEVER_SENT):
            return (
                f"No netfit service answers at {self.address} ({error}).\n"
                f"Start one with `netfit serve`, or set {self._url_source} to one that is running."
            )
        return f"The connection to {self.address} broke ({error}). See the service's log."

    def _reason(self, reply: httpx.Response) -> str:
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            return f"{self.address} needs an API key. Set {self._key_source} to the right one."
        if not reply.headers.get("Content-Type", "").startswith("application/problem+json"):
            return self._not_netfit(reply)
        return str(reply.json()["detail"])

    def _not_netfit(self, reply: httpx.Response) -> str:
        return (
            f"The reply from {self.address} ({reply.status_code} {reply.reason_phrase}) is not "
            f"netfit's. Check {self._url_source}."
        )


def _is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _size(file: File) -> int | None:
    """None for a pipe, which can be read only once."""
    if isinstance(file, bytes):
        return len(file)
    return file.stat().st_size if isinstance(file, Path) and file.is_file() else None


def _body(files: dict[str, File], opened: ExitStack) -> dict[str, Any]:
    """httpx's arguments for streaming the files."""

    def reader(file: File) -> BinaryIO:
        if isinstance(file, bytes):
            return BytesIO(file)
        return opened.enter_context(open_file(file)) if isinstance(file, Path) else file

    if "history" in files:  # a form needs sizes, so a pipe is read first
        parts = {
            name: (name, reader(file).read() if _size(file) is None else reader(file))
            for name, file in files.items()
        }
        return {"files": parts}
    if "file" not in files:
        return {}
    headers = {"Content-Type": "application/octet-stream"}
    if (size := _size(files["file"])) is not None:
        headers["Content-Length"] = str(size)  # so that a refusal is quick
    chunks = iter(partial(reader(files["file"]).read, _CHUNK_BYTES), b"")
    return {"content": chunks, "headers": headers}
