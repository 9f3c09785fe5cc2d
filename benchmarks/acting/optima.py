"""`optimize` on functions whose optimum is known.

`auto` learns each from uniform rows with noise of 5% of its spread. The regret is how far the true
value at the answer lies from the true optimum, as a share of the function's range.
"""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import differential_evolution

import netfit
from benchmarks.harness import print_table


class Case(NamedTuple):
    """`function` takes (columns, rows), and is minimised."""

    function: Callable
    bounds: list
    rows: int
    kinds: int = 0
    """The last column is then a category, as its number."""
    constraint: Callable | None = None
    """Must not be positive."""


def branin(x):
    valley = x[1] - 5.1 * x[0] ** 2 / (4 * np.pi**2) + 5 * x[0] / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10


def wells(columns: int) -> Callable:
    """Four Gaussian wells of different depths."""
    rng = np.random.default_rng(columns)
    centres = rng.uniform(0.15, 0.85, (4, columns, 1))
    steepness = rng.uniform(8, 40, (4, columns, 1)) / columns
    depths = np.array([1.0, 1.2, 2.4, 3.2])
    return lambda x: -depths @ np.exp(-(steepness * (x - centres) ** 2).sum(axis=1))


def by_kind(x):
    kind = np.round(x[2]).astype(int)
    centres = np.array([[0.2, 0.8, 0.5, 0.3], [0.3, 0.2, 0.9, 0.7]])[:, kind]
    return 4 * ((x[:2] - centres) ** 2).sum(axis=0) + np.array([0.4, 0.0, 0.15, 0.8])[kind]


CASES = {
    "Branin": Case(branin, [(-5, 10), (0, 15)], 400),
    "Ripples": Case(lambda x: (x**2 - np.cos(5 * x)).sum(axis=0), [(-2, 2)] * 2, 1000),
    "Four wells, 3 inputs": Case(wells(3), [(0, 1)] * 3, 1000),
    "Four wells, 6 inputs": Case(wells(6), [(0, 1)] * 6, 2000),
    "Styblinski-Tang, 4 inputs": Case(
        lambda x: (x**4 - 16 * x**2 + 5 * x).sum(axis=0), [(-5, 5)] * 4, 2000
    ),
    "A corner, 3 inputs": Case(lambda x: x[0] * x[1] + 2 * x[2], [(1, 2)] * 3, 400),
    "A corner, 8 inputs": Case(lambda x: np.sqrt(x).sum(axis=0), [(1, 4)] * 8, 1000),
    "Four categories": Case(by_kind, [(0, 1), (0, 1), (-0.49, 3.49)], 600, kinds=4),
    "Under a limit": Case(
        lambda x: -x[0] - 2 * x[1],
        [(0, 1)] * 2,
        400,
        constraint=lambda x: x[0] ** 2 + x[1] ** 2 - 0.7,
    ),
}


def extreme(case: Case, sign: float, constraint: Callable | None) -> float:
    def value(x):
        return sign * case.function(x) + (1e3 * np.maximum(constraint(x), 0) if constraint else 0)

    options = {"vectorized": True, "updating": "deferred", "polish": False}
    return (
        sign
        * differential_evolution(value, case.bounds, popsize=60, tol=1e-6, rng=0, **options).fun
    )


def regret_and_seconds(case: Case, seed: int, seconds: float) -> tuple[float, float]:
    rng = np.random.default_rng(seed)
    x = rng.uniform(*np.transpose(case.bounds), (case.rows, len(case.bounds))).T
    table = {f"x{n}": column for n, column in enumerate(x)}
    if case.kinds:
        table[f"x{len(x) - 1}"] = [f"kind {abs(round(kind))}" for kind in x[-1]]
    truths = {"y": case.function} | ({"g": case.constraint} if case.constraint else {})
    for name, function in truths.items():
        table[name] = function(x) + rng.normal(0, 0.05 * function(x).std(), case.rows)
    model = netfit.fit(table, list(truths), max_seconds=seconds, seed=seed)
    began = time.process_time()
    best = model.optimize(minimize="y", limits={"g": [None, 0]} if case.constraint else None)
    took = time.process_time() - began
    at = np.array([[float(str(value).removeprefix("kind "))] for value in best["inputs"].values()])
    spread = extreme(case, -1, None) - extreme(case, 1, None)
    return abs(case.function(at)[0] - extreme(case, 1, case.constraint)) / spread, took


def rows(options) -> Iterator[list[object]]:
    for name, case in CASES.items():
        found = [regret_and_seconds(case, seed, options.seconds) for seed in range(options.seeds)]
        regrets, seconds = np.transpose(found)
        yield [name, f"{np.median(regrets):.2%}", f"{max(regrets):.2%}", f"{max(seconds):.2f}"]


def report(options) -> None:
    print_table(["Function", "Median regret", "Worst", "CPU seconds, at most"], rows(options))
    if options.data:
        mixes = pl.read_csv(options.data / "concrete" / "all.csv", infer_schema_length=None)
        print(f"\nConcrete at 28 days. The best measured: {mixes.filter(age=28)['strength'].max()}")
        for seed in range(options.seeds):
            model = netfit.fit(mixes, "strength", max_seconds=options.seconds, seed=seed)
            for within in (True, False):
                best = model.optimize(maximize="strength", fixed={"age": 28}, within_data=within)
                mix = {name: round(value) for name, value in best["inputs"].items()}
                print(f"within_data {within}: {best['outputs']['strength']:.1f} MPa for {mix}")
