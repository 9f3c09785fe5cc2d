"""Tells the workers that a job is waiting."""

import logging

from kombu.exceptions import KombuError
from redis import RedisError

from netfit_store.settings import Settings
from netfit_worker.app import TASK_NAME, create_app

logger = logging.getLogger(__name__)


class Waker:
    def __init__(self, settings: Settings) -> None:
        self._app = create_app(settings)

    def wake(self, count: int = 1) -> None:
        """Blocks for a round trip. A failure is only logged, since the reaper makes up for it."""
        try:
            for _ in range(count):
                self._app.send_task(TASK_NAME, ignore_result=True)
        except (KombuError, RedisError, OSError) as error:
            logger.warning("Could not wake a worker: %s", error)

    def close(self) -> None:
        self._app.close()
