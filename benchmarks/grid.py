"""How long uneven rows take to go on a model's time steps, beside the time to read them.

    python -m benchmarks.grid [--rows 10000000]

The CSV has timestamps a second apart with jitter, an input that is logged on change, one with 2% of
its readings missing, and a target. 1% of the rows are absent, and 1% are extra. In the second file
the times have no beat at all. Each figure is the least of three runs, in one process.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import machine, print_table
from netfit_engine.base.limits import Limits
from netfit_engine.data.clock import Clock
from netfit_engine.data.selection import select_rows
from netfit_reading import ReadOptions, read_table


def write_log(path: Path, rows: int, *, has_beat: bool) -> None:
    random = np.random.default_rng(0)
    if has_beat:
        seconds = np.cumsum(random.choice([0, 1, 2], rows, p=[0.01, 0.98, 0.01]))
        seconds = np.sort(seconds + random.uniform(-0.05, 0.05, rows))
    else:
        seconds = np.cumsum(random.exponential(1, rows))
    columns = {"time": np.datetime64("2024-01-01") + (1e3 * seconds).astype("timedelta64[ms]")}
    for name, share in (("setpoint", 0.01), ("flow", 0.98), ("level", 1.0)):
        columns[name] = np.where(random.random(rows) < share, random.normal(size=rows), np.nan)
    pl.DataFrame(columns, nan_to_null=True).write_csv(path, float_precision=4)


def least(work: Callable[[], object]) -> list[str]:
    """Seconds on the clock and of the processor."""
    runs = []
    for _ in range(3):
        wall, processor = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - processor))
    return [f"{seconds:.2f}" for seconds in np.min(runs, axis=0)]


def measure(path: Path) -> list[str]:
    limits, clock = Limits(max_rows=10**9), Clock(time_column="time", dates=True)
    reading = least(lambda: read_table(path, ReadOptions(), limits, 2**40))
    tables = [read_table(path, ReadOptions(), limits, 2**40).table]
    inputs = ["setpoint", "flow"]
    return reading + least(
        lambda: select_rows(tables, inputs, ["level"], None, clock, is_training=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows, results = parser.parse_args().rows, []
    with tempfile.TemporaryDirectory() as folder:
        for name, has_beat in (("Jitter, gaps and events", True), ("No beat", False)):
            write_log(path := Path(folder, "log.csv"), rows, has_beat=has_beat)
            results.append([name, *measure(path)])
    print(machine())
    print_table([f"{rows:,} rows", "Read, s", "CPU s", "Grid, s", "CPU s"], results)


if __name__ == "__main__":
    main()
