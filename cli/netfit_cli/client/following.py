"""Following a job to its end, and reporting on it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from netfit_cli.client import display
from netfit_cli.client.connection import Document, call, client, route
from netfit_cli.client.wording import in_command_line_terms
from netfit_cli.exits import fail, printable, say

OUTAGE_SECONDS = 60
LOG_EVERY_SECONDS = 5


def follow(job: Document) -> Document:
    """The job once it has ended. A restart of the service does not interrupt this."""
    with _progress_bar() if sys.stderr.isatty() else _progress_lines() as show:
        while not job["ended_at"]:
            show(job)
            job = _next_state(job["id"])
    return job


def cancel_and_wait(job_id: str) -> Document:
    return follow(call("POST", route("jobs", job_id, "cancel")))


def report(job: Document, *, as_json: bool) -> None:
    if as_json:
        display.print_json(job)
        return
    for note in filter(None, [job["choice"], *job["notes"]]):
        say(in_command_line_terms(note))
    if not job["model"]:
        display.print_line(f"Job {job['id']}: {job['status']}, with no model.")
        return
    version = f"{job['name']}:{job['version']}, id " if job["version"] else ""
    display.print_line(f"Model {version}{job['model']} (stopped by {job['stop_reason']})")
    if job["metrics"]:
        print("\nErrors on the training data:")
        display.print_metrics(job["metrics"])


def require_success(job: Document) -> None:
    if job["status"] == "failed":
        fail(in_command_line_terms(job["error"]))
    if job["status"] == "cancelled":
        fail("The job was cancelled.")


def announce(job: Document) -> None:
    """Say how the request was understood, while there is still time to stop it."""
    request = job["request"]
    rows = "time steps" if job["dynamic"] else "independent samples (--dynamic for time steps)"
    inputs = _some(request["inputs"]) or "its own past"
    say(f"Job {job['id']}: {_some(request['targets'])} from {inputs}. Rows are {rows}.")
    for part in job["left_out"]:
        column = part["column"] and f"column {part['column']}"
        rows = part["rows"] and f"{part['rows']:,} rows"
        what = ", for ".join(filter(None, (rows, column)))
        say(f"Left out {what}: {in_command_line_terms(part['reason'])}")


def _some(names: list[str], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def _next_state(job_id: str) -> Document:
    path, give_up = route("jobs", job_id), time.monotonic() + OUTAGE_SECONDS
    while time.monotonic() < give_up:
        try:
            reply = client().get(path, headers={"Prefer": "wait=1"}, timeout=30)
            if reply.is_success:
                job: Document = reply.json()
                return job
            if not reply.is_server_error:
                break
        except httpx.TransportError:
            pass
        time.sleep(1)
    say(f"Lost sight of the job. To follow it again: netfit watch {job_id}")
    return call("GET", path)


def describe(job: Document) -> str:
    progress = job["progress"]
    if job["waiting"] or not progress:
        return printable(job["waiting"] or job["status"].capitalize())
    count = f"{job['trials']} trials" if job["trials"] else f"Iteration {progress['iteration']}"
    if progress["validation_error"] is not None:
        return f"{count}, held-out error {progress['validation_error']:.3g}"
    return f"{count}, error {progress['error']:.3g}"


@contextmanager
def _progress_bar() -> Iterator[Callable[[Document], None]]:
    words = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), BarColumn(bar_width=24), TimeElapsedColumn(), words
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(job: Document) -> None:
            fraction = (job["progress"] or {}).get("fraction")
            total = None if fraction is None else 1.0
            bar.update(task, description=describe(job), total=total, completed=fraction)

        yield show


@contextmanager
def _progress_lines() -> Iterator[Callable[[Document], None]]:
    """For a log file: a line now and then, when there is news."""
    said, due = "", time.monotonic() + 1

    def show(job: Document) -> None:
        nonlocal said, due
        if time.monotonic() >= due and (text := describe(job)) != said:
            said, due = text, time.monotonic() + LOG_EVERY_SECONDS
            say(text)

    yield show
