"""How promptly jobs start, stop and move, and how fast long lists are.

    python -m benchmarks.jobs [--entries 100000]

Each figure is the time that an HTTP client sees, with default settings, against one API process
and one worker of one slot. A job has moved when its history grows again on a second worker, which
is idle and warm. The list is filled through the store, with syncing to disk turned off.
"""

import argparse
import signal
import time
from collections.abc import Iterator
from statistics import median

import numpy as np

from benchmarks.harness import (
    Launcher,
    finished,
    machine,
    print_table,
    submit,
    timed,
    upload,
    wait_for,
)
from netfit_store.settings import Settings
from netfit_store.store import Store
from tests.support.jobs import XOR
from tests.support.records import submission

Row = tuple[str, list[float]]


class Bench:
    def __init__(self, launcher: Launcher) -> None:
        self.launcher = launcher
        self.redis = launcher.redis()
        self.worker = launcher.worker(self.redis.url)
        self.client = launcher.api(self.redis.url).client
        self.store = Store(Settings(redis_url=self.redis.url, max_queued_jobs=10**9))
        rows = "".join(f"{x},{np.sin(3 * x)}\n" for x in np.random.default_rng(0).normal(size=5000))
        self.endless = {
            "data": {"dataset": upload(self.client, "x,y\n" + rows)},
            "targets": ["y"],
            "network": {"type": "mlp", "hidden": [20]},
            "training": {"algorithm": "backprop", "max_iterations": 10**6, "restarts": 1},
        }
        self.train_xor()

    def train_xor(self) -> None:
        job = self.client.post("/v1/jobs", json=XOR, headers={"Prefer": "wait=120"}).json()
        assert job["status"] == "succeeded", job

    def cancel(self, job: str) -> None:
        self.client.post(f"/v1/jobs/{job}/cancel")
        assert finished(self.client, job)["model"]

    def iteration(self, job: str) -> int:
        return (self.client.get(f"/v1/jobs/{job}").json()["progress"] or {}).get("iteration", 0)

    def start_endless(self) -> str:
        job: str = submit(self.client, self.endless)["id"]
        wait_for(lambda: self.iteration(job))
        return job

    def starts_and_cancels(self) -> Iterator[Row]:
        yield "XOR, from submit to result", [timed(self.train_xor) for _ in range(50)]
        yield "Cancel a job", [timed(self.cancel, self.start_endless()) for _ in range(10)]
        grid = {"search": {"network.hidden": [[10], [20], [30]]}}
        for name, request in [("a long job", self.endless), ("a search", self.endless | grid)]:
            job, seconds = submit(self.client, request)["id"], []
            for _ in range(10):
                time.sleep(0.3)
                seconds.append(timed(self.train_xor))
            yield f"XOR, while {name} holds every slot", seconds
            time.sleep(0.3)
            yield f"Cancel {name} after that", [timed(self.cancel, job)]

    def moves(self) -> Iterator[Row]:
        job = self.start_endless()
        for number in (signal.SIGTERM, signal.SIGKILL):
            leaving, self.worker = self.worker, self.launcher.worker(self.redis.url)
            wait_for(lambda: self.store.figures().workers == 2, 120)
            began = time.perf_counter()
            leaving.signal_group(number)
            time.sleep(0.3)  # The old worker's last report is then in.
            reached = self.iteration(job)
            wait_for(lambda last=reached: self.iteration(job) > last, 120)
            yield f"A job moves after {number.name}", [time.perf_counter() - began]
            leaving.popen.wait()
        self.cancel(job)

    def lists(self, entries: int) -> Iterator[Row]:
        self.worker.stop()
        self.store.database.patient.config_set("appendfsync", "no")
        request = submission()
        for _ in range(entries):
            self.store.jobs.submit(request)
        for place, query in [("first", {}), ("middle", {"cursor": entries // 2})]:

            def read(query: dict[str, int] = query) -> None:
                assert self.client.get("/v1/jobs", params=query).json()["items"]

            yield f"List {entries:,} jobs, the {place} page", [timed(read) for _ in range(20)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the starting, stopping and listing of jobs.")
    parser.add_argument("--entries", type=int, default=100_000)
    entries = parser.parse_args().entries
    print(machine(), end="\n\n")
    with Launcher() as launcher:
        bench = Bench(launcher)
        print_table(
            ["What", "Runs", "Median, ms", "Slowest, ms"],
            (
                (name, len(seconds), f"{median(seconds) * 1e3:,.0f}", f"{max(seconds) * 1e3:,.0f}")
                for part in (bench.starts_and_cancels(), bench.moves(), bench.lists(entries))
                for name, seconds in part
            ),
        )


if __name__ == "__main__":
    main()
