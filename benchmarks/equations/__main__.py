"""Benchmarks of the `equations` family.

    python -m benchmarks.equations --data FOLDER [PART ...] [--peers PYTHON]

`speed` needs the `peers` extra, here or in the `--peers` interpreter. Each fit has a new process
and one core, and the least CPU time of `--repeats` counts. A tool is stopped after `--patience` CPU
seconds.
"""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.equations import accuracy, nist, tanks
from benchmarks.equations.peers import TOOLS
from benchmarks.equations.problems import PROBLEMS
from benchmarks.harness import machine, print_table


def nist_summary(folder: Path) -> Iterator[list[object]]:
    _, _, values, errors = zip(*nist.results(folder), strict=True)
    good = sum(digits >= 4 for digits in values), sum(digits >= 2 for digits in errors)
    yield [len(values), *good, f"{min(values):.1f}", f"{min(errors):.1f}"]


def cpu_seconds(options: argparse.Namespace, problem: str, tool: str) -> str:
    python = sys.executable if tool.startswith("netfit") else options.peers
    command = [python, "-m", "benchmarks.equations.peers", options.data, problem, tool]
    limit = partial(resource.setrlimit, resource.RLIMIT_CPU, (options.patience,) * 2)
    runs = []
    for _ in range(options.repeats):
        run = subprocess.run(command, stdout=subprocess.PIPE, preexec_fn=limit)
        if run.returncode in (-signal.SIGXCPU, -signal.SIGKILL):
            return f"over {options.patience}"
        run.check_returncode()
        runs.append(run.stdout)
    return f"{min(json.loads(run)['seconds'] for run in runs):.3g}"


def speed(options: argparse.Namespace) -> Iterator[list[object]]:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    for problem in PROBLEMS:
        yield [problem, *(cpu_seconds(options, problem, tool) for tool in TOOLS)]


PARTS = {
    "nist": (
        ["Fits", "Values to 4 digits", "Errors to 2", "Fewest digits of a value", "Of an error"],
        lambda options: nist_summary(options.data),
    ),
    "guesses": (
        ["Set", "Guesses", "Reach SciPy's optimum", "Reach its mirror image"],
        lambda options: accuracy.rough_guesses(options.data),
    ),
    "emps": (["Parameter", "Fitted", "Published", "Off"], lambda o: accuracy.emps(o.data)),
    "tanks": (
        ["Net terms", "Validation RMSE", "Test RMSE, by seed"],
        lambda options: tanks.results(options.data, options.repeats),
    ),
    "coverage": (
        ["Noise's correlation", "Gain", "Time constant"],
        lambda options: accuracy.coverage(options.records),
    ),
    "speed": (["CPU seconds", *TOOLS], speed),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.equations", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--records", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--patience", type=int, default=180)
    options = parser.parse_args()
    print(machine())
    for part in options.parts or PARTS:
        header, rows = PARTS[part]
        print()
        print_table(header, rows(options))


if __name__ == "__main__":
    main()
