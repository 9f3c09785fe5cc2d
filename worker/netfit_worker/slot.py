"""One training slot: claims a task's job or trial, runs the engine on it, and commits."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from netfit_engine.base.errors import NetfitError
from netfit_engine.data.samples import Samples
from netfit_engine.fitting.fit import fit
from netfit_engine.fitting.outcome import Outcome
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.prepare import training_samples
from netfit_engine.search.running import run_trial
from netfit_engine.search.search import advance
from netfit_engine.search.trials import Trial, TrialResult
from netfit_engine.training.checkpoint import saved_runs
from netfit_engine.training.monitor import HistoryEntry, Paused, stop_check
from netfit_store.errors import StorageFull, StoreUnavailable
from netfit_store.leases import IssuedTrial, Lease
from netfit_store.records import Origin
from netfit_store.store import Store
from netfit_worker.host import Abandoned, Host
from netfit_worker.logs import log_context
from netfit_worker.monitor import LeaseMonitor

logger = logging.getLogger(__name__)

_KEEP_SEARCH_SECONDS = 30.0


@dataclass(frozen=True)
class Prepared:
    """A job's data, as the engine takes it."""

    job: str
    plan: Plan
    samples: Samples
    initial: Model | None
    origin: Origin
    results: list[TrialResult] = field(default_factory=list)
    """Of a search: those read so far."""


@dataclass(frozen=True)
class Ending:
    """How an attempt ended, and the write that says so."""

    event: str
    write: Callable[[Sequence[HistoryEntry]], bool]


class Slot:
    """Each process of the pool has its own."""

    def __init__(self, store: Store, host: Host) -> None:
        self._store = store
        self._leases = store.leases
        self._host = host
        self._last_search: Prepared | None = None
        self._forgetting: threading.Timer | None = None

    def work(self, task_id: str, place: int) -> None:
        """A task that is left unclaimed is sent again by a reaper."""
        if self._host.is_stopping:
            return
        if self._forgetting:
            self._forgetting.cancel()
        try:
            if lease := self._leases.claim(task_id, place, self._host.machine):
                trial = lease.id if lease.trial else None
                with log_context(job_id=lease.job, trial_id=trial, request_id=lease.request_id):
                    self._attempt(lease)
        except (StoreUnavailable, StorageFull, Abandoned):
            logger.warning("Redis cannot be used; waiting jobs will be taken once it can")
        if self._last_search:
            self._forgetting = threading.Timer(_KEEP_SEARCH_SECONDS, self._forget_search)
            self._forgetting.daemon = True
            self._forgetting.start()

    def _attempt(self, lease: Lease) -> None:
        # A search claims many times a second.
        is_routine = lease.trial is not None or (lease.is_search and lease.fence > 1)
        logger.log(
            logging.DEBUG if is_routine else logging.INFO,
            "Job resumed" if lease.checkpoint_blob else "Job started",
            extra={"attempt": lease.fence},
        )
        with LeaseMonitor(self._store, lease, self._host) as monitor:
            try:
                ending = self._run(lease, monitor)
                held = monitor.commit(ending.write)
            except Abandoned:
                raise
            except Exception as error:
                ending = self._ending_after(error, lease, monitor)
                held = monitor.commit(ending.write)
        if not held:
            logger.warning("The lease had expired, so this attempt's work is dropped")
            return
        is_routine = lease.trial is not None or ending.event == "Trials issued"
        logger.log(logging.DEBUG if is_routine else logging.INFO, ending.event)

    def _run(self, lease: Lease, monitor: LeaseMonitor) -> Ending:
        job = self._host.persist(partial(self._prepare, lease))
        monitor.max_threads = job.plan.max_threads
        if lease.is_search:
            return self._advance_search(lease, job, monitor)
        checkpoint = self._host.persist(partial(self._leases.checkpoint, lease))
        if lease.trial is None:
            if checkpoint and not saved_runs(checkpoint):
                event = "Job starts again, as its checkpoint cannot be used"
                return Ending(event, lambda _: self._leases.restart(lease))
            return self._finish(
                lease, job, fit(job.plan, job.samples, job.initial, monitor, checkpoint)
            )
        trial = Trial.model_validate_json(lease.trial)
        result = run_trial(job.plan, job.samples, job.initial, trial, monitor, checkpoint)
        text = result.model_dump_json()
        return Ending("Trial ended", lambda _: self._leases.finish_trial(lease, text))

    def _advance_search(self, lease: Lease, job: Prepared, monitor: LeaseMonitor) -> Ending:
        issued = self._host.persist(partial(self._leases.issued_trials, lease, len(job.results)))
        ended = [_result(each) for each in takewhile(lambda each: each.has_ended, issued)]
        job.results.extend(ended)
        step = advance(
            job.plan,
            job.samples,
            job.initial,
            job.results,
            pending=[Trial.model_validate_json(each.trial) for each in issued[len(ended) :]],
            elapsed=monitor.elapsed(),
            slots=lease.slots,
            cancelled=monitor.interruption() == "cancel",
            check=stop_check(monitor),
        )
        if isinstance(step, Outcome):
            self._forget_search()
            return self._finish(lease, job, step)
        if step.history:
            monitor.report(step.history)
        trials = [trial.model_dump_json() for trial in step.trials]
        write = partial(
            self._leases.issue_trials, lease, trials, step.leaderboard, unawaited=step.unawaited
        )
        return Ending("Trials issued", write)

    def _finish(self, lease: Lease, job: Prepared, outcome: Outcome) -> Ending:
        write = partial(self._leases.finish, lease, outcome, job.origin)
        return Ending(f"Job ended: {outcome.stop_reason}", write)

    def _ending_after(self, error: Exception, lease: Lease, monitor: LeaseMonitor) -> Ending:
        if isinstance(error, Paused):
            release = partial(self._leases.release, lease, was_wasted=monitor.was_wasted())
            return Ending("Job paused", release)
        if isinstance(error, NetfitError):
            reason = str(error)
        elif isinstance(error, MemoryError):
            reason = "The worker ran out of memory. Use a smaller network, `lbfgs` or fewer rows."
        else:
            logger.error("Unexpected error", exc_info=error)
            reason = (
                f"netfit met an internal error ({type(error).__name__}). "
                f"The worker's log has the details, under {lease.job}."
            )
        return Ending(f"Job failed: {reason}", partial(self._leases.fail, lease, reason))

    def _prepare(self, lease: Lease) -> Prepared:
        if (last := self._last_search) and last.job == lease.job:
            return last
        materials = self._leases.materials(lease)
        plan = materials.submission.plan
        if plan.is_search:
            self._forget_search()
        samples = training_samples(plan, materials.tables, materials.initial)
        prepared = Prepared(lease.job, plan, samples, materials.initial, materials.origin)
        if plan.is_search:
            self._last_search = prepared
        return prepared

    def _forget_search(self) -> None:
        self._last_search = None


def _result(ended: IssuedTrial) -> TrialResult:
    if ended.result is not None:
        return TrialResult.model_validate_json(ended.result)
    return TrialResult.lost(Trial.model_validate_json(ended.trial), ended.lost or "")
