"""The worker's side of a running job: its lease, its progress and its checkpoints."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, Self, TypeVar

from netfit_engine.training.monitor import HistoryEntry
from netfit_store.errors import StorageFull, StoreUnavailable
from netfit_store.leases import Lease
from netfit_store.store import Store
from netfit_worker.host import Host

Result = TypeVar("Result")

_CHECK_IN_SECONDS = 0.04
_REPORT_SECONDS = 0.2
_RENEWALS_PER_LEASE = 5
# Checkpoints take at most 5% of a job's time, and add at most 1 MB/s to Redis's file.
_TRAINING_PER_SAVING = 20
_CHECKPOINT_BYTES_PER_SECOND = 1e6
# A pause loses the set-up and an unfinished iteration. After each turn that was mostly lost in this
# way, the next is safe for twice as long, so that a stream of short jobs cannot stall a long one.
_FIRST_SAFE_SECONDS = 0.25


class LeaseMonitor:
    """The engine's Monitor. While it is entered, a thread keeps the lease and takes orders."""

    def __init__(self, store: Store, lease: Lease, host: Host) -> None:
        self.max_threads: int | None = None
        self._leases = store.leases
        self._settings = store.settings
        self._lease = lease
        self._host = host
        self._standing = lease.standing
        self._order = lease.standing.order
        self._claimed_at = time.monotonic()
        self._checkpoint_due = self._claimed_at + self._settings.checkpoint_seconds
        self._safe_seconds = _FIRST_SAFE_SECONDS * (2**lease.wasted_turns - 1)
        self._iterating_since: float | None = None
        self._trained_seconds = 0.0
        self._unsent: list[HistoryEntry] = []
        self._trimming = threading.Lock()
        self._done = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_lease, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    def report(self, entry: HistoryEntry) -> None:
        if self._lease.trial is None:
            self._unsent.append(entry)

    def interruption(self) -> Literal["cancel", "pause"] | None:
        if self._order == "cancel":
            return "cancel"
        return "pause" if self._order or self._host.is_stopping else None

    def wants_checkpoint(self) -> bool:
        """The engine asks after each iteration."""
        now = time.monotonic()
        self._iterating_since = self._iterating_since or now
        self._trained_seconds = now - self._iterating_since
        return now >= self._checkpoint_due

    def was_wasted(self) -> bool:
        return self._trained_seconds < (time.monotonic() - self._claimed_at) / 2

    def save(self, checkpoint: bytes) -> None:
        self._host.persist(partial(self._save, checkpoint))

    def elapsed(self) -> float:
        return self._lease.elapsed + time.monotonic() - self._claimed_at

    def cores(self) -> int:
        standing = self._standing
        share, left_over = divmod(self._host.cores, standing.sharing)
        cores = max(share + (standing.rank < left_over), 1)
        return min(cores, self.max_threads or cores)

    def commit(self, write: Callable[[Sequence[HistoryEntry]], bool]) -> bool:
        """Makes the attempt's last write, with the rest of the history, through any outage."""
        return self._host.persist(partial(self._with_history, write))

    def _save(self, checkpoint: bytes) -> None:
        began = time.monotonic()
        with suppress(StorageFull):  # Training can go on without it.
            self._with_history(partial(self._leases.save, self._lease, checkpoint))
        now = time.monotonic()
        self._checkpoint_due = now + max(
            self._settings.checkpoint_seconds,
            (now - began) * _TRAINING_PER_SAVING,
            len(checkpoint) / _CHECKPOINT_BYTES_PER_SECOND,
        )

    def _with_history(self, write: Callable[[Sequence[HistoryEntry]], Result]) -> Result:
        """Two threads may send the same entries, of which the store keeps one copy."""
        entries = self._unsent.copy()
        result = write(entries)
        with self._trimming:
            if entries and self._unsent and self._unsent[0] is entries[0]:
                del self._unsent[: len(entries)]
        return result

    def _keep_lease(self) -> None:
        renewed_at = reported_at = self._claimed_at
        while not self._done.wait(_CHECK_IN_SECONDS):
            now = time.monotonic()
            renew = now - renewed_at >= self._settings.lease_seconds / _RENEWALS_PER_LEASE
            report = now - reported_at >= _REPORT_SECONDS
            is_safe = self._lease.is_search or now - self._claimed_at < self._safe_seconds
            can_pause = self._order is None and not is_safe
            check_in = partial(self._leases.check_in, self._lease, renew=renew, can_pause=can_pause)
            try:
                self._standing = self._with_history(check_in) if report else check_in()
            except (StoreUnavailable, StorageFull):
                continue
            renewed_at = now if renew else renewed_at
            reported_at = now if report else reported_at
            self._order = self._standing.order or self._order
            if self._order == "lost":
                return
