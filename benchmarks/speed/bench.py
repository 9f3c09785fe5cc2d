"""What the sections share: the options, a service, and the peers' processes."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
import polars as pl

from benchmarks.harness import running_service, upload
from benchmarks.speed.cases import Columns

CHECKOUT = Path(__file__).parents[2]


class Child:
    """A process that calls one module's functions, so that no two libraries share thread pools."""

    def __init__(self, module: str, python: str = sys.executable) -> None:
        self._process = subprocess.Popen(
            [python, "-W", "ignore", "-m", "benchmarks.speed.child", f"benchmarks.speed.{module}"],
            cwd=CHECKOUT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __call__(self, function: str, **arguments: object) -> Any:
        assert self._process.stdin and self._process.stdout
        print(
            json.dumps([function, arguments], default=asdict), file=self._process.stdin, flush=True
        )
        if not (answer := self._process.stdout.readline()):
            sys.exit(f"{function} failed, as shown above. Is the extra `peers` installed?")
        return json.loads(answer)

    def close(self) -> None:
        self._process.communicate()


@dataclass
class Bench:
    stack: ExitStack
    seed: int
    brief: bool
    seconds: float
    """Roughly how long one measurement repeats its work."""
    data: Path | None
    sysid_python: str | None
    _peers: dict[tuple[str, str], Child] = field(default_factory=dict)

    def peer(self, name: str, python: str = sys.executable) -> Child:
        if (name, python) not in self._peers:
            self._peers[name, python] = child = Child(f"peers.{name}", python)
            self.stack.callback(child.close)
        return self._peers[name, python]

    @cached_property
    def client(self) -> httpx.Client:
        client: httpx.Client = self.stack.enter_context(running_service()).client
        return client

    def job_request(self, columns: Columns, request: dict[str, Any]) -> dict[str, Any]:
        """The request with its data uploaded."""
        dataset = upload(self.client, pl.DataFrame(columns).write_csv().encode())
        return {"data": {"dataset": dataset}, **request}

    def job(self, request: dict[str, Any]) -> tuple[float, dict[str, Any]]:
        """The seconds from submitting a job to having its result, and the job."""
        client, start = self.client, time.perf_counter()
        reply = client.post("/v1/jobs", json=request, headers={"Prefer": "wait=60"}, timeout=90)
        seconds = time.perf_counter() - start
        assert reply.json().get("status") == "succeeded", reply.text
        return seconds, reply.json()


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:,.1f}×"
