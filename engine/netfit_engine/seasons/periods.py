"""The numbers of steps after which a record's targets repeat. It needs no timestamps.

A period shows as a dip in the variogram, the mean squared change over each lag. The shortest one
that passes the test is averaged away, and the search goes on among the longer lags.
"""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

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
_TESTED_DIPS = 3
_LEAST_DEPTH = 0.9
_LEAST_RATIO = 3.5
"""A period nearer than this to a shorter one is its echo, unless it repeats far better."""
_NEARLY = 0.05
"""A period must so nearly divide one that repeats far better, or it is a detail of that one."""
_LEAST_SHARE_LEFT = 0.35
_LASTING_CYCLES, _LASTING_SHARE = 10, 0.4
"""After so many, a season keeps this share of its dip, where a resonance has died away."""


def periods_of(samples: Samples) -> tuple[int, ...]:
    """The shortest first."""
    targets, inputs = _record(samples)
    if samples.is_classification or len(targets) < 16:
        return ()
    steps = np.arange(len(targets), dtype=float)
    explained, rest = split_by_inputs(features_of(inputs), targets, steps)
    periods: list[int] = []
    raw = _variogram(rest)
    while len(periods) < _MOST_PERIODS and (period := _next(rest, raw, max(periods, default=1))):
        periods.append(period)
        rest = _averaged(rest, period)
    if periods and inputs.size and _is_replayed(explained):
        return ()
    return tuple(periods)


def _is_replayed(explained: Floats) -> bool:
    """Perhaps with the other sign, as in each half of an odd multisine."""
    sizes = np.abs(explained)
    lags = _dips(_variogram(sizes), 2, 3 * len(sizes) // 4)
    return any(inputs_repeat(own, lag) for lag in lags for own in sizes.T)


def _next(series: Floats, raw: Floats, shorter: int) -> int | None:
    """In a series with any shorter season averaged away. `raw` is its variogram before that."""
    longest = min(len(series) // 2, _LONGEST)
    dips = _dips(_variogram(series) if shorter > 1 else raw, 2 * shorter - shorter // 2, longest)
    lags = [_best_lag(raw, dip, shorter) for dip in dips]  # in step with the shorter season
    for period in lags:
        is_echo = shorter > 1 and period < _LEAST_RATIO * shorter and raw[period] > raw[shorter] / 2
        better = next((lag for lag in lags if lag > period and raw[lag] < raw[period] / 2), period)
        is_side_lobe = abs(better / round(better / period) - period) > _NEARLY * period
        cycles = int(np.clip(len(series) // (4 * period), 1, _LASTING_CYCLES))
        far = _best_lag(raw, cycles * period, period) if cycles > 1 else period
        depths = [raw[lag - period // 2 : lag].max() - raw[lag] for lag in (period, far)]
        if is_echo or is_side_lobe or depths[1] < _LASTING_SHARE * depths[0]:
            continue
        if any(foretells(delayed(own, far), own, period) for own in series.T):
            # A longer season pulls a dip aside, as weekends do the day's. Many cycles divide that.
            return period if shorter > 1 else round(far / cycles)
    return None


def learnable(samples: Samples) -> list[int]:
    """The seasons that leave enough rows once each sequence has given one as history."""
    lengths = np.array([len(rows) for rows in samples.sequences])
    least = np.inf if samples.feedback else _LEAST_SHARE_LEFT * lengths.sum()
    return [period for period in samples.seasons if np.maximum(lengths - period, 0).sum() > least]


def best_period(samples: Samples) -> int | None:
    """Of the samples' seasons, the one whose last values are the best forecast."""
    if not samples.seasons:
        return None
    changes = _variogram(_record(samples)[0])
    return min(samples.seasons, key=lambda period: changes[min(period, len(changes) - 1)])


def _best_lag(variogram: Floats, middle: int, count: int) -> int:
    first = middle - count // 2
    return first + int(variogram[first : first + count].argmin())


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

    length = next_fast_len(2 * len(series), real=True)
    first, second, present = (rfft(x, length, axis=0) for x in (values, values**2, known))
    spectra = 2 * (second * present.conj()).real - 2 * np.abs(first) ** 2, np.abs(present) ** 2
    squares, pairs = (irfft(x.sum(axis=1), length)[: len(series)] for x in spectra)
    return np.where(pairs > 7.5, np.maximum(squares, 0.0) / np.maximum(pairs, 1.0), np.inf)


def _dips(variogram: Floats, shortest: int, longest: int) -> list[int]:
    """Lags at which it is the least for a third of that lag around, the first and the deepest."""
    lags = np.arange(shortest, longest + 1)
    peaks = np.maximum.accumulate(np.where(np.isfinite(variogram), variogram, 0.0))
    depths = variogram / (peaks + 1e-9) + 1e-9 * np.arange(len(variogram))  # ties go to the first
    own, following = depths[lags], depths.take(lags + 1, mode="clip")
    lags = lags[(own < _LEAST_DEPTH) & (own < depths[lags - 1]) & (own <= following)]
    dips = [k for k in lags.tolist() if depths[k] <= depths[k - k // 3 : k + k // 3 + 2].min()]
    return sorted({*dips[:_TESTED_DIPS], *sorted(dips, key=depths.__getitem__)[:_TESTED_DIPS]})


def _averaged(series: Floats, steps: int) -> Floats:
    """Over the last so many rows, where most of them are known."""
    sums, counts = (np.cumsum(x, axis=0) for x in (np.nan_to_num(series), ~np.isnan(series)))
    sums, counts = sums[steps:] - sums[:-steps], counts[steps:] - counts[:-steps]
    means = np.where(2 * counts > steps, sums / np.maximum(counts, 1), np.nan)
    return np.vstack([np.full((steps, series.shape[1]), np.nan), means])
