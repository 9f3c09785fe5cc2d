"""What an API process does beside answering requests."""

import asyncio
import gc
import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from netfit_engine.base.errors import NetfitError
from netfit_engine.equations.loading import compile_kernels
from netfit_service.context import Context
from netfit_service.scratch import remove_abandoned_folders
from netfit_service.webhooks import WebhookSender
from netfit_worker.reaper import reaper

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_FLUSH_SECONDS = 1.0
# These mostly wait for Redis or the disk. Work that computes has threads of its own, in `lanes`.
_THREADS = 64
# The event loop waits this long for the GIL while a thread runs Python. The default is 5 ms.
_GIL_SWITCH_SECONDS = 0.0005
# A few requests in flight pass the default of 700, though they leave no cycles behind.
_OBJECTS_PER_COLLECTION = 20_000
# Once it has freed a block of this size, glibc keeps smaller ones for reuse (see M_MMAP_THRESHOLD
# in mallopt(3)). Until then, each request's buffers go back to the system and are faulted in anew.
_REUSED_BYTES = 8 * 2**20


@asynccontextmanager
async def running(context: Context) -> AsyncIterator[None]:
    remove_abandoned_folders()
    compile_kernels()
    gc.freeze()  # a full collection of the libraries' objects would stall every request
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    bytes(_REUSED_BYTES)
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    chores = [
        _repeat(context.models.notice_changes, _POLL_SECONDS),
        _repeat(context.metrics.flush, _FLUSH_SECONDS),
    ]
    if context.settings.webhook_hosts:
        chores.append(_repeat(WebhookSender(context).send_due, _POLL_SECONDS))
    tasks = [asyncio.create_task(chore) for chore in chores]
    reaping = reaper(context.store, context.broker)
    reaping.start()
    try:
        async with context.watcher:
            yield
    finally:
        for task in tasks:
            task.cancel()
        reaping.stop()
        with suppress(NetfitError):
            await context.metrics.flush()
        context.broker.close()
        context.store.close()


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await chore()
        except NetfitError as error:
            logger.debug("A background task must wait: %s", error)
        except Exception:
            logger.exception("A background task failed")
        await asyncio.sleep(seconds)
