"""Finds the holes that a domain's ellipsoids close over.

Among many columns, rows are too sparse to show a gap that lies in a few. So points are drawn from
the ellipsoids and compared with the rows, in views of up to three columns. A hole is a ball in such
a view that holds many drawn points and no row.
"""

from itertools import combinations
from math import comb

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.model.domain import MOST_HOLES, Hole

_BINS = {1: 12, 2: 5, 3: 3}
"""Along each column of a view, by their number."""
_MOST_VIEWS = 200
_SEARCHED_VIEWS = 4
_SUSPECT = 3.0
"""Standard deviations by which a bin lacks rows."""
_MOST_BALLS = 150
_LEAST_RADIUS = 0.2
_FEWEST_LEVELS = 11
"""The space between the levels of a designed experiment is not a hole."""
_EXPECTED_ROWS = 18
_FURTHER_ROWS = 2
_ROWS_PER_HOLE = 200
"""A hole's rim takes about three rows' share from the ordinary ones."""


def holes_in(points: Floats, drawn: Floats, *, serial: bool) -> list[Hole]:
    """Both are in standard deviations. With `serial`, neighbouring rows count as fewer."""
    columns = [n for n, values in enumerate(points.T) if len(np.unique(values)) >= _FEWEST_LEVELS]
    if not columns or not len(drawn):
        return []
    rows = float(len(points))
    if serial:
        moving = points[:, columns]
        rows *= min((np.diff(moving, axis=0).var(axis=0) / moving.var(axis=0)).min() / 2, 1.0)
    balls = [
        ball
        for view in _suspect_views(points, drawn, columns, rows)
        for ball in _empty_balls(view, points, drawn, _EXPECTED_ROWS / rows)
    ]
    holes, is_left = [], np.ones(len(drawn), bool)
    for _ in range(min(int(rows / _ROWS_PER_HOLE), MOST_HOLES) if balls else 0):
        hole, inside = max(balls, key=lambda ball: np.count_nonzero(ball[1] & is_left))
        if rows * np.mean(inside & is_left) < _FURTHER_ROWS:
            break
        holes.append(hole)
        is_left &= ~inside
    return holes


def _empty_balls(
    view: tuple[int, ...], points: Floats, drawn: Floats, least_share: float
) -> list[tuple[Hole, Mask]]:
    """The fullest few around drawn points, each with the drawn points that it holds."""
    own = drawn[:, view]
    radii = np.asarray(KDTree(points[:, view]).query(own)[0]) - 1e-3
    centres, radii = own[radii > _LEAST_RADIUS], radii[radii > _LEAST_RADIUS]
    counts = KDTree(own).query_ball_point(centres, radii, return_length=True)
    full = np.flatnonzero(counts > least_share * len(own))
    full = full[np.argsort(-counts[full], kind="stable")][:: len(full) // _MOST_BALLS + 1]
    inside = cdist(centres[full], own) < radii[full, None]
    holes = [Hole(view, centres[n].round(4), round(float(radii[n]), 4)) for n in full]
    return list(zip(holes, inside, strict=True))


def _suspect_views(
    points: Floats, drawn: Floats, columns: list[int], rows: float
) -> list[tuple[int, ...]]:
    both = np.vstack([points, drawn]).T
    low, span = both.min(axis=1, keepdims=True), np.ptp(both, axis=1, keepdims=True) + 1e-9
    lacks = {}
    for size, bins in _BINS.items():
        if comb(len(columns), size) <= _MOST_VIEWS:
            places = ((both - low) / span * bins).astype(np.int64).clip(max=bins - 1)
            for view in combinations(columns, size):
                cells = sum(places[column] * bins**n for n, column in enumerate(view))
                found, expected = (
                    np.bincount(part, minlength=bins**size) * rows / len(part)
                    for part in np.split(cells, [len(points)])
                )
                # Square roots of counts have a standard deviation of a half.
                lacks[view] = 2.0 * float(np.max(np.sqrt(expected) - np.sqrt(found)))
    ranked = sorted(lacks, key=lacks.__getitem__, reverse=True)
    return [view for view in ranked[:_SEARCHED_VIEWS] if lacks[view] > _SUSPECT]
