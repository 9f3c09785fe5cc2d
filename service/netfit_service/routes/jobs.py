"""Training jobs."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event

from netfit_engine.base.errors import NetfitError
from netfit_service import examples
from netfit_service.bodies import Body
from netfit_service.context import AppContext, Context
from netfit_service.openapi import failures, request_body
from netfit_service.schemas.jobs import Job, JobFilter, JobHistory, JobList, JobRequest
from netfit_service.submission import submission_cost, submit
from netfit_store import records
from netfit_store.errors import StoreUnavailable

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

MAX_WAIT_SECONDS = 3600
_CANCEL_WAIT_SECONDS = 1.0
_KEEPALIVE_SECONDS = 10
_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)

_PREFER = Header(
    alias="prefer",
    description="`wait=60` answers as soon as the job ends, or after 60 seconds.",
    examples=["wait=60"],
)


async def _wait_seconds(
    request: Request, response: Response, _: Annotated[str, _PREFER] = ""
) -> float:
    """The header may come on several lines, and the parameter would hold only the first."""
    match = _WAIT.search(",".join(request.headers.getlist("prefer")))
    seconds = min(float(match[1]), MAX_WAIT_SECONDS) if match else 0.0
    if seconds:
        response.headers["Preference-Applied"] = f"wait={seconds:g}"
    return seconds


Wait = Annotated[float, Depends(_wait_seconds)]


@router.post(
    "",
    status_code=202,
    response_description="The job, which has not ended. `Location` is its address.",
    responses={
        200: {"model": Job, "description": "The job, which ended within the wait."},
        **failures(413, 429, 507),
    },
    openapi_extra=request_body(JobRequest, examples=examples.JOBS),
)
async def create_job(
    request: Request,
    response: Response,
    context: AppContext,
    seconds: Wait,
    idempotency_key: Annotated[
        str,
        Header(max_length=255, description="The same key and request give the same job."),
    ] = "",
) -> Job:
    """Check a request against its data, and queue it."""
    body = Body(request, context.settings)
    document = await body.document()
    wanted = await body.validated(JobRequest, document)
    key = idempotency_key.strip('"') or None  # the IETF draft quotes it; many clients do not
    job = await body.run(
        await submission_cost(context, wanted),
        lambda: submit(context, wanted, document, key=key, request_id=request.state.request_id),
    )
    if seconds:
        with suppress(StoreUnavailable):  # it is accepted, so the caller must learn its id
            job = await context.watcher.wait(job.id, seconds)
        response.status_code = 200 if job.has_ended else 202
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return _show(context, job)


@router.get("")
async def list_jobs(context: AppContext, query: Annotated[JobFilter, Query()]) -> JobList:
    """Newest first. A search's trials are not listed."""
    page = await asyncio.to_thread(context.store.jobs.list, **dict(query))
    return JobList(items=[Job.of(job) for job in page.items], next=page.next)


@router.get("/{job_id}", responses=failures(404))
async def get_job(job_id: str, context: AppContext, seconds: Wait) -> Job:
    """A job's status, progress and result."""
    if seconds:
        return _show(context, await context.watcher.wait(job_id, seconds))
    return _show(context, await asyncio.to_thread(context.store.jobs.get, job_id))


@router.delete("/{job_id}", status_code=204, responses=failures(404, 409))
async def delete_job(job_id: str, context: AppContext) -> None:
    """Delete a finished job's record and history. Its model stays."""
    await asyncio.to_thread(context.store.jobs.delete, job_id)


@router.post("/{job_id}/cancel", responses=failures(404))
async def cancel_job(job_id: str, context: AppContext) -> Job:
    """Stop a job. Its best weights so far become a model that takes no version of the name."""
    job = await asyncio.to_thread(context.store.jobs.cancel, job_id)
    if not job.has_ended:
        job = await context.watcher.wait(job_id, _CANCEL_WAIT_SECONDS)
    return _show(context, job)


@router.get("/{job_id}/history", responses=failures(404))
async def get_job_history(job_id: str, context: AppContext) -> JobHistory:
    """The error at each iteration. Iteration 0 is before any step."""
    return JobHistory(items=await asyncio.to_thread(context.store.jobs.history, job_id))


@router.get(
    "/{job_id}/events",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}, **failures(404)},
)
async def get_job_events(
    job_id: str,
    context: AppContext,
    last_event_id: Annotated[int, Header(ge=-1, description="Resume after this event.")] = -1,
    job: Annotated[bool, Query(description="Add a `job` event whenever the job changes.")] = False,
) -> Response:
    """The history, live: one event for each entry, then an `end` event with the job."""
    await asyncio.to_thread(context.store.jobs.get, job_id)
    return EventSourceResponse(
        _events(context, job_id, last_event_id + 1, with_changes=job),
        headers={"X-Accel-Buffering": "no"},
    )


async def _events(
    context: Context, job_id: str, start: int, *, with_changes: bool
) -> AsyncIterator[bytes]:
    shown, last_sent = None, monotonic()
    with suppress(NetfitError):  # after an outage, clients reconnect from their last id
        async with aclosing(context.watcher.follow(job_id, start)) as updates:  # type: ignore[type-var]
            async for update in updates:
                job = update.job
                events = [
                    format_sse_event(data_str=entry.model_dump_json(), id=str(position))
                    for position, entry in enumerate(update.entries, update.start)
                ]
                state = (job.status, job.waiting, job.cancel_requested, job.leaderboard)
                if update.is_last or (with_changes and state != shown):
                    shown, kind = state, "end" if update.is_last else "job"
                    data = _show(context, job).model_dump_json()
                    events.append(format_sse_event(data_str=data, event=kind))
                if events or monotonic() - last_sent > _KEEPALIVE_SECONDS:
                    last_sent = monotonic()
                    yield b"".join(events) or KEEPALIVE_COMMENT


def _show(context: Context, job: records.Job) -> Job:
    if job.version is not None:
        context.models.forget_refs()  # the caller may next predict by the job's name
    return Job.of(job)
