"""Work that a process repeats in the background."""

import logging
import threading
from collections.abc import Callable

from netfit_store.errors import StoreUnavailable

logger = logging.getLogger(__name__)


class Routine:
    """Calls a function now and then at intervals, on its own thread, whatever it raises."""

    def __init__(self, action: Callable[[], None], seconds: float) -> None:
        self._action = action
        self._seconds = seconds
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(timeout=1)

    def _repeat(self) -> None:
        while not self._stopped.is_set():
            try:
                self._action()
            except StoreUnavailable:
                logger.debug("Redis does not answer")
            except Exception:
                logger.exception("A background task failed")
            self._stopped.wait(self._seconds)
