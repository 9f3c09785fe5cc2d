import asyncio
import threading

import pytest
from starlette.requests import ClientDisconnect

from netfit_engine.base import interruption
from netfit_engine.base.errors import LimitExceeded
from netfit_engine.operations.cost import Cost
from netfit_service.lanes import Lanes
from netfit_service.settings import ServiceSettings

MEMORY = 2**30
TINY, SMALL, LARGE, HUGE = (Cost(seconds) for seconds in (1e-4, 0.01, 3, 1000))


class Caller:
    def __init__(self):
        self.gone = asyncio.Event()

    async def receive(self):
        await self.gone.wait()
        return {"type": "http.disconnect"}


def run(scenario):
    lanes = Lanes(ServiceSettings(max_request_memory_bytes=MEMORY))
    asyncio.run(asyncio.wait_for(scenario(lanes), 60))


def test_only_tiny_work_runs_on_the_event_loop():
    async def scenario(lanes):
        assert await lanes.run(Caller(), TINY, threading.get_ident) == threading.get_ident()
        assert await lanes.run(Caller(), SMALL, threading.get_ident) != threading.get_ident()

    run(scenario)


def test_small_work_passes_large_work_and_abandoned_work_is_dropped():
    started, never = [], threading.Event()

    def endless():
        started.append(1)
        for _ in range(60_000):
            interruption.check()
            never.wait(0.001)

    async def scenario(lanes):
        caller = Caller()
        costs = [LARGE, HUGE] * 70
        large = [asyncio.create_task(lanes.run(caller, cost, endless)) for cost in costs]
        while len(started) < 4:
            await asyncio.sleep(0.001)
        assert await lanes.run(Caller(), SMALL, lambda: "served") == "served"
        assert await asyncio.to_thread(lambda: "ready") == "ready"
        assert not any(task.done() for task in large)
        caller.gone.set()
        ends = await asyncio.gather(*large, return_exceptions=True)
        assert all(isinstance(end, ClientDisconnect) for end in ends)
        assert len(started) <= 16
        assert await lanes.run(Caller(), Cost(3, MEMORY), lambda: "served") == "served"

    run(scenario)


def test_work_takes_turns_for_memory_and_too_much_is_refused():
    alone = threading.Lock()

    def work():
        assert alone.acquire(blocking=False)
        threading.Event().wait(0.01)
        alone.release()

    async def scenario(lanes):
        await asyncio.gather(*(lanes.run(Caller(), Cost(3, 0.6 * MEMORY), work) for _ in range(5)))
        with pytest.raises(LimitExceeded, match="NETFIT_MAX_REQUEST_MEMORY_BYTES"):
            await lanes.run(Caller(), Cost(3, MEMORY + 1), work)

    run(scenario)
