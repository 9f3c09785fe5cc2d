"""`control` with its default weights, against simulated plants.

`auto` learns each plant from a log under PI control with a drifting disturbance. The loop then
takes a step in the setpoints and, later, an unmeasured load. Overshoot and settling to 5% are of
the first, with a clean sensor. The offset and swing of the last 30 steps are shares of what the
load would do with no control, with a clean sensor and with the log's noise.
"""

from collections.abc import Iterator

import netfit
from benchmarks.harness import print_table
from tests.support.loops import closed_loop
from tests.support.plants import PLANTS


def rows(options) -> Iterator[list[object]]:
    for name in ("four tanks", "reactor", "heater"):
        plant, clean, noisy = PLANTS[name], [], []
        for seed in range(options.seeds):
            log = plant.log(seed)
            targets = [column for column in log if column[0] == "y"]
            model = netfit.fit(log, targets, dynamic=True, max_seconds=options.seconds)
            clean.append(closed_loop(model, plant))
            noisy.append(closed_loop(model, plant, noise=1.0))
        yield [
            name,
            f"{max(loop.overshoot for loop in clean):.1%}",
            max(loop.settling_steps for loop in clean),
            f"{max(loop.offset for loop in clean):.2%}",
            f"{max(loop.swing for loop in clean):.2%}",
            f"{max(loop.offset for loop in noisy):.2%}",
        ]


def report(options) -> None:
    print(f"The worst of {options.seeds} logs of each plant")
    header = ["Plant", "Overshoot", "Steps to settle", "Offset", "Swing", "Offset with noise"]
    print_table(header, rows(options))
