"""The numbers of steps after which a record's targets repeat. It needs no timestamps.

A period shows as a dip in the variogram, the mean squared change over each lag. The shortest one
that passes the test is averaged away, and the search goes on among the longer lags.
"""

import numpy as np
from scipy.signal import fftconvolve

from netfit_engine.base.arrays import Floats
from netfit_engine.data.samples import Samples
from netfit_engine.seasons.evidence import (
    MOST_TARGETS,
    delayed,
    features_of,
    foretells,
    inputs_repeat,
    split_by_inputs,
)

_MOST_ROWS = 30_000
_LONGEST = 5000
_MOST_PERIODS = 3
_TESTED_DIPS = 4
_LEAST_DEPTH = 0.9
_LASTING_CYCLES = 10
"""A season still foretells the targets after so many, where a resonance has died away."""


def periods_of(samples: Samples) -> tuple[int, ...]:
    """The shortest first."""
    targets, inputs = _record(samples)
    if samples.is_classification or len(targets) < 16:
        return ()
    steps = np.arange(len(targets), dtype=float)
    explained, rest = split_by_inputs(features_of(inputs), targets, steps)
    periods: list[int] = []
    raw, longest = _variogram(rest), min(len(rest) // 2, _LONGEST)
    while len(periods) < _MOST_PERIODS:
        shorter = max(periods, default=1)
        for dip in _dips(_variogram(rest) if periods else raw, 2 * shorter - shorter // 2, longest):
            period = _best_lag(raw, dip, shorter)  # in step with the shorter seasons
            cycles = int(np.clip(len(rest) // (4 * period), 1, _LASTING_CYCLES))
            far = _best_lag(raw, cycles * period, period) if cycles > 1 else period
            if any(
                foretells(delayed(own, far), own, period)
                and not inputs_repeat(caused, period)
                and not inputs_repeat(caused, 2 * period)
                for caused, own in zip(explained.T, rest.T, strict=True)
            ):
                periods.append(period)
                rest = _averaged(rest, period)
                break
        else:
            break
    return tuple(sorted({_part_of(periods[-1], period) for period in periods}))


def best_period(samples: Samples) -> int | None:
    """Of the samples' seasons, the one whose last values are the best forecast."""
    if not samples.seasons:
        return None
    changes = _variogram(_record(samples)[0])
    return min(samples.seasons, key=lambda period: changes[min(period, len(changes) - 1)])


def _best_lag(variogram: Floats, middle: int, count: int) -> int:
    first = middle - count // 2
    return first + int(variogram[first : first + count].argmin())


def _part_of(longest: int, period: int) -> int:
    """A longer season pulls the dip of a shorter one aside, as weekends do the day's."""
    part, left = divmod(longest, round(longest / period))
    return period if left or abs(part - period) > 0.1 * period else part


def _record(samples: Samples) -> tuple[Floats, Floats]:
    rows = max(samples.sequences, key=len)[-_MOST_ROWS:]
    span = slice(rows.start, rows.stop)
    return samples.targets[span, :MOST_TARGETS], samples.inputs[span]


def _variogram(series: Floats) -> Floats:
    """By lag, with each column in units of its variance. Infinite where few rows are so paired."""
    known = (~np.isnan(series)).astype(float)
    counts = np.maximum(known.sum(axis=0), 1.0)
    values = np.nan_to_num(series - np.nansum(series, axis=0) / counts)
    values /= np.sqrt((values**2).sum(axis=0) / counts) + 1e-9

    def paired(later: Floats, earlier: Floats) -> Floats:
        return np.asarray(fftconvolve(later, earlier[::-1], axes=0)[len(series) - 1 :].sum(axis=1))

    squares = paired(values**2, known) + paired(known, values**2) - 2 * paired(values, values)
    pairs = paired(known, known)
    return np.where(pairs > 7.5, np.maximum(squares, 0.0) / np.maximum(pairs, 1.0), np.inf)


def _dips(variogram: Floats, shortest: int, longest: int) -> list[int]:
    """Lags at which it is the least for a third of that lag around, the deepest few in order."""
    lags = np.arange(shortest, longest + 1)
    peaks = np.maximum.accumulate(np.where(np.isfinite(variogram), variogram, 0.0))
    depths = variogram / (peaks + 1e-9) + 1e-9 * np.arange(len(variogram))  # ties go to the first
    lags = lags[(depths[lags] < _LEAST_DEPTH) & (depths[lags] < depths[lags - 1])]
    dips = [k for k in lags.tolist() if depths[k] <= depths[k - k // 3 : k + k // 3 + 2].min()]
    return sorted({*dips[:1], *sorted(dips, key=depths.__getitem__)[: _TESTED_DIPS - 1]})


def _averaged(series: Floats, steps: int) -> Floats:
    """Over the last so many rows, where most of them are known."""
    sums, counts = (np.cumsum(x, axis=0) for x in (np.nan_to_num(series), ~np.isnan(series)))
    sums, counts = sums[steps:] - sums[:-steps], counts[steps:] - counts[:-steps]
    means = np.where(2 * counts > steps, sums / np.maximum(counts, 1), np.nan)
    return np.vstack([np.full((steps, series.shape[1]), np.nan), means])
