"""Mends what crashes leave behind. Every API process and every worker runs one."""

import logging
import threading
from collections.abc import Callable

from store.errors import StoreUnavailable
from store.store import Store
from worker.wake import Waker

logger = logging.getLogger(__name__)

_TURNS_PER_LEASE = 15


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


def reaper(store: Store, waker: Waker) -> Routine:
    """Requeues the jobs of dead workers, replaces lost wake-up calls and expires old records."""

    def reap() -> None:
        reaped = store.leases.reap()
        for job_id in reaped.requeued:
            logger.warning("A worker died; its job is queued again", extra={"job_id": job_id})
        for job_id in reaped.failed:
            logger.error("A job failed, as its workers kept dying", extra={"job_id": job_id})
        waker.wake(reaped.missing_wakes)

    return Routine(reap, store.settings.lease_seconds / _TURNS_PER_LEASE)
