"""Fits of differential equations to public data, and the coverage of their standard errors."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.equations.fitting import fit, values
from benchmarks.equations.peers import with_scipy
from benchmarks.equations.problems import PROBLEMS
from tests.support.equations import LAG, lag_record

EMPS_PUBLISHED = {"mass": 95.1089, "viscous": 203.5034, "dry": 20.3935, "offset": -3.1648}


def rough_guesses(folder: Path) -> Iterator[list[object]]:
    """Each parameter is guessed ten times too high or too low, in every combination."""
    for name in ("theophylline", "lynx_hare"):
        problem = PROBLEMS[name]
        frame, count = problem.frame(folder), len(problem.guesses)
        optimum = with_scipy()(problem, frame)[:count]
        optima = [optimum]
        if name == "theophylline":  # the two rates can trade places, with the very same curve
            ka, ke, volume = optimum
            optima.append(np.array([ke, ka, volume * ke / ka]))
        found = []
        for factors in product((0.1, 10.0), repeat=count):
            network = problem.network(optimum * factors / list(problem.guesses.values()))
            fitted = list(values(fit(frame, network, **problem.options())).values())
            found.append([np.allclose(fitted, each, rtol=1e-3) for each in optima])
        same, *mirrored = np.sum(found, axis=0)
        yield [name, len(found), same, sum(mirrored)]


def emps(folder: Path) -> Iterator[list[object]]:
    problem = PROBLEMS["emps"]
    model = fit(problem.frame(folder), problem.network(), **problem.options())
    for name, published in EMPS_PUBLISHED.items():
        value, stderr = model.parameters[name]["value"], model.parameters[name]["stderr"]
        yield [name, f"{value:.4g} ± {stderr:.2g}", published, f"{value / published - 1:+.1%}"]


def coverage(records: int) -> Iterator[list[object]]:
    """300 rows of a lag with a gain of 2 and a time constant of 5, under autoregressive noise."""
    for correlation in (0.0, 0.9):
        rng, covered = np.random.default_rng(0), []
        for _ in range(records):
            record = lag_record(rng, 300, 0.2, correlation)
            found = fit(record, LAG).parameters.values()
            pairs = zip(found, (2, 5), strict=True)
            covered.append([abs(p["value"] - true) < 1.96 * p["stderr"] for p, true in pairs])
        yield [correlation, *(f"{share:.1%}" for share in np.mean(covered, axis=0))]
