"""Describes where the training data lay, by ellipsoids that each summarise many rows."""

from dataclasses import replace
from math import ceil, sqrt

import numpy as np
from scipy.spatial.distance import cdist

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.data.encoding import CategoryCoding, spans
from netfit_engine.data.gaps import interpolated
from netfit_engine.data.samples import Samples
from netfit_engine.fitting.holes import holes_in
from netfit_engine.model.domain import MOST_AXES, MOST_ELLIPSOIDS, Domain, Ellipsoid
from netfit_engine.model.ensemble import combined, run_members
from netfit_engine.model.model import Model

_FEWEST_ROWS = 5
"""No ellipsoid summarises fewer, so none gives a row away."""
_ROWS_PER_ELLIPSOID = 10
_MOST_NEW_ELLIPSOIDS = 96
_MOST_NUMBERS = 12_000
"""In the axes of all ellipsoids, which bounds the size of the model and the time for a row."""
_MOST_ROWS = 5_000
_MOST_VALUES = 500_000
_FOLDS = 5
_PASSES = 4
"""Of k-means. More tell unfamiliar rows no better."""
_FAMILIAR_SHARE = 0.98
_POOLED_ROWS = 3.0
"""An ellipsoid takes on the shape that all have in common, with the weight of this many rows."""
_THINNEST = 0.01
_CATEGORY_SCALE = 0.5
_BOX_MARGIN = 0.05
_BLOCKS = 25
_LEAST_RADIUS = 1.9
_DRAWN_SPREAD = 2.2
_CACHED_ROWS = 256
"""Their distances to all centres stay in the processor's cache."""


