"""Parses a large upload while the rest of it arrives."""

import asyncio

from netfit_reading import Arrival, Reading, ReadOptions, read_arriving
from netfit_service.context import Context
from netfit_service.uploads import Upload

_SMALLEST_BYTES = 16 * 2**20


class EarlyReading:
    """One upload at a time is read early, and no other waits for it, however slow its sender."""

    def __init__(self, context: Context, options: ReadOptions, expected_bytes: int) -> None:
        self._context, self._options, self._expected_bytes = context, options, expected_bytes
        self._arrival: Arrival | None = None

    def follow(self, upload: Upload) -> None:
        """To be called as the file grows."""
        context, limits = self._context, self._context.settings
        is_free = context.early_reading is None or context.early_reading.done()
        if self._arrival is None and is_free and self._expected_bytes >= _SMALLEST_BYTES:
            self._arrival = Arrival(upload.path, self._expected_bytes)
            self._task = context.early_reading = asyncio.create_task(
                asyncio.to_thread(
                    read_arriving, self._arrival, self._options, limits, limits.max_upload_bytes
                )
            )
        if self._arrival:
            self._arrival.advance(upload.size)

    async def finish(self, upload: Upload) -> Reading:
        """Reads the whole file afresh unless the early reading has succeeded."""
        if self._arrival:
            self._arrival.advance(upload.size, complete=True)
            if reading := await self._task:
                return reading
        return await self._context.read(upload, self._options)

    def close(self) -> None:
        if self._arrival:
            self._arrival.abandon()
            if self._context.early_reading is self._task:
                self._context.early_reading = None
