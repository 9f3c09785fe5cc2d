"""Minimises under constraints, over numbers and categories.

Many rows are tried, the best evolve for a while, and the best of those that lie apart are each
improved by SLSQP. Then the best row tries each other category. Slopes are differences, so any
function that scores rows will do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.interruption import check

Score = Callable[[Floats], tuple[Floats, Floats]]
"""For (rows, columns): what is minimised, and (rows, constraints) that must not be negative. Both
vary by about 1."""

ITERATIONS = 40
SWEEPS = 3
POPULATION = 128
_TOLERANCE = 1e-6
_DIFFERENCE = 1e-7
_APART = 0.15
"""Two starts differ by this share of some input's range."""
_PENALTY = 3.0
_FAILED = 1e6


class Effort(NamedTuple):
    samples: int
    generations: int
    starts: int


@dataclass(frozen=True)
class Space:
    low: Floats
    high: Floats
    """A column whose ends are equal is fixed."""
    choices: dict[int, Ints]
    """For each column of categories, the places that are allowed."""

    @property
    def free(self) -> Ints:
        """The numbers that are chosen."""
        return np.setdiff1d(np.flatnonzero(self.low < self.high), list(self.choices))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """A Latin hypercube."""
        strata = rng.permuted(np.tile(np.arange(count)[:, None], len(self.low)), axis=0)
        shares = (strata + rng.random(strata.shape)) / count
        rows: Floats = self.low + shares * (self.high - self.low)
        for column, places in self.choices.items():
            rows[:, column] = places[(shares[:, column] * len(places)).astype(int)]
        return rows

    def nearest(self, rows: Floats) -> Floats:
        rows = np.clip(rows, self.low, self.high)
        for column, places in self.choices.items():
            rows[:, column] = places[np.abs(rows[:, column, None] - places).argmin(axis=1)]
        return rows


class Found(NamedTuple):
    """These sort from the best."""

    violation: float
    value: float
    row: list[float]


def minima(score: Score, space: Space, likely: Floats, effort: Effort) -> list[Found]:
    """What each start led to, the best first. `likely` rows are tried beside random ones."""
    rng = np.random.default_rng(0)
    rows = np.vstack([space.nearest(likely), space.sample(effort.samples, rng)])
    if effort.generations:
        rows = _evolved(score, space, rows, effort.generations, rng)
    found = [_descend(score, space, row) for row in _starts(score, space, rows, effort.starts)]
    for _ in range(SWEEPS if any(len(places) > 1 for places in space.choices.values()) else 0):
        best = min(found)
        rows = _other_categories(space, np.array(best.row))
        found += [_descend(score, space, row) for row in _starts(score, space, rows, effort.starts)]
        if min(found) == best:
            break
    return sorted(found)


def _violations(slacks: Floats) -> Floats:
    worst = -slacks.min(axis=1, initial=0.0)
    return np.where(worst > _TOLERANCE, worst, 0.0)


def _finite(score: Score, rows: Floats) -> tuple[Floats, Floats]:
    check()
    values, slacks = score(rows)
    has_failed = ~(np.isfinite(values) & np.isfinite(slacks).all(axis=1))
    return np.where(has_failed, np.inf, values), np.where(has_failed[:, None], -_FAILED, slacks)


def _merits(score: Score, rows: Floats) -> Floats:
    values, slacks = _finite(score, rows)
    return values + _PENALTY * _violations(slacks)


def _evolved(
    score: Score, space: Space, rows: Floats, generations: int, rng: np.random.Generator
) -> Floats:
    """Each row steps along the difference of two others, if that is better. So it follows the shape
    of what is allowed, and passes over ripples that would stop a descent."""
    merits = _merits(score, rows)
    best = np.argsort(merits, kind="stable")[:POPULATION]
    rows, merits = rows[best], merits[best]
    for _ in range(generations):
        sizes = 10.0 ** rng.uniform(-1.2, 0.0, (len(rows), 1))
        tried = space.nearest(rows + sizes * (rng.permutation(rows) - rng.permutation(rows)))
        reached = _merits(score, tried)
        is_better = reached < merits
        rows[is_better], merits[is_better] = tried[is_better], reached[is_better]
    return rows


def _starts(score: Score, space: Space, rows: Floats, count: int) -> list[Floats]:
    rows = rows[np.argsort(_merits(score, rows), kind="stable")]
    reach = _APART * (space.high - space.low)
    reach[list(space.choices)] = 0.5
    starts: list[Floats] = []
    while len(rows) and len(starts) < count:
        starts.append(rows[0])
        rows = rows[(np.abs(rows - rows[0]) > reach).any(axis=1)]
    return starts


def _other_categories(space: Space, row: Floats) -> Floats:
    changes = [(n, x) for n, places in space.choices.items() for x in places if x != row[n]]
    rows = np.tile(row, (len(changes), 1))
    for other, (column, place) in zip(rows, changes, strict=True):
        other[column] = place
    return rows


def _descend(score: Score, space: Space, start: Floats) -> Found:
    """The best row on the way, since a kink can throw the last step off."""
    from scipy.optimize import minimize

    free, visited = space.free, []
    low, high = space.low[free], space.high[free]

    def rows_at(shares: Floats) -> Floats:
        rows = np.tile(start, (len(shares), 1))
        rows[:, free] = np.clip((1.0 - shares) * low + shares * high, low, high)
        return rows

    @lru_cache(maxsize=1)
    def at(point: tuple[float, ...]) -> Floats:
        """The value, and then the constraints."""
        rows = rows_at(np.array([point]))
        values, slacks = _finite(score, rows)
        visited.append(Found(float(_violations(slacks)[0]), float(values[0]), rows[0].tolist()))
        return np.append(values, slacks)

    @lru_cache(maxsize=1)
    def slopes(point: tuple[float, ...]) -> Floats:
        steps = np.where(np.array(point) < 0.5, _DIFFERENCE, -_DIFFERENCE)
        moved = np.column_stack(_finite(score, rows_at(point + np.diag(steps))))
        return np.nan_to_num((moved - at(point)).T / steps, posinf=0.0, neginf=0.0).copy("C")

    first = (start[free] - low) / (high - low)
    if np.isfinite(at(tuple(first))[0]) and len(free):
        minimize(  # type: ignore[call-overload]
            lambda x: min(at(tuple(x))[0], _FAILED),
            first,
            jac=lambda x: slopes(tuple(x))[0],
            method="SLSQP",
            bounds=[(0.0, 1.0)] * len(free),
            constraints={
                "type": "ineq",
                "fun": lambda x: at(tuple(x))[1:],
                "jac": lambda x: slopes(tuple(x))[1:],
            },
            options={"maxiter": ITERATIONS, "ftol": 1e-9},
        )
    return min(visited)
