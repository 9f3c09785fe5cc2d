"""Refuses new work while there is still room for the results of accepted work.

Redis exits on a full disk, and takes no result or task at `maxmemory`.
"""

import shutil
from contextlib import suppress
from math import inf
from pathlib import Path

from pydantic import ByteSize
from redis import ResponseError

from netfit_store.database import Database, Fields, translated_errors
from netfit_store.errors import StorageFull
from netfit_store.settings import Settings

_MEMORY_SHARE = 0.8
# A rewrite copies all that is stored, so it waits for deletions that are worth it.
_LEAST_RECLAIMED_BYTES = 8 * 2**20
_LEAST_RECLAIMED_SHARE = 0.25


class Quota:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings

    def require(self, size: int = 0) -> int:
        """Raises StorageFull unless `size` more bytes fit. Returns the quota."""
        usage = self._database.read("usage")
        quota = self.limit(usage)
        if usage["stored"] + size >= quota:
            raise self.exceeded(quota)
        if usage["maxmemory"] and usage["used_memory"] + size > _MEMORY_SHARE * usage["maxmemory"]:
            raise StorageFull(
                f"Redis is near its maxmemory of {_readable(usage['maxmemory'])}. "
                "Delete datasets or models, or raise maxmemory."
            )
        if (free := self._free_disk()) < (needed := self._needed_disk(usage, size)):
            raise StorageFull(
                f"The data folder's disk has {_readable(free)} free, and new work needs "
                f"{_readable(needed)}, with NETFIT_MIN_FREE_DISK_BYTES in reserve. "
                "Free some space, or delete datasets or models."
            )
        return quota

    def reclaim_disk(self) -> None:
        """Has Redis rewrite its file after deletions. By itself, it does so only as that grows."""
        usage, free = self._database.read("usage"), self._free_disk()
        deleted = usage["deleted"]
        is_much = deleted > max(_LEAST_RECLAIMED_BYTES, _LEAST_RECLAIMED_SHARE * usage["stored"])
        is_needed = deleted and free < self._needed_disk(usage, deleted)
        has_room = free > usage["used_memory"]
        if usage["aof_enabled"] and (is_much or is_needed) and has_room:
            # Another rewrite may be running, and a managed Redis may allow none.
            with translated_errors(), suppress(ResponseError):
                self._database.patient.bgrewriteaof()
                self._database.write("forget_deleted", bytes=deleted)

    def limit(self, usage: Fields) -> int:
        memory: int = usage["maxmemory"] or usage["total_system_memory"]
        return self._settings.max_stored_bytes or memory // 2

    @staticmethod
    def exceeded(quota: int) -> StorageFull:
        return StorageFull(
            f"This would take the store past its limit of {_readable(quota)}. "
            "Delete datasets, models or jobs, or raise NETFIT_MAX_STORED_BYTES."
        )

    def _free_disk(self) -> float:
        folder = self._settings.data_dir
        return shutil.disk_usage(folder).free if folder and folder.exists() else inf

    def _needed_disk(self, usage: Fields, size: int) -> int:
        """New data is appended to Redis's file, and a rewrite copies all data once more."""
        return int(self._settings.min_free_disk_bytes + usage["stored"] + 2 * size)


def require_spare_disk(settings: Settings, temporary: Path) -> None:
    """Stops a growing temporary file before it fills the disk that Redis writes to.

    A container hides whether two folders share a disk, so the sign is that both are short of room.
    """
    if (data := settings.data_dir) and data.exists():
        free = max(shutil.disk_usage(folder).free for folder in (data, temporary))
        if free < settings.min_free_disk_bytes:
            raise StorageFull(
                "The disk has no room for this file, with NETFIT_MIN_FREE_DISK_BYTES in reserve. "
                "Free some space, or set TMPDIR to a folder on another disk."
            )


def _readable(size: float) -> str:
    return ByteSize(size).human_readable(separator=" ")
