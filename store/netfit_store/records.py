"""The documents that the store takes and gives."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from netfit_engine.base.schema import Schema
from netfit_engine.data.roles import DataOptions
from netfit_engine.data.selection import LeftOut
from netfit_engine.data.table import ColumnSummary
from netfit_engine.fitting.outcome import LeaderboardRow
from netfit_engine.model.estimates import Parameters
from netfit_engine.model.model import SteadyGains
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.request import FitRequest
from netfit_engine.training.monitor import HistoryEntry, StopReason

Item = TypeVar("Item")
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Page(Schema, Generic[Item]):
    items: list[Item]
    """Newest first."""
    next: str | None
    """The cursor of the next page, or null on the last."""


class DatasetEntry(Schema):
    """A dataset as lists show it."""

    id: str
    name: str | None = None
    options: dict[str, Any] = Field(default={})
    """The reading options that were given."""
    rows: int
    column_count: int
    bytes: int
    """What it takes of the storage quota."""
    created_at: datetime


class Dataset(DatasetEntry):
    columns: list[ColumnSummary]
    details: dict[str, Any]
    """What the uploader said of the file."""


class Submission(Schema):
    """What a job is to do."""

    plan: Plan
    name: str | None = None
    """The result becomes the next version of this name."""
    datasets: list[str] = Field(default=[])
    """Empty where the data came inline."""
    initial_model: str | None = None
    """The id of the model to continue from."""
    webhook: str | None = None
    """The URL that is told of the job's end."""
    request_id: str | None = None
    """Ties the worker's log lines to the request that submitted the job."""


class Idempotency(Schema):
    key: str
    fingerprint: str
    """A digest of the request. The same key with another fingerprint is refused."""


class Task(Schema):
    """A job's or a trial's turn on a slot, for Celery to queue."""

    kind: Literal["fit", "search", "trial"]
    id: str
    priority: int
    """The lowest goes first."""
    is_new: bool
    """Its job has not started."""
    place: int
    """Rises in the order in which tasks should arrive."""


class Progress(HistoryEntry):
    """The last entry of a job's history."""

    fraction: float | None = None
    """The share of the iterations or of the time that is spent, where that is known."""


class JobResult(Schema):
    stop_reason: StopReason | None = None
    metrics: dict[str, Any] | None = None
    notes: list[str] = Field(default=[])
    """What the user should know of the data or the fit."""
    choice: str | None = None
    """What a search chose, and why."""
    left_out: list[LeftOut] = Field(default=[])
    """The bad readings that training found."""
    steady_gain: SteadyGains | None = None
    parameters: Parameters | None = None
    feedback: bool = False
    needs_time: bool = False


class Job(JobResult, Submission):
    id: str
    status: JobStatus
    progress: Progress | None = None
    seconds: float = 0.0
    model: str | None = None
    """The id of the result."""
    version: int | None = None
    """The version of `name` that the result took."""
    error: str | None = None
    leaderboard: list[LeaderboardRow] = Field(default=[])
    trials: int = 0
    """The number of a search's trials that have ended."""
    waiting: str | None = None
    """Why the job is not being worked on."""
    cancel_requested: bool = False
    interruptions: int = 0
    """How often a worker died while it held this job or one of its trials."""
    webhook_status: Literal["pending", "delivered", "abandoned"] | None = None
    created_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None

    @property
    def has_ended(self) -> bool:
        return self.ended_at is not None


class JobUpdate(Schema):
    """A job and a stretch of its history, read at one instant."""

    job: Job
    start: int
    """The position in the history, from 0, of the first of `entries`."""
    entries: list[HistoryEntry]
    is_last: bool
    """The job has ended, and no entry follows these."""


class Origin(Schema):
    """Where a model came from. An imported one has only `netfit_version`."""

    netfit_version: str
    job: str | None = None
    datasets: list[str] = Field(default=[])
    inline_data_sha256: str | None = None
    """A digest of the table, where the data came inline."""
    roles: DataOptions | None = None
    request: FitRequest | None = None
    """With every default filled in."""
    seed: int | None = None
    initial_model: str | None = None


class ModelRecord(JobResult):
    """What is known of a model beside its weights."""

    id: str
    name: str | None = None
    version: int | None = None
    aliases: list[str] = Field(default=[])
    inputs: list[str]
    targets: list[str]
    origin: Origin
    bytes: int
    """What it takes of the storage quota."""
    created_at: datetime


class Alias(Schema):
    name: str
    alias: str
    version: int
    model: str


class Delivery(Schema):
    """A webhook that is due."""

    id: str
    """The same on every attempt."""
    url: str
    attempt: int
    """Counted from 1."""
    job: Job
    """As it was when it ended."""


class Histogram(Schema):
    buckets: list[tuple[float, int]]
    """Each upper bound in seconds, with the number of observations at or below it."""
    count: int
    sum: float


class Figures(Schema):
    """The state of the whole service, whichever process asks."""

    queued_jobs: int
    running_jobs: int
    queued_trials: int
    workers: int
    slots: int
    """The number of jobs and trials that the live workers can run at a time."""
    busy_slots: int
    datasets: int
    models: int
    pending_webhooks: int
    stored_bytes: int
    max_stored_bytes: int
    ended_jobs: dict[JobStatus, int]
    """Since the store was made."""
    worker_deaths: int
    wait_seconds: Histogram
    """From a job's submission to its start."""
    run_seconds: Histogram
    """From a job's start to its end."""