def domain_of(model: Model, samples: Samples, *, serial: bool) -> Domain | None:
    """None where rows are too few, or have nothing to be judged by.

    It includes the domain that the model has from an initial model. With `serial`, a row resembles
    its neighbours, so rows are held out in blocks.
    """
    old = model.domain
    outputs = old.outputs if old else _settling_outputs(model, len(samples.targets))
    columns = samples.widths[0] + len(outputs)
    rows = np.flatnonzero(~np.isnan(samples.targets).all(axis=1))
    if samples.row_weights is not None:
        rows = rows[samples.row_weights[rows] > 0.0]
    if not columns or len(rows) < 2 * _FEWEST_ROWS:
        return old
    rng = np.random.default_rng(0)
    most = min(_MOST_ROWS, max(_MOST_VALUES // columns, 50))
    rows = np.sort(rng.choice(rows, most, replace=False)) if len(rows) > most else rows
    levels = [interpolated(samples.targets[:, target])[rows] for target in outputs]
    points = np.column_stack([samples.inputs[rows], *levels])
    scale = old.scale if old else _scale(points, samples)
    low, high = _box(points, [samples.inputs, samples.targets[:, outputs]], scale, serial)
    folds = np.arange(len(rows)) * _FOLDS // len(rows)
    scaled = points / scale
    ellipsoids = _cover(scaled, folds if serial else rng.permutation(folds), rng)
    if ellipsoids is None or not np.isfinite(high - low).all():
        return old
    new = Domain(outputs, low, high, scale, ellipsoids)
    if old:
        holes = [h for h in old.holes if cdist([h.centre], scaled[:, h.columns]).min() > h.radius]
        return replace(_joined(new, old), holes=holes)
    return replace(new, holes=holes_in(scaled, _drawn(new, scaled, rng), serial=serial))


def _drawn(domain: Domain, points: Floats, rng: np.random.Generator) -> Floats:
    """Points that fill the domain out to its rim, and are densest where the rows are."""
    parts, low, high = domain.ellipsoids, points.min(axis=0), points.max(axis=0)
    nearest, drawn = _nearest(points, np.array([part.centre for part in parts])), []
    for number, part in enumerate(parts):
        if len(own := points[nearest == number]):
            spread = ((own - part.centre) @ part.axes.T / part.radii[:-1]).std()
            count = ceil(len(own) * min(_MOST_ROWS / len(points), 10))
            steps = _DRAWN_SPREAD * spread * rng.standard_normal((count, len(part.axes)))
            drawn.append(part.centre + (steps * part.radii[:-1]) @ part.axes)
    mixed = rng.permutation(np.vstack(drawn))
    mixed = 2.0 * mixed.clip(low, high) - mixed  # reflected into the rows' range
    inside: Floats = mixed[domain.distances(mixed * domain.scale, 1.0) <= 1.0]
    return inside


def _settling_outputs(model: Model, rows: int) -> tuple[int, ...]:
    """The outputs that forget where they began. An integrator's level may go anywhere."""
    if model.classes or not model.is_dynamic:
        return ()
    steps = min(max(rows // 4, 2), 4_000)
    still = np.zeros((steps, model.members[0].dynamics.inputs))
    runs = (run_members(model, still, np.full(model.state_size, start)) for start in (0.0, 0.1))
    first, second = (combined(model, [member.outputs for member in run]) for run in runs)
    gap = np.abs(first - second)
    lasts = (gap[-1] > 0.5 * gap[steps // 2]) & (gap[-1] > 0.01 * gap.max(axis=0))
    return tuple(np.flatnonzero(~lasts).tolist())


def _scale(points: Floats, samples: Samples) -> Floats:
    spread = points.std(axis=0)
    scale = np.where(spread > 1e-9 * np.abs(points).max(axis=0), spread, 1.0)
    for coding, span in zip(samples.input_codings, spans(samples.input_codings), strict=True):
        if isinstance(coding, CategoryCoding):
            scale[span] = _CATEGORY_SCALE
    return scale


def _box(points: Floats, whole: list[Floats], scale: Floats, serial: bool) -> tuple[Floats, Floats]:
    """The range of the `whole` data, widened as far as the sparseness of its ends suggests."""
    low = np.concatenate([np.fmin.reduce(part) for part in whole])
    high = np.concatenate([np.fmax.reduce(part) for part in whole])
    blocks = np.linspace(0, len(points), _BLOCKS, endpoint=False, dtype=int)
    reach = []
    for side in (-points, points):
        ranked = np.sort(np.maximum.reduceat(side, blocks) if serial else side, axis=0)
        reach.append(ranked[-1] - ranked[-5])
    # The more columns, the likelier that an ordinary row leaves the range of one.
    below, above = max(np.log(100 * points.shape[1] / len(points)), 1.0) * np.array(reach)
    margin = _BOX_MARGIN * np.maximum(high - low, scale)
    return low - margin - below, high + margin + above


def _cover(points: Floats, folds: Ints, rng: np.random.Generator) -> list[Ellipsoid] | None:
    """Ellipsoids of the size at which nearly all rows lie in those fitted to the other folds."""
    if not np.isfinite(np.square(points).sum()):
        return None
    groupings, misses = [], points.copy()
    for fold in range(_FOLDS):
        groupings.append(centres := _centres(points[folds != fold], rng))
        misses[folds == fold] -= centres[_nearest(points[folds == fold], centres)]
    ones, distances = np.ones(points.shape[1]), []
    for fold, centres in enumerate(groupings):
        parts = _ellipsoids(points[folds != fold], centres, misses[folds != fold], rng)
        unboxed = Domain((), -1e150 * ones, 1e150 * ones, ones, parts)
        distances += unboxed.distances(points[folds == fold], 0.0).tolist()
    rank = min(ceil((len(points) + 1) * _FAMILIAR_SHARE), len(points))
    # The quantile of few rows is unsure, and in many columns all rows lie close to it.
    slack = 1.02 + 4 / len(points)
    radius = max(slack * sorted(distances)[rank - 1], _LEAST_RADIUS)
    return [
        Ellipsoid(part.centre.round(4), part.axes.round(7), (radius * part.radii).round(4))
        for part in _ellipsoids(points, _centres(points, rng), misses, rng)
    ]


def _nearest(points: Floats, centres: Floats) -> Ints:
    halves, nearest = 0.5 * np.square(centres).sum(axis=1), np.empty(len(points), np.int64)
    for start in range(0, len(points), _CACHED_ROWS):
        closeness = points[start : start + _CACHED_ROWS] @ centres.T
        closeness -= halves
        nearest[start : start + _CACHED_ROWS] = closeness.argmax(axis=1)
    return nearest


def _centres(points: Floats, rng: np.random.Generator) -> Floats:
    """k-means, in which a centre with too few rows is given up."""
    rows, columns = points.shape
    axes = min(columns, MOST_AXES)
    most = min(_MOST_NEW_ELLIPSOIDS, _MOST_NUMBERS // (axes * columns))
    count = max(min(rows // max(_ROWS_PER_ELLIPSOID, 2 * axes), most), 1)
    centres = points[rng.choice(rows, count, replace=False)]
    for _ in range(_PASSES):
        nearest = _nearest(points, centres)
        sizes = np.bincount(nearest, minlength=len(centres))
        cells = (nearest[:, None] * columns + np.arange(columns)).ravel()
        sums = np.bincount(cells, points.ravel(), centres.size).reshape(centres.shape)
        kept = sizes >= _FEWEST_ROWS
        centres = sums[kept] / sizes[kept, None]
    return centres


def _ellipsoids(
    points: Floats, centres: Floats, misses: Floats, rng: np.random.Generator
) -> list[Ellipsoid]:
    """Each group's mean and principal axes, with standard deviations as radii.

    `misses` lead to held-out rows from their nearest centres: the shape that groups have in common.
    """
    pooled = sqrt(_POOLED_ROWS) * _summary(misses / sqrt(len(misses)), rng)
    nearest = _nearest(points, centres)
    groups = np.split(points[nearest.argsort(kind="stable")], np.bincount(nearest).cumsum())
    groups = [own for own in groups if len(own) >= _FEWEST_ROWS]
    means = [own.sum(axis=0) / len(own) for own in groups]
    spreads = [
        np.concatenate([own - mean, pooled]) / sqrt(len(own) - 1 + _POOLED_ROWS)
        for own, mean in zip(groups, means, strict=True)
    ]
    axes, variances = _principal_axes(spreads, rng)
    totals = np.array([np.vdot(spread, spread) for spread in spreads])
    # However many directions lie across the axes, they weigh no more than the axes do.
    across = min(max(points.shape[1] - MOST_AXES, 1), MOST_AXES)
    rest = (totals - variances.sum(axis=1)).clip(0.0)[:, None] / across
    radii = np.sqrt(np.hstack([variances, rest]).clip(rest) + _THINNEST**2)
    return list(map(Ellipsoid, means, axes, radii))


def _principal_axes(spreads: list[Floats], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """For each, the leading eigenvectors of `spreadᵀ spread`, as rows, and their eigenvalues."""
    if (columns := spreads[0].shape[1]) <= MOST_AXES:
        variances, axes = np.linalg.eigh([spread.T @ spread for spread in spreads])
        return axes.mT[:, ::-1], variances[:, ::-1]
    bases = rng.standard_normal((len(spreads), columns, MOST_AXES))
    for _ in range(2):
        bases = np.linalg.qr([s.T @ (s @ basis) for s, basis in zip(spreads, bases, strict=True)]).Q
    axes, variances = _principal_axes(list(map(np.matmul, spreads, bases)), rng)
    return axes @ bases.mT, variances


def _summary(spread: Floats, rng: np.random.Generator) -> Floats:
    """A few rows with about the same `spreadᵀ spread`."""
    if spread.shape[1] <= 4 * MOST_AXES:
        return np.asarray(np.linalg.qr(spread, mode="r"))
    rows = min(len(spread), 4 * MOST_AXES)
    return spread[rng.permutation(len(spread))[:rows]] * sqrt(len(spread) / rows)


def _joined(new: Domain, old: Domain) -> Domain:
    """Old ellipsoids stay unless the new ones hold them. Past the limit, the oldest go."""
    both = replace(new, low=np.minimum(new.low, old.low), high=np.maximum(new.high, old.high))

    def is_held(part: Ellipsoid) -> bool:
        reach = 0.5 * part.radii[:-1, None] * part.axes
        points = part.centre + np.vstack([reach, -reach, 0.0 * part.centre])
        return bool(both.distances(points * new.scale, 1.0).max() <= 1.0)

    parts = [*new.ellipsoids, *(part for part in old.ellipsoids if not is_held(part))]
    most = min(MOST_ELLIPSOIDS, max(4 * _MOST_NUMBERS // parts[0].axes.size, 4))
    return replace(both, ellipsoids=parts[:most])
