"""What the routes of one API process share."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import Depends, Request

from netfit_engine.data.encoding import Coding
from netfit_reading import Reading, ReadOptions, read_table
from netfit_service.lanes import Lanes
from netfit_service.metrics import RequestMetrics
from netfit_service.model_cache import ModelCache
from netfit_service.settings import ServiceSettings
from netfit_service.uploads import Upload, run_in_helper
from netfit_store.quota import require_spare_disk
from netfit_store.store import Store
from netfit_store.watcher import JobWatcher
from netfit_worker.app import Broker

_LARGE_FILE_BYTES = 64 * 2**20
_LARGE_FILES_AT_ONCE = 2
_SMALL_FILES_AT_ONCE = 16
"""This leaves threads for whatever only asks Redis, such as a health check."""


class Context:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.broker = Broker(settings)
        self.store = Store(settings, self.broker.send)
        self.watcher = JobWatcher(self.store)
        self.models = ModelCache(self.store, settings)
        self.metrics = RequestMetrics(self.store)
        self.lanes = Lanes(settings)
        self._small_files = asyncio.Semaphore(_SMALL_FILES_AT_ONCE)
        self._large_files = asyncio.Semaphore(_LARGE_FILES_AT_ONCE)

    async def read(
        self, upload: Upload, options: ReadOptions, codings: Sequence[Coding] = ()
    ) -> Reading:
        """Large files take turns, since each needs all the cores and much memory."""
        limits = self.settings
        async with self._large_files if upload.size > _LARGE_FILE_BYTES else self._small_files:
            return await asyncio.to_thread(
                read_table,
                upload.path,
                options,
                limits,
                limits.max_upload_bytes,
                codings=codings,
                check_disk=partial(require_spare_disk, self.settings, upload.path),
                run_apart=partial(run_in_helper, asyncio.get_running_loop()),
                scratch=upload.path.parent,
            )


async def _context(request: Request) -> Context:
    context: Context = request.state.context
    return context


AppContext = Annotated[Context, Depends(_context)]
