"""What the benchmarks share: a real service, and Markdown output.

Run a benchmark from the checkout, as `python -m benchmarks.NAME`.
"""

import os
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from tests.support.jobs import XOR, finished, submit, train, upload
from tests.support.processes import Launcher, Service, wait_for

__all__ = [
    "Launcher",
    "Service",
    "finished",
    "machine",
    "print_table",
    "running_service",
    "submit",
    "timed",
    "train",
    "upload",
    "wait_for",
]


@contextmanager
def running_service(*arguments: object, **settings: object) -> Iterator[Service]:
    """`netfit serve` on a temporary folder, once it has trained a first job.

    Words are its arguments and keywords its settings: `running_service("--workers", 2,
    api_key="secret")`. The result has `url`, `client`, `pid` and `descendants()`.
    """
    with Launcher() as launcher:
        service = launcher.serve(*arguments, **settings)
        train(service.client, XOR)
        yield service


def machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header), flush=True)
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def timed(action: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began
