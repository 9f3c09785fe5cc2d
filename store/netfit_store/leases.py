"""Jobs as workers see them.

A claim takes a lease and raises the job's fence number. Every later write names that number,
and does nothing once the lease has gone: a worker that was thought dead can do no harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from netfit_engine.data.table import Table
from netfit_engine.fitting.outcome import LeaderboardRow, Outcome
from netfit_engine.formats import weight_json
from netfit_engine.model.model import Model
from netfit_engine.training.monitor import HistoryEntry
from netfit_store import tables
from netfit_store.blobs import Blob, stage
from netfit_store.database import Database
from netfit_store.datasets import Datasets
from netfit_store.errors import NotFound
from netfit_store.models import about, netfit_version
from netfit_store.records import JobResult, Origin, Submission
from netfit_store.settings import Settings


@dataclass(frozen=True)
class Standing:
    """What the holder of a lease should do."""

    sharing: int = 1
    """The number of leases held on its machine."""
    rank: int = 0
    """Its place among them, from 0."""
    order: Literal["cancel", "pause", "lost"] | None = None


@dataclass(frozen=True)
class Lease:
    id: str
    """Of the job or the trial."""
    job: str
    """The job that the user submitted: for a trial, its search."""
    fence: int
    wasted_turns: int
    """Its latest turns in a row that ended in a pause before much was trained."""
    is_search: bool
    elapsed: float
    """Seconds for which that job, or any of its trials, held a slot before this claim."""
    slots: int
    """The training slots of all live workers."""
    standing: Standing
    request_id: str | None = None
    trial: str | None = None
    """The trial's JSON, if this is one."""
    checkpoint_blob: str | None = None


@dataclass(frozen=True)
class Materials:
    submission: Submission
    tables: list[Table]
    initial: Model | None
    origin: Origin
    """For the model that the job will make."""


@dataclass(frozen=True)
class IssuedTrial:
    trial: str
    result: str | None = None
    lost: str | None = None
    """Why there is no result. It is empty for a trial that was cancelled before it ran."""

    @property
    def has_ended(self) -> bool:
        return self.result is not None or self.lost is not None


@dataclass(frozen=True)
class Reaped:
    requeued: list[str]
    failed: list[str]


