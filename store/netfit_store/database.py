"""The connection to Redis, and the one Lua program through which records are read and written.

The files in `lua/` are joined into that program. Each call runs one of its operations,
atomically, with JSON arguments and a JSON reply.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any, TypeVar

import orjson
import redis
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.exceptions import NoPermissionError
from redis.retry import Retry

from netfit_engine.base.errors import InvalidInput, NetfitError
from netfit_store.errors import LayoutMismatch, MissingPermission, StorageFull, StoreUnavailable
from netfit_store.migrations import LAYOUT_VERSION, Upgrade
from netfit_store.records import Page, Task

logger = logging.getLogger(__name__)

KINDS = ("dataset", "model", "name", "job", "delivery")
"""Of records. Each points only at kinds before it."""
PREFIX = "netfit:"
CHANGES_CHANNEL = PREFIX + "changes"
BLOB_PREFIX = PREFIX + "blob:"
CHUNK_BYTES = 2**20
HISTOGRAM_BOUNDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 1800, 7200)
PRIORITY_SECONDS = (1, 15, 300)
"""The longest jobs of priorities 1, 2 and 3. Longer ones have 4, and cancelled ones 0."""

_CONSTANTS = f"""
local LAYOUT_VERSION, PREFIX, BLOB_PREFIX = {LAYOUT_VERSION}, '{PREFIX}', '{BLOB_PREFIX}'
local CHANGES_CHANNEL = '{CHANGES_CHANNEL}'
local PRIORITY_SECONDS = {{{", ".join(map(str, PRIORITY_SECONDS))}}}
local CHUNK_BYTES, HISTOGRAM_BOUNDS = {CHUNK_BYTES}, {{{", ".join(map(str, HISTOGRAM_BOUNDS))}}}
"""
# Each part uses only those before it.
_PARTS = """
permissions records datasets models clock tasks outbox jobs leases upkeep backup migration dispatch
"""

# A read gives up soon, so that requests are answered during an outage. A write waits out a slow
# disk, because giving up would leave its outcome unknown.
_READ_TIMEOUT = 1.5
_WRITE_TIMEOUT = 30.0

Fields = dict[str, Any]
"""A record as the Lua program gives it."""
Item = TypeVar("Item")
Send = Callable[[list[Task]], None]


class Database:
    """The first operation that meets an earlier layout migrates it.

    `send` gets the tasks that an operation has made. Those that it loses are sent by a reaper.
    """

    def __init__(self, url: str, send: Send) -> None:
        if not url:
            raise NetfitError(
                "No Redis is named. Set NETFIT_REDIS_URL, or run `netfit serve`, which starts one."
            )
        self.quick = _client(url, _READ_TIMEOUT)
        self.patient = _client(url, _WRITE_TIMEOUT)
        self._send = send
        self._migrating = threading.Lock()
        parts = [
            (files("netfit_store") / "lua" / f"{part}.lua").read_text() for part in _PARTS.split()
        ]
        self._program: Script = self.quick.register_script("\n".join([_CONSTANTS, *parts]))

    def read(self, operation: str, /, **arguments: object) -> Any:
        return self._run(self.quick, operation, arguments)

    def write(self, operation: str, /, **arguments: object) -> Any:
        """`blobs` maps record fields to staged blobs. Those that no record takes are dropped."""
        return self._run(self.patient, operation, arguments)

    def page(
        self,
        operation: str,
        parse: Callable[[Fields], Item],
        *,
        cursor: str | None,
        limit: int,
        **filters: object,
    ) -> Page[Item]:
        if cursor is not None and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 16):
            raise InvalidInput("The cursor is not valid. Send the `next` of the page before.")
        reply = self.read(operation, cursor=cursor, limit=limit, **filters)
        return Page(items=[parse(fields) for fields in reply["items"]], next=reply.get("next"))

    def layout(self) -> int:
        with translated_errors():
            return int(self.quick.hget(PREFIX + "meta", "layout") or LAYOUT_VERSION)

    def close(self) -> None:
        self.quick.close()
        self.patient.close()

    def _run(self, client: redis.Redis, operation: str, arguments: dict[str, object]) -> Any:
        try:
            return self._call(client, operation, arguments)
        except LayoutMismatch:
            with self._migrating:
                self._migrate(self.layout())
            return self._call(client, operation, arguments)

    def _migrate(self, layout: int) -> None:
        upgrade = Upgrade("This Redis", layout)
        if layout == LAYOUT_VERSION:
            return
        logger.info("Migrating the store from layout %s to layout %s", layout, LAYOUT_VERSION)
        reached = dict.fromkeys(KINDS, "0")
        arguments = {
            "layout": layout,
            "reached": reached,
            "restart": upgrade.restarts_jobs,
            "dropped_keys": upgrade.dropped_keys,
        }
        changes: list[Fields] = []
        with suppress(LayoutMismatch):  # Another process has finished first.
            while page := self._call(self.patient, "migrate", {**arguments, "changes": changes}):
                kind, changes = page["kind"], []
                for record in page["records"]:
                    reached[kind] = sequence = record["fields"]["sequence"]
                    fields = upgrade.changes(kind, record["fields"])
                    changes.append({"kind": kind, "sequence": sequence, "fields": fields})

    def _call(self, client: redis.Redis, operation: str, arguments: dict[str, object]) -> Any:
        # JSON's null would be a true value in Lua.
        given = {name: value for name, value in arguments.items() if value is not None}
        with translated_errors():
            text = self._program(args=[operation, orjson.dumps(given)], client=client)
        result = orjson.loads(text)
        if result["tasks"]:
            self._send([Task(**task) for task in result["tasks"]])
        return result.get("reply")


@contextmanager
def translated_errors() -> Iterator[None]:
    """Raises the store's own errors in place of Redis's."""
    try:
        yield
    except redis.AuthenticationError as error:
        raise StoreUnavailable("Redis refuses the password. Check NETFIT_REDIS_URL.") from error
    except (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError) as error:
        raise StoreUnavailable("Redis does not answer. Try again in a moment.") from error
    except redis.ResponseError as error:
        message = str(error)
        if isinstance(error, NoPermissionError) or message.startswith("LACKS"):
            raise MissingPermission(
                f"netfit's Redis user lacks a permission: {message.removeprefix('LACKS ')}. "
                "Grant it with ACL SETUSER."
            ) from error
        if "maxmemory" in message or "MISCONF" in message:
            raise StorageFull(
                "Redis has run out of memory or disk. Delete datasets or models, or give it more."
            ) from error
        if message.startswith(("BUSY", "STAGING")):
            raise StoreUnavailable("Redis was held up. Try again in a moment.") from error
        if message.startswith("LAYOUT"):
            raise LayoutMismatch("Another netfit has migrated this Redis. Try again.") from error
        raise


def _client(url: str, timeout: float) -> redis.Redis:
    return redis.Redis.from_url(
        url,
        protocol=2,
        socket_timeout=timeout,
        socket_connect_timeout=_READ_TIMEOUT,
        socket_read_size=CHUNK_BYTES // 4,
        max_connections=10_000,
        retry=Retry(NoBackoff(), 0),  # Only the caller knows whether a write is safe to repeat.
    )
