"""Whether a miss is gross: beyond what its tail extrapolates to, and alone in that."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri

from netfit_engine.base.arrays import Floats, Ints, Mask

FEWEST_ROWS = 30
_SHOULDERS = np.array([0.8, 0.94])
"""The quantiles that a tail is extrapolated from. Bad readings must be rarer than the second."""
_FALSE_SHARE = 0.05
_TIMES_NEIGHBOURS = 5.0
_NEIGHBOURS = np.array([-3, -2, -1, 1, 2, 3])


class Rule(NamedTuple):
    least: float
    """No smaller miss is gross, in the column's standard deviations."""
    keeps_tails: bool
    """If not, noise is taken to be Gaussian."""


RULES = {"auto": Rule(0.3, keeps_tails=True), "robust": Rule(0.01, keeps_tails=False)}
"""By `training.loss`."""


def quantiles(values: Floats, shares: Sequence[float] | Floats) -> Floats:
    """As `np.quantile`, whose partition takes three times as long as a sort."""
    places = np.multiply(shares, len(values) - 1)
    ranked, below = np.sort(values), places.astype(np.int64)
    low, high = ranked[below], ranked[np.ceil(places).astype(np.int64)]
    return np.asarray(low + (places - below) * (high - low))


def standardized(values: Floats) -> Floats:
    """About the median, in a standard deviation that a few wild values do not change."""
    known = values[~np.isnan(values)]
    low, middle, high = quantiles(known / 4, [0.06, 0.5, 0.94]) if len(known) else np.zeros(3)
    spread = (high - low) / 3.1 or np.abs(known / 4 - middle).max(initial=0.0) or 1.0
    scaled: Floats = np.clip((values / 4 - middle) / spread, -1e6, 1e6)
    return scaled


def active(column: Floats) -> Mask:
    """A standardized column's readings. If it mostly rests, as rain does, those off its rest."""
    known = ~np.isnan(column)
    moving: Mask = known & (column != 0.0)
    return moving if 2 * moving.sum() < known.sum() else known


def noise_of(misses: Floats) -> float:
    """A standard deviation that up to a tenth of wild values change little."""
    sizes = np.abs(misses[~np.isnan(misses)])
    return float(quantiles(sizes, [0.8])[0]) / 1.28 if len(sizes) else 0.0


def far_out(column: Floats) -> Mask:
    """The values that a Gaussian or a bounded column would hardly reach."""
    judged = active(column)
    if judged.sum() < FEWEST_ROWS:
        return np.zeros(len(column), bool)
    lowest, low, high, highest = quantiles(column[judged], [*(1 - _SHOULDERS[::-1]), *_SHOULDERS])
    below, above = (3 * max(gap, (highest - lowest) / 8) for gap in (low - lowest, highest - high))
    far: Mask = judged & ((column < lowest - below) | (column > highest + above))
    return far


def beyond_tail(misses: Floats, rule: Rule) -> Mask:
    """NaN is not judged. Each side's tail is taken as lognormal, so a skewed one is kept whole."""
    gross, known = np.zeros(len(misses), bool), misses[~np.isnan(misses)]
    if len(known) < FEWEST_ROWS:
        return gross
    (middle,) = quantiles(known, [0.5])
    least = max(rule.least, 5.0 * noise_of(known - middle))
    for side in (misses - middle, middle - misses):
        rows = np.flatnonzero(side > least)
        if len(rows) and rule.keeps_tails:
            near, far = np.maximum(quantiles(side[~np.isnan(side)], _SHOULDERS), least / 100)
            z_near, z_far = ndtri(_SHOULDERS)
            slope = max(np.log(far / near), 0.3) / (z_far - z_near)
            rows = rows[np.argsort(-side[rows], kind="stable")]
            expected = len(known) * ndtr(-z_far - np.log(side[rows] / far) / slope)
            # Benjamini and Hochberg: as many as the tail explains only a small share of.
            too_many = np.flatnonzero(expected <= _FALSE_SHARE * np.arange(1, len(rows) + 1))
            rows = rows[: too_many.max(initial=-1) + 1]
        gross[rows] = True
    return gross


def matter(misses: Floats, suspects: Mask) -> bool:
    """Whether they add to the squared error enough to bend a fit."""
    return bool(np.sum(misses[suspects] ** 2) > 0.05 * np.nansum(misses**2))


def alone(misses: Floats, suspects: Mask, views: Iterable[Floats]) -> Mask:
    """The suspects whose neighbours miss by far less, in the order of each view.

    A fault strikes whatever the other columns hold. A real peak has rows like it close by.
    """
    known, lone = np.flatnonzero(~np.isnan(misses)), suspects.copy()
    for view in views:
        if not lone.any():
            break
        order = known[np.argsort(view[known], kind="stable")]
        for side in (misses > 0.0, misses < 0.0):
            bunch = order[_bunch(np.flatnonzero((suspects & side)[order]), len(order))]
            lone[bunch] &= ~side[bunch]
        places = np.flatnonzero(lone[order])
        middles = places.clip(3, len(order) - 4)[:, None]
        around = middles + _NEIGHBOURS
        around = np.where(around == places[:, None], middles, around)
        # At a view's end, all neighbours are less extreme, and may well miss by less.
        needed = np.where(middles[:, 0] == places, 1.0, 3.0) * _TIMES_NEIGHBOURS
        lone[order[places]] = stands_out(misses, order[places], order[around], needed)
    return lone


def _bunch(places: Ints, rows: int) -> slice:
    """Where nearly all of these ascending places lie, if that is tighter than chance allows."""
    count, most = len(places), ceil(0.85 * len(places))
    if count < 3:
        return slice(0)
    widths = places[most - 1 :] - places[: count - most + 1] + 1
    width, first = widths.min(), places[widths.argmin()]
    if width > rows / 5 or count * bdtrc(most - 2, count - 1, width / rows) > 1e-4:
        return slice(0)
    return slice(max(first - width, 0), first + 2 * width)


def stands_out(
    misses: Floats, rows: Ints, neighbours: Ints, times: float | Floats = _TIMES_NEIGHBOURS
) -> Mask:
    """Two of a row's six neighbours may be faults too."""
    third = np.sort(np.abs(np.nan_to_num(misses[neighbours])), axis=1)[:, -3]
    result: Mask = np.abs(misses[rows]) > times * third
    return result
