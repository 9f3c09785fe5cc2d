"""Readings that stand still, and whether the other columns contradict them."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from netfit_engine.base.arrays import Floats

Unrest = Callable[[slice], float]
"""How much a pilot's misses vary over some rows."""

_AROUND = 50
_SHORTEST = 8
_MOST_HOLDS = 20
_MOST_WINDOWS = 40


def holds(table: Floats, column: int) -> list[slice]:
    """A standardized column's unusually long runs of one value.

    A value that is held more than once, or at which the column saturates, is a state of the plant.
    """
    values = table[:, column]
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    lengths = np.diff(starts, append=len(values))
    if lengths.max() < _SHORTEST:
        return []
    usual = np.median(np.repeat(lengths, lengths))
    long = np.flatnonzero(lengths >= max(_SHORTEST, 1.3 * usual, len(values) / 500))
    long = long[5 * lengths[long] <= len(values)]  # else too little is left to compare it with
    times = Counter(values[starts[long]].tolist())
    longest = long[np.argsort(-lengths[long], kind="stable")[:_MOST_HOLDS]]
    runs = [slice(starts[n], starts[n] + lengths[n]) for n in longest]
    return [
        run for run in runs if times[values[run.start]] == 1 and not _saturates(table, column, run)
    ]


def _saturates(table: Floats, column: int, run: slice) -> bool:
    """At the end of its range, which it comes close to otherwise or where another column rests."""
    others = table[:, column] - table[run.start, column]
    others = others[np.abs(others) > 0.0]
    if (others < 0).any() and (others > 0).any():
        return False
    return bool(
        np.abs(others).min(initial=np.inf) < 0.5 or (np.ptp(table[run], axis=0) == 0.0).sum() > 1
    )


def is_noisy_around(values: Floats, run: slice) -> bool:
    """Whether a sensor's readings zigzag on either side of a run, so that it could not rest."""
    sides = values[max(run.start - _AROUND, 0) : run.start], values[run.stop : run.stop + _AROUND]
    bends = np.concatenate([np.diff(side, 2) for side in sides])
    repeats = np.concatenate([np.diff(side) == 0.0 for side in sides])
    turns = np.sign(bends[1:] * bends[:-1])
    return bool(len(turns) > _SHORTEST and np.nanmean(turns) < -0.2 and repeats.mean() < 0.2)


def is_restless(values: Floats, run: slice, unrest: Unrest) -> bool:
    """Whether a pilot's misses vary more in the run than in other stretches of its length."""
    length = run.stop - run.start
    starts = np.unique(np.linspace(0, len(values) - length, _MOST_WINDOWS, dtype=int))
    usual = [unrest(slice(at, at + length)) for at in starts if abs(at - run.start) > length]
    calm, lively = np.quantile(usual, [0.2, 0.8]) + 1e-3
    factor = np.clip(lively / calm, 1.3, 2.0)
    often_rests = np.mean(values[1:] == values[:-1]) > 0.2 + length / len(values)
    return bool(unrest(run) > lively * factor * (2.0 if often_rests else 1.0))
