"""How time and memory grow with the rows, and how soon the smallest job comes back.

Each size trains five LM iterations in a fresh process. Its peak resident memory includes Python,
the libraries, the data and the making of that data.
"""

import statistics
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from benchmarks.harness import print_table
from benchmarks.speed.bench import Bench, Child, ms, ratio
from benchmarks.speed.cases import Shape
from tests.support.jobs import XOR

SHAPES = [Shape(100_000, 1, 25, order=5), Shape(100_000, 8, 30)]


def with_rows(bench: Bench) -> None:
    """Ten times the rows"""

    def rows() -> Iterator[list[object]]:
        for shape in SHAPES:
            fewer, times = shape.rows // (100 if bench.brief else 1), []
            for sized in (replace(shape, rows=fewer), replace(shape, rows=10 * fewer)):
                with closing(Child("subject")) as netfit:
                    seconds, peak = netfit("time_and_memory", shape=sized, iterations=5)
                times.append(seconds)
                yield [sized, ms(seconds), ratio(seconds, times[0]), f"{peak / 1e6:,.0f}"]

    print_table(["Shape", "LM iteration, ms", "Growth", "Peak memory, MB"], rows())


def latency(bench: Bench) -> None:
    """A warm XOR job, from submit to result"""
    seeds = range(5 if bench.brief else 100)
    times = [bench.job(XOR | {"training": {"seed": seed}})[0] for seed in seeds]
    figures = statistics.median(times), statistics.quantiles(times, n=10)[-1], max(times)
    header = ["Seeds", "Median, ms", "90th percentile, ms", "Slowest, ms"]
    print_table(header, [[len(times), *map(ms, figures)]])
