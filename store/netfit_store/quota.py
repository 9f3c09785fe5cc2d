"""Refuses new work while there is still room for the results of accepted work.

Redis exits on a full disk, and a Celery worker exits when Redis reaches `maxmemory`.
"""

import shutil
from pathlib import Path

from pydantic import ByteSize

from netfit_store.database import Database, Fields
from netfit_store.errors import StorageFull
from netfit_store.settings import Settings

_MEMORY_SHARE = 0.8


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
        if (folder := self._settings.data_dir) and folder.exists():
            # New data is appended to Redis's file, and a rewrite copies all data once more.
            needed = self._settings.min_free_disk_bytes + usage["stored"] + 2 * size
            if (free := shutil.disk_usage(folder).free) < needed:
                raise StorageFull(
                    f"The data folder's disk has {_readable(free)} free, and new work needs "
                    f"{_readable(needed)}, with NETFIT_MIN_FREE_DISK_BYTES in reserve. "
                    "Free some space, or delete datasets or models."
                )
        return quota

    def limit(self, usage: Fields) -> int:
        memory: int = usage["maxmemory"] or usage["total_system_memory"]
        return self._settings.max_stored_bytes or memory // 2

    @staticmethod
    def exceeded(quota: int) -> StorageFull:
        return StorageFull(
            f"This would take the store past its limit of {_readable(quota)}. "
            "Delete datasets, models or jobs, or raise NETFIT_MAX_STORED_BYTES."
        )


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


def _readable(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")
