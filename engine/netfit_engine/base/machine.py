"""The cores and the memory that this process can really use, which a container limits."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path

_MEMBERSHIPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def allowed_cores() -> frozenset[int]:
    """The numbers of the cores on which it may be scheduled."""
    if hasattr(os, "sched_getaffinity"):
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


def usable_cores() -> int:
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([len(allowed_cores()), *(ceil(quota / period) for quota, period in quotas)])


def memory_limit() -> int | None:
    """In bytes, where that is less than the machine has."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min((limit for [limit] in limits if limit < installed), default=None)


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group above the process that sets a limit.

    Version 2 of control groups names no controller. A container may have its own group mounted as
    the root, and then the folders below that are absent.
    """
    memberships = _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError):
                    folder = _GROUPS / controller / group
                    words = [word for file in files for word in (folder / file).read_text().split()]
                    if all(map(str.isdigit, words)):  # No limit is written as `max` or -1.
                        yield [int(word) for word in words]
