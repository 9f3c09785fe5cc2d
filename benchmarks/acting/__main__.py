"""How well netfit acts on its models.

    python -m benchmarks.acting [optima] [loops] [speed] [--seeds 3] [--seconds 5] [--data FOLDER]

Each part's module has its method.
"""

import argparse
import warnings
from pathlib import Path

import netfit
from benchmarks.acting import loops, optima, speed
from benchmarks.harness import machine

PARTS = {"optima": optima, "loops": loops, "speed": speed}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.acting", description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5, help="for each fit by auto")
    parser.add_argument("--data", type=Path, help="the public data, for concrete")
    options = parser.parse_args()
    warnings.simplefilter("ignore", netfit.NetfitWarning)
    print(machine())
    for name in options.parts or PARTS:
        print()
        PARTS[name].report(options)


main()
