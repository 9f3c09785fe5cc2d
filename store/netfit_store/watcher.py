"""Lets coroutines wait for a job's progress or end.

Every change to a job is announced on one channel, and each process holds one subscription.
Announcements are lost during a reconnect, so they only shorten the wait between reads.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Self

import redis.asyncio

from netfit_store.database import CHANGES_CHANNEL
from netfit_store.errors import StoreUnavailable
from netfit_store.records import Job, JobUpdate
from netfit_store.store import Store

_REREAD_SECONDS = 1.0
_RECONNECT_SECONDS = 0.2


class JobWatcher:
    """An async context manager, entered once for the life of the event loop."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._watchers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    async def __aenter__(self) -> Self:
        self._listener = asyncio.create_task(self._listen())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._listener.cancel()
        await asyncio.wait([self._listener])

    async def wait(self, job_id: str, seconds: float) -> Job:
        """The job, as soon as it has ended or after `seconds`. Waits through a Redis outage."""
        with suppress(TimeoutError), self._watch(job_id) as changed:
            async with asyncio.timeout(seconds):
                while True:
                    with suppress(StoreUnavailable):
                        job = await asyncio.to_thread(self._store.jobs.get, job_id)
                        if job.has_ended:
                            return job
                    await _next_change(changed)
        return await asyncio.to_thread(self._store.jobs.get, job_id)

    async def follow(self, job_id: str, start: int = 0) -> AsyncIterator[JobUpdate]:
        """Yields the history from position `start` as it grows, until the job has ended.

        An update comes at once, on each change, and at least once a second, maybe with no entries.
        """
        with self._watch(job_id) as changed:
            while True:
                update = await asyncio.to_thread(self._store.jobs.update, job_id, start)
                yield update
                if update.is_last:
                    return
                start += len(update.entries)
                if not update.entries:
                    await _next_change(changed)

    @contextmanager
    def _watch(self, job_id: str) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        self._watchers[job_id].add(changed)
        try:
            yield changed
        finally:
            self._watchers[job_id].discard(changed)
            if not self._watchers[job_id]:
                del self._watchers[job_id]

    async def _listen(self) -> None:
        url = self._store.settings.redis_url
        while True:
            with suppress(redis.RedisError, OSError):
                client = redis.asyncio.Redis.from_url(url, protocol=2, decode_responses=True)
                async with client, client.pubsub() as subscription:
                    await subscription.subscribe(CHANGES_CHANNEL)
                    async for message in subscription.listen():
                        # Any job may have changed before the subscription was confirmed.
                        is_change = message["type"] == "message"
                        for job_id in [message["data"]] if is_change else self._watchers:
                            for changed in self._watchers.get(job_id, ()):
                                changed.set()
            await asyncio.sleep(_RECONNECT_SECONDS)


async def _next_change(changed: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_REREAD_SECONDS):
            await changed.wait()
    changed.clear()
