"""The trials that one search finishes on many slots, over those on one.

    python -m benchmarks.slots [--slots 32] [--seconds 60]

The service, Redis and Celery are real. Each trial sleeps for 0.5 to 1.5 s in place of training, and
claims a slightly lower error than the last, so that the search goes on. Only whole trials count.
"""

import argparse
import sys
import time

import numpy as np

import netfit_worker.slot
from benchmarks.harness import Launcher, machine, print_table, submit, wait_for
from netfit_engine.search.running import run_trial
from netfit_store.settings import Settings
from netfit_store.store import Store
from netfit_worker.main import run
from tests.support.processes import Process, environment


def sleeping_trial(plan, samples, initial, trial, monitor, checkpoint):
    brief = trial.replace(training=trial.training.replace(max_iterations=1), runs=())
    result = run_trial(plan, samples, initial, brief, monitor)
    time.sleep(np.random.default_rng([trial.number, trial.round]).uniform(0.5, 1.5))
    folds = tuple(fold.replace(held_out_error=0.997**trial.number) for fold in result.folds)
    return result.replace(trial=trial.replace(runs=()), folds=folds)


def finished_trials(slots: int, seconds: float) -> int:
    pairs = np.random.default_rng(0).normal(size=(20, 2, 1)).tolist()
    training = {"max_seconds": 10 * seconds, "validation": 0.2}
    request = {"data": {"pairs": pairs}, "training": training}
    with Launcher() as launcher:
        redis = launcher.redis()
        client, store = launcher.api(redis.url).client, Store(Settings(redis_url=redis.url))
        command = [sys.executable, "-m", __spec__.name, "--work"]
        env = environment(redis_url=redis.url, workers=slots) | {"PYTHONPATH": sys.path[0]}
        launcher.run(Process(command, env, launcher.new_folder()))
        wait_for(lambda: store.figures().slots == slots, 120)
        job = submit(client, request)
        time.sleep(seconds)
        return store.jobs.get(job["id"]).trials


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.slots", description=__doc__)
    parser.add_argument("--slots", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--work", action="store_true", help="be the worker")
    options = parser.parse_args()
    if options.work:
        netfit_worker.slot.run_trial = sleeping_trial
        sys.exit(run(Settings()))
    print(machine(), end="\n\n")
    one, many = (finished_trials(slots, options.seconds) for slots in (1, options.slots))
    header = ["Trials on one slot", f"On {options.slots}", "Ratio"]
    print_table(header, [[one, many, f"{many / one:.1f}"]])


if __name__ == "__main__":
    main()
