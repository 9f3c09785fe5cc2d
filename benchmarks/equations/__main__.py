"""Benchmarks of the `equations` family.

    python -m benchmarks.equations --data FOLDER [PART ...] [--peers PYTHON]

`speed` needs the `peers` extra, here or in the `--peers` interpreter. Each fit has a new process
and one core. A peer is stopped once it has taken 50 times as long as netfit.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.equations import accuracy, nist, speed, tanks
from benchmarks.harness import machine, print_table


def nist_summary(folder: Path) -> Iterator[list[object]]:
    _, _, values, errors = zip(*nist.results(folder), strict=True)
    good = sum(digits >= 4 for digits in values), sum(digits >= 2 for digits in errors)
    yield [len(values), *good, f"{min(values):.1f}", f"{min(errors):.1f}"]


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
        lambda options: tanks.results(options.data, options.seeds),
    ),
    "coverage": (
        ["Noise's correlation", "Gain", "Time constant"],
        lambda options: accuracy.coverage(options.records),
    ),
    "speed": (
        ["CPU seconds", "netfit", *speed.PEERS],
        lambda options: speed.beside_peers(options.data, options.peers),
    ),
    "interfaces": (
        ["Seconds", "HTTP", "Command line"],
        lambda options: speed.through_interfaces(options.data),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.equations", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--records", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print(machine())
    for part in options.parts or PARTS:
        header, rows = PARTS[part]
        print()
        print_table(header, rows(options))


if __name__ == "__main__":
    main()
