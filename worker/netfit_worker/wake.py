"""Tells the workers that a job is waiting."""

import logging
from contextlib import suppress

from kombu import Queue
from kombu.exceptions import KombuError
from redis import RedisError

from netfit_store.settings import Settings
from netfit_worker.app import TASK_NAME, WAKE_QUEUE, create_app

logger = logging.getLogger(__name__)

_BROKER_ERRORS = (KombuError, RedisError, OSError)


class Waker:
    def __init__(self, settings: Settings) -> None:
        self._app = create_app(settings)

    def wake(self, count: int = 1) -> None:
        """Blocks for a round trip. A failure is only logged, since the reaper makes up for it."""
        try:
            for _ in range(count):
                self._app.send_task(TASK_NAME, ignore_result=True)
        except _BROKER_ERRORS as error:
            logger.warning("Could not wake a worker: %s", error)

    def top_up(self, waiting: int, slots: int) -> None:
        """Sees that no slot idles while a job waits, and that calls do not pile up.

        More calls than slots are of no use, since a slot that ends a job takes the next.
        """
        slots = max(slots, 1)  # A worker that has just started may not be counted yet.
        with suppress(*_BROKER_ERRORS):
            with self._app.pool.acquire(block=True) as connection:
                queue = Queue(WAKE_QUEUE, channel=connection.default_channel)
                calls = queue.queue_declare().message_count
                if calls > slots:
                    queue.purge()
                    calls = 0
            self.wake(min(waiting, slots) - calls)

    def close(self) -> None:
        self._app.close()
