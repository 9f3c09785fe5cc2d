"""Two jobs from submit to result: a default NARX, and a search on one worker and on two.

    python -m benchmarks.whole_jobs --data FOLDER

The NARX trains on Silverbox, and runs free on its multisine test after 50 rows of history, before
and after the service restarts. The search is `auto` on the example tanks, on workers of one core
each; only trials that trained count.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Launcher, machine, print_table, train, upload, wait_for
from netfit_store.settings import Settings
from netfit_store.store import Store
from tests.support.jobs import XOR

NARX = {"type": "narx", "hidden": [10], "input_delays": [0, 1, 2, 3], "output_delays": [1, 2, 3]}
SEARCH_SECONDS = 15


def default_narx(folder: Path) -> list[object]:
    test = np.genfromtxt(folder / "test_multisine.csv", delimiter=",", names=True)
    u, y = test["u"][:, None], test["y"][:, None]
    history = {"inputs": u[:50].tolist(), "outputs": y[:50].tolist()}
    body = {"inputs": u[50:].tolist(), "history": history}
    with Launcher() as launcher:
        data_dir = launcher.new_folder()
        service = launcher.serve("--data-dir", data_dir)
        train(service.client, XOR)
        dataset = upload(service.client, (folder / "train.csv").read_bytes())
        start = time.perf_counter()
        job = train(
            service.client, {"data": {"dataset": dataset}, "targets": ["y"], "network": NARX}
        )
        seconds, route = time.perf_counter() - start, f"/v1/models/{job['model']}/predict"
        before = service.client.post(route, json=body).json()["outputs"]
        service.stop()
        after = (
            launcher.serve("--data-dir", data_dir).client.post(route, json=body).json()["outputs"]
        )
    millivolts = 1000 * np.sqrt(np.mean((np.array(before) - y[50:]) ** 2))
    return [f"{seconds:.1f}", f"{millivolts:.3f}", "yes" if before == after else "no"]


def trials_by_workers() -> list[int]:
    counts = []
    with Launcher() as launcher:
        redis = launcher.redis()
        client, store = launcher.api(redis.url).client, Store(Settings(redis_url=redis.url))
        request = {
            "data": {"dataset": upload(client, Path("examples/tank_train.csv").read_bytes())},
            "targets": ["level"],
            "network": {"type": "auto", "dynamic": True},
            "training": {"max_seconds": SEARCH_SECONDS},
        }
        for workers in (1, 2):
            launcher.worker(redis.url, cores=1)
            wait_for(lambda count=workers: store.figures().workers == count, 120)
            counts.append(sum(row["trials"] for row in train(client, request)["leaderboard"]))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.whole_jobs", description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("NETFIT_BENCHMARK_DATA"))
    folder = parser.parse_args().data
    print(machine(), end="\n\n")
    if folder:
        header = ["Silverbox job, s", "Test RMSE, mV", "The same after a restart"]
        print_table(header, [default_narx(folder / "silverbox")])
        print()
    one, two = trials_by_workers()
    print_table(["Trials of one worker", "Of two", "Ratio"], [[one, two, f"{two / one:.2f}"]])


if __name__ == "__main__":
    main()
