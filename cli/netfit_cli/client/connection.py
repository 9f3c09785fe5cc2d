"""Requests to the service. A refusal ends the command with its reason and a fitting status."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import quote

import httpx

from netfit_cli.client.wording import in_command_line_terms
from netfit_cli.exits import Exit, fail
from netfit_service.loopback import is_loopback

DEFAULT_URL = "http://127.0.0.1:8000"
PAGE_SIZE = 1000

Document = dict[str, Any]
"""A JSON object from the service."""

_EXITS = {
    400: Exit.BAD_INPUT,
    401: Exit.DENIED,
    403: Exit.DENIED,
    404: Exit.NOT_FOUND,
    413: Exit.BAD_INPUT,
    422: Exit.BAD_INPUT,
    429: Exit.UNAVAILABLE,
    502: Exit.UNAVAILABLE,
    503: Exit.UNAVAILABLE,
    504: Exit.UNAVAILABLE,
}


def route(*segments: object) -> str:
    """A path under /v1, in which a user's text stays one segment."""
    escaped = (quote(str(segment), safe=":@", errors="replace") for segment in segments)
    return "/v1/" + "/".join(s if s.strip(".") else "%2E" * len(s) or "%20" for s in escaped)


@cache
def client() -> httpx.Client:
    address = os.environ.get("NETFIT_URL") or DEFAULT_URL
    key = os.environ.get("NETFIT_API_KEY", "").strip()
    try:
        url = httpx.URL(address if "://" in address else f"http://{address}")
    except httpx.InvalidURL as error:
        fail(f"NETFIT_URL is not a URL such as {DEFAULT_URL}: {error}", Exit.BAD_INPUT)
    if not key.isprintable():
        fail("NETFIT_API_KEY must be a single line.", Exit.BAD_INPUT)
    return httpx.Client(
        base_url=url,
        headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
        timeout=httpx.Timeout(None, connect=10),  # a large file takes as long as it takes
        trust_env=not is_loopback(url.host),  # a proxy cannot reach this machine's loopback
    )


def send(method: str, path: str, **options: Any) -> httpx.Response:
    try:
        reply = client().request(method, path, **options)
    except httpx.TransportError as error:
        fail(_unreachable(error), Exit.UNAVAILABLE)
    if not reply.is_success:
        fail(_reason(reply), _EXITS.get(reply.status_code, Exit.FAILED))
    return reply


def call(method: str, path: str, **options: Any) -> Document:
    reply = send(method, path, **options)
    if "json" not in reply.headers.get("Content-Type", ""):
        fail(_not_netfit(reply), Exit.UNAVAILABLE)
    document: Document = reply.json()
    return document


def listed(path: str, limit: int | None, **filters: str) -> Iterator[Document]:
    """The newest `limit` items of a list, or all of them, across its pages."""
    cursor: dict[str, str] = {}
    while limit != 0:
        size = min(limit or PAGE_SIZE, PAGE_SIZE)
        page = call("GET", path, params={"limit": size, **cursor, **filters})
        yield from page["items"]
        if page["next"] is None:
            return
        cursor = {"cursor": page["next"]}
        limit = limit and limit - len(page["items"])


def _address() -> str:
    return str(client().base_url.copy_with(userinfo=b"")).rstrip("/")


def _unreachable(error: httpx.TransportError) -> str:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.UnsupportedProtocol):
        return (
            f"No netfit service answers at {_address()} ({error}).\n"
            "Start one with `netfit serve`, or set NETFIT_URL to one that is running."
        )
    return f"The connection to {_address()} broke ({error}). See the service's log."


def _reason(reply: httpx.Response) -> str:
    if reply.status_code == httpx.codes.UNAUTHORIZED:
        return f"{_address()} needs an API key. Set NETFIT_API_KEY to the right one."
    if not reply.headers.get("Content-Type", "").startswith("application/problem+json"):
        return _not_netfit(reply)
    return in_command_line_terms(reply.json()["detail"])


def _not_netfit(reply: httpx.Response) -> str:
    return (
        f"The reply from {_address()} ({reply.status_code} {reply.reason_phrase}) is not netfit's. "
        "Check NETFIT_URL."
    )
