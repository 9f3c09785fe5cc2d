"""A job as it is asked for and as it is shown."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from netfit_engine.base.fields import bulk
from netfit_engine.base.schema import Schema
from netfit_engine.data.roles import DataOptions
from netfit_engine.data.selection import LeftOut
from netfit_engine.data.times import Step
from netfit_engine.fitting.outcome import LeaderboardRow
from netfit_engine.model.estimates import Parameters
from netfit_engine.model.model import SteadyGains
from netfit_engine.planning.request import FitRequest
from netfit_engine.training.monitor import HistoryEntry, StopReason
from netfit_service.schemas.common import Name, Paging, Reference
from netfit_store import records

_Vector = list[float | None]
_Matrix = Annotated[Any, bulk(list[_Vector | float | None])]


class JobData(DataOptions):
    """One of `dataset`, `datasets`, `rows`, `pairs`, or `P` with `Y`."""

    dataset: Reference | None = None
    """The id of an uploaded table."""
    datasets: Annotated[list[Reference], Field(min_length=1, max_length=10_000)] | None = None
    """Uploaded tables, each a separate sequence."""
    rows: Annotated[Any, bulk(list[dict[str, float | str | bool | None]])] | None = None
    """Records by column name."""
    pairs: Annotated[Any, bulk(list[list[_Vector | float]])] | None = None
    """`[input vector, output vector]` for each sample. The columns are x1, x2, … and y1, y2, …"""
    P: _Matrix | None = None
    """pyrenn's inputs: one row for each input, one column for each sample."""
    Y: _Matrix | None = None
    """pyrenn's targets: one row for each output, one column for each sample."""

    @property
    def stored(self) -> list[str]:
        return [self.dataset] if self.dataset else self.datasets or []

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.P is None) != (self.Y is None):
            raise ValueError("`P` and `Y` go together. Give both")
        forms = ("dataset", "datasets", "rows", "pairs", "P")
        if sum(getattr(self, form) is not None for form in forms) != 1:
            raise ValueError("Give exactly one of `dataset`, `datasets`, `rows`, `pairs`, or `P`")
        return self


class JobRequest(FitRequest):
    data: JobData
    name: Name | None = None
    """The model becomes the next version of this name."""
    initial_model: Reference | None = None
    """Continue from this model, with its columns, network and scaling."""
    webhook: Annotated[str, Field(max_length=2000)] | None = None
    """A URL that is told of the job's end. Its host must be in NETFIT_WEBHOOK_HOSTS."""


class DataUsed(DataOptions):
    datasets: list[str]
    """Empty where the data came inline."""


class FilledRequest(FitRequest):
    """The request with every default filled in."""

    data: DataUsed
    name: str | None
    initial_model: str | None
    webhook: str | None


class Job(Schema):
    id: str
    name: str | None
    status: records.JobStatus
    waiting: str | None
    """Why no worker is on the job."""
    progress: records.Progress | None
    seconds: float
    """The time that it has had a worker for, which counts against `max_seconds`."""
    model: str | None
    """The id of the result."""
    version: int | None
    """The version of `name` that the result took."""
    stop_reason: StopReason | None
    metrics: dict[str, Any] | None
    """Errors for each target, in its own units. Those in `held_out` are the ones to expect."""
    steady_gain: SteadyGains | None
    """For a dynamic model: by target and input, at the mean input."""
    parameters: Parameters | None
    """Of equations."""
    feedback: bool
    """Whether the data was found, or said, to be taken under feedback."""
    error: str | None
    """Why the job failed."""
    request: FilledRequest
    dynamic: bool
    """Whether rows are taken as time steps."""
    step: Step | None
    """The time between them: seconds for timestamps, else in the time column's unit."""
    needs_time: bool
    """Whether the model's predictions must know the time."""
    left_out: list[LeftOut]
    notes: list[str]
    """What you should know of the data or the fit."""
    leaderboard: list[LeaderboardRow]
    choice: str | None
    """What a search chose, and why."""
    trials: int
    """The number of a search's trials that have ended."""
    cancel_requested: bool
    interruptions: int
    """How often a worker died while it held this job or one of its trials."""
    webhook_status: Literal["pending", "delivered", "abandoned"] | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @classmethod
    def of(cls, job: records.Job) -> Self:
        plan = job.plan
        request = FilledRequest(
            **dict(plan.request),
            data=DataUsed(datasets=job.datasets, **dict(plan.roles)),
            name=job.name,
            initial_model=job.initial_model,
            webhook=job.webhook,
        )
        copied = cls.model_fields.keys() - {"notes", "left_out"}
        return cls(
            **{name: value for name, value in job if name in copied},
            request=request,
            dynamic=plan.dynamic,
            step=plan.clock.step,
            left_out=plan.left_out + job.left_out,
            notes=list(dict.fromkeys(plan.notes + job.notes)),
        )


class JobList(records.Page[Job]):
    pass


class JobFilter(Paging):
    status: records.JobStatus | None = None


class JobHistory(Schema):
    items: list[HistoryEntry]
    """Whole and oldest first."""


class JobEnded(Schema):
    """The body of a webhook."""

    type: str
    """`job.succeeded`, `job.failed` or `job.cancelled`."""
    timestamp: datetime
    data: Job

    @classmethod
    def of(cls, job: records.Job) -> Self:
        ended_at = job.ended_at or job.created_at
        return cls(type=f"job.{job.status}", timestamp=ended_at, data=Job.of(job))
