"""Following a job to its end, and reporting on it."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from netfit import ServiceError
from netfit.display import left_out_line, some
from netfit.documents import Document
from netfit.progress import Show, describe, terminal_bar
from netfit_cli.client import display
from netfit_cli.client.connection import client
from netfit_cli.client.wording import in_command_line_terms
from netfit_cli.exits import fail, say

LOG_EVERY_SECONDS = 5


def follow(job: Document) -> Document:
    """The job once it has ended. A restart of the service does not interrupt this."""
    try:
        with terminal_bar() if sys.stderr.isatty() else _progress_lines() as show:
            return client().wait(job, show)
    except ServiceError:
        say(f"Lost sight of the job. To follow it again: netfit watch {job['id']}")
        raise


def cancel(job_id: str, *, as_json: bool) -> None:
    report(follow(client().cancel(job_id)), as_json=as_json)


def report(job: Document, *, as_json: bool, announced: int = 0) -> None:
    """The first `announced` entries of `left_out` have been said already."""
    if as_json:
        display.print_json(job)
        return
    left_out = map(left_out_line, job["left_out"][announced:])
    for note in filter(None, [*left_out, job["choice"], *job["notes"]]):
        say(in_command_line_terms(note))
    if not job["model"]:
        display.print_line(f"Job {job['id']}: {job['status']}, with no model.")
        return
    version = f"{job['name']}:{job['version']}, id " if job["version"] else ""
    display.print_line(f"Model {version}{job['model']} (stopped by {job['stop_reason']})")
    display.print_results(job)


def conclude(job: Document, *, as_json: bool, announced: int = 0) -> None:
    """Report on a job that has ended, and fail unless it succeeded."""
    report(job, as_json=as_json, announced=announced)
    if job["status"] == "failed":
        fail(in_command_line_terms(job["error"]))
    if job["status"] == "cancelled":
        fail("The job was cancelled.")


def announce(job: Document) -> None:
    """Say how the request was understood, while there is still time to stop it."""
    request = job["request"]
    rows = "time steps" if job["dynamic"] else "independent samples (--dynamic for time steps)"
    inputs = some(request["inputs"]) or "its own past"
    say(f"Job {job['id']}: {some(request['targets'])} from {inputs}. Rows are {rows}.")
    for part in job["left_out"]:
        say(in_command_line_terms(left_out_line(part)))


@contextmanager
def _progress_lines() -> Iterator[Show]:
    """For a log file: a line now and then, when there is news."""
    said, due = "", time.monotonic() + 1

    def show(job: Document) -> None:
        nonlocal said, due
        if time.monotonic() >= due and (text := describe(job)) != said:
            said, due = text, time.monotonic() + LOG_EVERY_SECONDS
            say(text)

    yield show
