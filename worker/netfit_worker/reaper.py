"""Mends what crashes leave behind. Every API process and every worker runs one."""

import logging

from netfit_store.store import Store
from netfit_worker.app import Broker
from netfit_worker.routine import Routine

logger = logging.getLogger(__name__)

_TURNS_PER_LEASE = 15
_MOST_SECONDS = 1.0


def reaper(store: Store, broker: Broker) -> Routine:
    """Requeues dead workers' jobs, sends lost tasks again, expires old records and frees disk."""

    def reap() -> None:
        reaped = store.leases.reap(queues_are_empty=broker.is_empty())
        for job_id in reaped.requeued:
            logger.warning("A worker died; its job is queued again", extra={"job_id": job_id})
        for job_id in reaped.failed:
            logger.error("A job failed, as its workers kept dying", extra={"job_id": job_id})
        store.quota.reclaim_disk()

    return Routine(reap, min(store.settings.lease_seconds / _TURNS_PER_LEASE, _MOST_SECONDS))