class Leases:
    """A method that returns a bool says whether the lease still held, and so the write was made."""

    def __init__(self, database: Database, datasets: Datasets, settings: Settings) -> None:
        self._database = database
        self._datasets = datasets
        self._settings = settings

    def claim(self, task_id: str, place: int, machine: str) -> Lease | None:
        """None unless the job or trial still waits. Leases on one `machine` share cores."""
        reply = self._database.write(
            "claim", id=task_id, place=place, machine=machine, lease=self._settings.lease_seconds
        )
        if reply is None:
            return None
        return Lease(**{**reply, "standing": Standing(**reply["standing"])})

    def materials(self, lease: Lease) -> Materials:
        fields = self._database.read("get_job", id=lease.job)
        if fields is None:
            raise NotFound("The job's record has gone.")
        submission = Submission.model_validate_json(fields["submission"])
        data = [self._datasets.table(dataset) for dataset in submission.datasets]
        if token := fields.get("table_blob"):
            data.append(tables.unpack(Blob(self._database, token)))
        initial = None
        if token := fields.get("initial_blob"):
            initial = weight_json.load(Blob(self._database, token).read())
        origin = Origin(
            netfit_version=netfit_version(),
            job=lease.job,
            datasets=submission.datasets,
            inline_data_sha256=fields.get("inline_sha256"),
            roles=submission.plan.roles,
            request=submission.plan.request,
            seed=submission.plan.request.training.seed,
            initial_model=submission.initial_model,
        )
        return Materials(submission, data, initial, origin)

    def checkpoint(self, lease: Lease) -> bytes | None:
        token = lease.checkpoint_blob
        return Blob(self._database, token).read() if token else None

    def check_in(
        self, lease: Lease, entries: Sequence[HistoryEntry] = (), *, renew: bool, can_pause: bool
    ) -> Standing:
        """With no entries and no renewal, this costs Redis no write to disk."""
        seconds = self._settings.lease_seconds if renew else None
        reply = self._fenced("check_in", lease, entries, lease=seconds, can_pause=can_pause)
        return Standing(**reply) if reply else Standing(order="lost")

    def save(self, lease: Lease, checkpoint: bytes, entries: Sequence[HistoryEntry] = ()) -> bool:
        blobs = {"checkpoint_blob": stage(self._database, [checkpoint])}
        return bool(self._fenced("save_checkpoint", lease, entries, blobs=blobs))

    def release(
        self, lease: Lease, entries: Sequence[HistoryEntry] = (), *, was_wasted: bool = False
    ) -> bool:
        """Queues the job again, ahead of those of its priority that have not started."""
        wasted_turns = lease.wasted_turns + 1 if was_wasted else 0
        return bool(self._fenced("release", lease, entries, wasted_turns=wasted_turns))

    def restart(self, lease: Lease) -> bool:
        """Queues the job as if it were new: with no checkpoint or history, and all of its time."""
        return bool(self._fenced("restart", lease, ()))

    def finish(
        self, lease: Lease, outcome: Outcome, origin: Origin, entries: Sequence[HistoryEntry] = ()
    ) -> bool:
        """Stores the model, gives it its version and ends the job, all in one step."""
        result = JobResult(
            stop_reason=outcome.stop_reason,
            metrics=outcome.metrics,
            notes=list(outcome.notes),
            choice=outcome.choice,
            left_out=list(outcome.left_out),
            steady_gain=outcome.model.steady_gain,
            parameters=outcome.model.parameters,
            feedback=outcome.model.feedback,
            needs_time=outcome.model.calendar is not None,
        )
        reply = self._fenced(
            "finish",
            lease,
            entries,
            model=lease.job.replace("job-", "model-"),
            about=about(outcome.model, origin, result),
            result=result.model_dump_json(),
            leaderboard=_leaderboard_json(outcome.leaderboard),
            blobs={"weights_blob": stage(self._database, [weight_json.dump(outcome.model)])},
        )
        return bool(reply)

    def fail(self, lease: Lease, error: str, entries: Sequence[HistoryEntry] = ()) -> bool:
        """Ends a job with no model, or a trial with no result."""
        return bool(self._fenced("fail", lease, entries, error=error))

    def issue_trials(
        self,
        lease: Lease,
        trials: Sequence[str],
        leaderboard: Sequence[LeaderboardRow],
        entries: Sequence[HistoryEntry] = (),
        *,
        unawaited: int = 0,
    ) -> bool:
        """Queues a round of trials and gives up the lease. The search is queued again once all its
        trials have ended, but for the last `unawaited`."""
        board = _leaderboard_json(leaderboard)
        reply = self._fenced(
            "issue_trials", lease, entries, trials=trials, leaderboard=board, unawaited=unawaited
        )
        return bool(reply)

    def finish_trial(self, lease: Lease, result: str) -> bool:
        return bool(self._fenced("finish_trial", lease, (), result=result))

    def issued_trials(self, lease: Lease, start: int = 0) -> list[IssuedTrial]:
        """The search's trials from position `start`, in order. Those that it did not wait for show
        no end, so that what it sees does not depend on the workers."""
        trials: list[IssuedTrial] = []
        while more := self._database.read("issued_trials", id=lease.job, start=start + len(trials)):
            trials += [IssuedTrial(**fields) for fields in more]
        return trials

    def announce(self, worker: str, slots: int) -> None:
        """Counts a worker as alive for the length of a lease."""
        lease = self._settings.lease_seconds
        self._database.write("announce_worker", worker=worker, slots=slots, lease=lease)

    def withdraw(self, worker: str, slots: int) -> None:
        self._database.write("withdraw_worker", worker=worker, slots=slots)

    def reap(self, *, queues_are_empty: bool = False) -> Reaped:
        """Takes back expired leases, sends lost tasks again and deletes expired records."""
        reply = self._database.write(
            "reap",
            lease=self._settings.lease_seconds,
            retention=self._settings.job_retention_seconds,
            queues_are_empty=queues_are_empty,
        )
        return Reaped(list(reply["requeued"]), list(reply["failed"]))

    def _fenced(
        self, operation: str, held: Lease, entries: Sequence[HistoryEntry], /, **arguments: object
    ) -> Any:
        history = [(entry.iteration, entry.model_dump_json()) for entry in entries]
        return self._database.write(
            operation, id=held.id, fence=held.fence, entries=history, **arguments
        )


def _leaderboard_json(rows: Sequence[LeaderboardRow]) -> str | None:
    return orjson.dumps([row.model_dump(mode="json") for row in rows]).decode() if rows else None
