"""Whether every accepted job ends exactly once while processes and messages fail.

    python -m benchmarks.faults [--jobs 1000] [--rounds 5] [--seed 0]

Jobs, searches among them, go over HTTP to two API processes and run on two workers, with a 2 s
lease. Each round kills a worker, freezes one past its lease, stops one, kills Redis, and drops
and doubles Celery's messages, in a seeded order. The client repeats a refused submission under its
idempotency key, and cancels a few jobs. The exit status is 1 if any promise was broken.
"""

import argparse
import time

from benchmarks.harness import Launcher, machine, print_table
from tests.support.fault_run import FaultRun


def main() -> int:
    parser = argparse.ArgumentParser(description="Run jobs while processes and messages fail.")
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    began = time.monotonic()
    with Launcher() as launcher:
        report = FaultRun(launcher, options.seed).run(jobs=options.jobs, rounds=options.rounds)

    print(f"{machine()}; seed {options.seed}; {time.monotonic() - began:.0f} s\n")
    counts = {
        **{f"Fault: {name}": count for name, count in sorted(report.faults.items())},
        "Leases that expired": report.worker_deaths,
        **{f"Jobs {status}": count for status, count in report.statuses.most_common()},
    }
    print_table(["Event", "Count"], counts.items())
    print()
    print_table(
        ["Promise", "Breaches"],
        [
            (promise, f"{len(found)} {found[:3] or ''}")
            for promise, found in report.breaches.items()
        ],
    )
    return int(any(report.breaches.values()))


if __name__ == "__main__":
    raise SystemExit(main())
