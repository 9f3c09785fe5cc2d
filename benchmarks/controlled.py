"""How far `auto`'s steady gains are off, on logs of simulated plants under PI control.

    python -m benchmarks.controlled [--seeds 10] [--seconds 10]

A log's error is that of its worst gain, relative to the plant's own at the mean input.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.harness import machine, print_table, running_service, train, upload
from tests.support.plants import PLANTS, Plant


def worst_gain_error(client, plant: Plant, seed: int, seconds: int) -> float:
    log = plant.log(seed)
    inputs, targets = ([name for name in log if name[0] == letter] for letter in "uy")
    request = {
        "data": {"datasets": [upload(client, pl.DataFrame(log).write_csv())]},
        "targets": targets,
        "network": {"type": "auto", "dynamic": True},
        "training": {"max_seconds": seconds},
    }
    gains = train(client, request, 2 * seconds + 60)["steady_gain"]
    if None in gains.values():
        return np.inf
    found = [[gains[target][name]["value"] for name in inputs] for target in targets]
    true = plant.steady_gain(np.array([log[name].mean() for name in inputs]))
    return np.abs(found / true - 1).max()


def rows(client, seeds: int, seconds: int) -> Iterator[list[object]]:
    for name, plant in PLANTS.items():
        errors = np.array([worst_gain_error(client, plant, seed, seconds) for seed in range(seeds)])
        yield [name, f"{np.median(errors):.0%}", f"{errors.max():.0%}", np.sum(errors <= 0.25)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.controlled", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--seconds", type=int, default=10)
    options = parser.parse_args()
    print(f"{machine()}, {options.seeds} logs of each plant")
    with running_service() as service:
        header = ["Plant", "Median", "Worst", "Logs within 25%"]
        print_table(header, rows(service.client, options.seeds, options.seconds))


if __name__ == "__main__":
    main()
