"""Mends what crashes leave behind. Every API process and every worker runs one."""

import logging

from netfit_store.store import Store
from netfit_worker.routine import Routine
from netfit_worker.wake import Waker

logger = logging.getLogger(__name__)

_TURNS_PER_LEASE = 15


def reaper(store: Store, waker: Waker) -> Routine:
    """Requeues the jobs of dead workers, replaces lost wake-up calls and expires old records."""

    def reap() -> None:
        reaped = store.leases.reap()
        for job_id in reaped.requeued:
            logger.warning("A worker died; its job is queued again", extra={"job_id": job_id})
        for job_id in reaped.failed:
            logger.error("A job failed, as its workers kept dying", extra={"job_id": job_id})
        if reaped.waiting:
            waker.top_up(reaped.waiting, reaped.slots)

    return Routine(reap, store.settings.lease_seconds / _TURNS_PER_LEASE)
