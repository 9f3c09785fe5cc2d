"""A running job's progress: a bar in a notebook or a terminal, and nothing elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from html import escape
from importlib import import_module

from netfit.documents import Document

Show = Callable[[Document], None]
"""Takes a job, of which it reads `status`, `waiting`, `trials` and `progress`."""


def progress_bar(wanted: bool = True) -> AbstractContextManager[Show]:
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if wanted and hasattr(shell, "kernel"):
        return _notebook_bar()
    if wanted and sys.stderr and sys.stderr.isatty():
        return terminal_bar()
    return nullcontext(lambda job: None)


def describe(job: Document) -> str:
    progress = job["progress"]
    if job["waiting"] or not progress:
        return str(job["waiting"] or job["status"].capitalize())
    count = f"{job['trials']} trials" if job["trials"] else f"Iteration {progress['iteration']}"
    for field, label in (("held_out", "held-out error"), ("training", "error")):
        if progress[field] is not None:
            return f"{count}, {label} {progress[field]:.3g}"
    return count


def _fraction(job: Document) -> float | None:
    return job["progress"]["fraction"] if job["progress"] else None


@contextmanager
def terminal_bar() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    words = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), BarColumn(bar_width=24), TimeElapsedColumn(), words
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(job: Document) -> None:
            fraction = _fraction(job)
            total = None if fraction is None else 1.0
            bar.update(task, description=describe(job), total=total, completed=fraction)

        yield show


@contextmanager
def _notebook_bar() -> Iterator[Show]:
    """Rich's own would need ipywidgets."""
    output = import_module("IPython.display").display({"text/plain": ""}, raw=True, display_id=True)

    def show(job: Document) -> None:
        text, fraction = describe(job), _fraction(job)
        value = "" if fraction is None else f' value="{fraction:.3f}"'
        html = f"<progress{value}></progress> {escape(text)}"
        output.update({"text/plain": text, "text/html": html}, raw=True)

    try:
        yield show
    finally:
        output.update({"text/plain": ""}, raw=True)
