"""Where and when a request's work runs, by its estimated cost.

Tiny work runs at once, on the event loop. The rest queues with work of its own order of size, so a
small request never waits for a large one. It stops when its client has gone.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import copy_context
from math import ceil, inf
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from netfit_engine.base.interruption import interruptible
from netfit_engine.base.machine import usable_cores
from netfit_engine.operations.cost import Cost
from netfit_service.settings import ServiceSettings

Result = TypeVar("Result")

# Handing work to a thread takes a fifth of this.
_TINY_SECONDS = 0.001
_LANE_SECONDS = (0.2, 10.0, inf)
# Threads that run Python take turns with the event loop, so more would slow it and gain nothing.
_MOST_SEATS = 8


class _Lane:
    """First come, first served. Work takes as many seats as its share of the lane's memory."""

    def __init__(self, seconds: float, seats: int, memory: int) -> None:
        self.seconds = seconds
        self.threads = ThreadPoolExecutor(seats, thread_name_prefix="lane")
        self._seats, self._seat_bytes = asyncio.Semaphore(seats), ceil(memory / seats)
        self._entrance = asyncio.Lock()

    @asynccontextmanager
    async def seated(self, cost: Cost) -> AsyncIterator[None]:
        async with AsyncExitStack() as taken:
            async with self._entrance:
                for _ in range(max(ceil(cost.bytes / self._seat_bytes), 1)):
                    await taken.enter_async_context(self._seats)
            yield


class Lanes:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        seats = min(max(usable_cores(), 2), _MOST_SEATS)
        memory = settings.max_request_memory_bytes
        self._lanes = [_Lane(seconds, seats, memory) for seconds in _LANE_SECONDS]

    async def run(self, request: Request, cost: Cost, work: Callable[[], Result]) -> Result:
        """The request's body must have been read. Work that may wait for Redis is never tiny."""
        if cost.seconds <= _TINY_SECONDS:
            return work()
        async with self.turn(request, cost) as (threads, check):

            def checked_work() -> Result:
                with interruptible(check):
                    return work()

            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(threads, copy_context().run, checked_work)

    @asynccontextmanager
    async def turn(
        self, request: Request, cost: Cost
    ) -> AsyncIterator[tuple[ThreadPoolExecutor, Callable[[], None]]]:
        """Waits for room. Gives the lane's threads, and a check that the client is still there."""
        self._check_memory(cost)
        lane = next(lane for lane in self._lanes if cost.seconds <= lane.seconds)
        departure = asyncio.create_task(_until_disconnected(request))

        def check() -> None:
            if departure.done():
                raise ClientDisconnect

        try:
            async with lane.seated(cost):
                check()
                yield lane.threads, check
        finally:
            departure.cancel()

    def _check_memory(self, cost: Cost) -> None:
        needed = ceil(cost.bytes)
        self._settings.check(
            "max_request_memory_bytes",
            needed,
            found=f"The request would need about {needed / 2**30:,.1f} GiB ({needed:,} bytes)",
            mend="Send it in parts, upload a large table to /v1/datasets, use a smaller model",
        )


async def _until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
