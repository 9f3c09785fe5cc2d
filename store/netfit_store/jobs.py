"""Jobs as their submitters see them. A worker's side is in `leases`."""

import builtins
import hashlib
import secrets

import orjson

from netfit_engine.data.table import Table
from netfit_engine.training.monitor import HistoryEntry
from netfit_store import tables
from netfit_store.blobs import Piece, stage
from netfit_store.database import Database, Fields
from netfit_store.datasets import no_dataset
from netfit_store.errors import Conflict, KeyReused, NotFound, QueueFull
from netfit_store.quota import Quota
from netfit_store.records import Idempotency, Job, JobStatus, JobUpdate, Page, Submission
from netfit_store.settings import Settings

_ENTRIES_PER_READ = 5_000
_WAITING = {
    "no_worker": "No worker is alive. Start one with `netfit worker`.",
    "no_worker_to_cancel": (
        "No worker is alive to store this cancelled job's best weights, so it cannot end yet. "
        "Start one with `netfit worker`."
    ),
    "busy": "Every training slot is busy. More workers would shorten the wait.",
}
_PLAIN_FIELDS = [
    *("id", "status", "model", "version", "error", "trials", "cancel_requested"),
    *("interruptions", "webhook_status", "created_at", "started_at", "ended_at"),
]


class Jobs:
    def __init__(self, database: Database, quota: Quota, settings: Settings) -> None:
        self._database = database
        self._quota = quota
        self._settings = settings

    def submit(
        self,
        submission: Submission,
        *,
        inline: Table | None = None,
        initial: bytes | None = None,
        idempotency: Idempotency | None = None,
    ) -> Job:
        """Records a job, and sends its task.

        The job keeps its own copy of `inline` and of the `initial` weight JSON until it ends.
        """
        contents: dict[str, list[Piece]] = {}
        digest = None
        if inline is not None:
            contents["table_blob"] = tables.pack(inline).pieces
            digest = hashlib.sha256(b"".join(contents["table_blob"])).hexdigest()
        if initial is not None:
            contents["initial_blob"] = [initial]
        quota = self._quota.require(sum(len(part) for parts in contents.values() for part in parts))
        reply = self._database.write(
            "submit",
            id=f"job-{secrets.token_hex(10)}",
            submission=submission.model_dump_json(),
            name=submission.name,
            datasets=submission.datasets,
            webhook=submission.webhook,
            request_id=submission.request_id,
            is_search=submission.plan.is_search,
            expected_seconds=submission.plan.expected_seconds,
            inline_sha256=digest,
            blobs={field: stage(self._database, parts) for field, parts in contents.items()},
            quota=quota,
            max_queued=self._settings.max_queued_jobs,
            **_key_arguments(idempotency),
        )
        match reply.get("refused"):
            case "quota":
                raise Quota.exceeded(quota)
            case "dataset":
                raise no_dataset(reply["dataset"])
            case "queue":
                raise QueueFull(
                    f"The queue is at its limit of {self._settings.max_queued_jobs:,} jobs. "
                    "Try again later, add workers, or raise NETFIT_MAX_QUEUED_JOBS."
                )
        return _submitted(reply, idempotency)

    def replay(self, idempotency: Idempotency) -> Job | None:
        """The job that this key has already made, if any."""
        fields = self._database.read("replay", **_key_arguments(idempotency))
        return None if fields is None else _submitted(fields, idempotency)

    def get(self, job_id: str) -> Job:
        return parse_job(_found(job_id, self._database.read("get_job", id=job_id)))

    def update(self, job_id: str, start: int = 0) -> JobUpdate:
        """The job, and up to some thousands of its history's entries from position `start`."""
        start = min(max(start, 0), 2**40)
        reply = self._database.read("job_update", id=job_id, start=start, limit=_ENTRIES_PER_READ)
        job = parse_job(_found(job_id, reply)["job"])
        entries = [HistoryEntry.model_validate_json(entry) for entry in reply["entries"]]
        is_last = job.has_ended and len(entries) < _ENTRIES_PER_READ
        return JobUpdate(job=job, start=start, entries=entries, is_last=is_last)

    def history(self, job_id: str) -> builtins.list[HistoryEntry]:
        """Whole and oldest first. It only grows, unless an upgrade starts the job again."""
        entries: list[HistoryEntry] = []
        while True:
            more = self.update(job_id, len(entries)).entries
            entries += more
            if len(more) < _ENTRIES_PER_READ:
                return entries

    def list(
        self, *, status: JobStatus | None = None, cursor: str | None = None, limit: int = 50
    ) -> Page[Job]:
        return self._database.page(
            "list_jobs", parse_job, status=status, cursor=cursor, limit=limit
        )

    def cancel(self, job_id: str) -> Job:
        """A job that may have weights ends once a worker has stored them.

        A job that has ended stays as it is.
        """
        return parse_job(_found(job_id, self._database.write("cancel", id=job_id)))

    def delete(self, job_id: str) -> None:
        """Deletes a finished job's record and history. Its model stays."""
        if not _found(job_id, self._database.write("delete_job", id=job_id))["deleted"]:
            raise Conflict(f"The job {job_id} has not ended. Cancel it first, or wait for its end.")


def parse_job(fields: Fields) -> Job:
    document: Fields = {
        **orjson.loads(fields["submission"]),
        **orjson.loads(fields.get("result", "{}")),
        **{name: fields[name] for name in _PLAIN_FIELDS if name in fields},
        "leaderboard": orjson.loads(fields.get("leaderboard", "[]")),
        "seconds": fields.get("elapsed", 0.0),
        "waiting": _WAITING.get(fields.get("waiting", "")),
    }
    if fields["status"] == "cancelled":
        document["stop_reason"] = "cancelled"
    if entry := fields.get("last_entry"):
        progress = orjson.loads(entry)
        document["progress"] = {**progress, "fraction": _fraction(fields, document, progress)}
    return Job.model_validate(document)


def _fraction(fields: Fields, document: Fields, progress: Fields) -> float | None:
    if fields["status"] == "succeeded":
        return 1.0
    training = document["plan"]["method"]["training"]
    shares: list[float] = []
    if training["max_seconds"]:
        shares.append(fields["elapsed"] / training["max_seconds"])
    if training["max_iterations"] and "is_search" not in fields:
        shares.append(progress["iteration"] / training["max_iterations"])
    return min(max(shares), 1.0) if shares else None


def _key_arguments(idempotency: Idempotency | None) -> dict[str, str]:
    if idempotency is None:
        return {}
    digest = hashlib.sha256(idempotency.key.encode()).hexdigest()
    return {"idempotency_key": digest, "fingerprint": idempotency.fingerprint}


def _submitted(fields: Fields, idempotency: Idempotency | None) -> Job:
    if idempotency and fields["fingerprint"] != idempotency.fingerprint:
        raise KeyReused(
            "This Idempotency-Key was used for a different request. Use a new key for a new job."
        )
    return parse_job(fields)


def _found(job_id: str, reply: Fields | None) -> Fields:
    if reply is None:
        raise NotFound(
            f"There is no job {job_id!r}. A finished job's record expires, but its model stays."
        )
    return reply
