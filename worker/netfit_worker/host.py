"""What the processes of one worker share: their cores, and the order to stop."""

import ctypes
import socket
import time
from collections.abc import Callable
from multiprocessing.sharedctypes import RawValue
from typing import TypeVar

from netfit_engine.base.machine import allowed_cores, usable_cores
from netfit_store.errors import StorageFull, StoreUnavailable
from netfit_store.settings import Settings

Result = TypeVar("Result")

_RETRY_SECONDS = 0.1
_PATIENCE_WHEN_STOPPING = 2.0


class Abandoned(Exception):
    """The worker had to stop while Redis was down. The job's lease will expire."""


class Host:
    """Made before the pool forks."""

    def __init__(self, settings: Settings) -> None:
        self.cores = settings.cores or usable_cores()
        self.slots = settings.workers or self.cores
        # Workers that run on the same cores share them too.
        self.machine = f"{socket.gethostname()}/{hash(allowed_cores()):x}"
        self._stopping = RawValue(ctypes.c_bool, False)

    @property
    def is_stopping(self) -> bool:
        return bool(self._stopping.value)

    def stop(self) -> None:
        """Safe in a signal handler, and seen by every process of the pool."""
        self._stopping.value = True

    def persist(self, action: Callable[[], Result]) -> Result:
        """Repeats an action on the store until Redis is able to do it."""
        last_hope = time.monotonic() + _PATIENCE_WHEN_STOPPING
        while True:
            try:
                return action()
            except (StoreUnavailable, StorageFull) as error:
                if self.is_stopping and time.monotonic() > last_hope:
                    raise Abandoned from error
                time.sleep(_RETRY_SECONDS)
