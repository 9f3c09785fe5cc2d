"""The covariance of a fit's numbers, allowing for correlated residuals.

Near the optimum, noise e moves the numbers by Aᵀe, where A is their *influence*. So their
covariance is AᵀΣA, with Σ that of an autoregression of the residuals. The fit has taken out of the
residuals all the noise that lies along its Jacobian, which is mostly slow, so they look whiter than
the noise is. That part is put back by its expected size, as in restricted maximum likelihood.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.base.interruption import check
from netfit_engine.equations.correlation import Whitening, evident_orders, whitening
from netfit_engine.equations.loss import EquationLoss
from netfit_engine.training.equations.nets import effective_noise

_SINGULAR = 1e-9
_INVOLVED = 1e-4
_ROUNDS = 4
_LEAST_FREEDOM = 2.5
_MOST_RESTORED_VALUES = 100_000
"""More residuals lose too small a part to matter."""


class Covariance(NamedTuple):
    """In the point's coordinates."""

    root: Floats
    """R, with RᵀR the covariance of the shared weights that were trained."""
    ties: Mask
    """Whether two of them move together along a direction that the data does not see."""
    own_errors: Floats
    """(pieces, starts): their standard errors; NaN where the data does not tell."""
    remaining: Floats
    """The Gauss-Newton step of the shared weights that is still left."""
    leverages: Floats
    """For each residual, the share of its own noise that the fit follows."""


def _inverse(matrix: Floats, sizes: Floats) -> tuple[Floats, Floats, Mask]:
    """For the directions that the matrix sees: an orthonormal basis U and a B, with BUᵀ its
    pseudo-inverse. And which columns are tied in the others. `sizes` are the columns' own."""
    sizes = np.where(sizes > 0, sizes, 1.0)
    padding = np.zeros((max(len(sizes) - len(matrix), 0), len(sizes)))
    basis, values, directions = np.linalg.svd(np.vstack([matrix / sizes, padding]), False)
    seen = values > _SINGULAR
    unseen = directions[~seen].T @ directions[~seen]
    inverse = directions[seen].T / values[seen] / sizes[:, None]
    return basis[: len(matrix), seen], inverse, np.abs(unseen) > _INVOLVED**2


def covariance_of(
    loss: EquationLoss, point: Floats, penalties: Floats, *, is_white: bool
) -> Covariance | None:
    """None where no residual is left to tell the noise by, or the fit is not finite."""
    (residuals, jacobian), count = loss.local(point), len(loss.freedom.shared)
    if not np.isfinite(np.vdot(jacobian, jacobian) + residuals @ residuals):
        return None
    weighting = loss.noise_filter(residuals)
    jacobian = weighting.whitened(jacobian) if weighting else jacobian.copy()
    sizes, (shared, own) = np.linalg.norm(jacobian, axis=0), np.split(jacobian, [count], axis=1)

    # Each piece's own starts are eliminated first.
    pieces, firsts = loss.scored_pieces
    spans = [slice(*ends) for ends in pairwise([*firsts, len(own)])] if own.size else []
    own_basis, own_influence = np.zeros_like(own), np.zeros_like(own)
    shifts, is_open = [], []
    for rows in spans:
        check()
        basis, inverse, ties = _inverse(own[rows], np.linalg.norm(own[rows], axis=0))
        own_basis[rows, : basis.shape[1]], own_influence[rows] = basis, basis @ inverse.T
        shifts.append(own_influence[rows].T @ shared[rows])
        shared[rows] -= own[rows] @ shifts[-1]
        is_open.append(ties.diagonal())
    prior = np.diag(np.sqrt(penalties[loss.freedom.shared]))
    sizes = np.hypot(sizes[:count], prior.diagonal())
    basis, inverse, ties = _inverse(np.vstack([shared, prior]), sizes)
    basis, prior_basis = np.split(basis, [len(shared)])

    fitted = np.hstack([basis, own_basis])
    if (spare := len(residuals) - float(np.vdot(fitted, fitted))) < 0.5:
        return None

    def as_noise(columns: Floats) -> Floats:
        return weighting.transposed(columns) if weighting else columns

    noise = _noise(loss, residuals, fitted, as_noise(fitted), weighting, spare, is_white)
    root = _widened(noise, as_noise(basis))
    if prior.any():
        root = np.vstack([root, np.sqrt(effective_noise(loss, point)) * prior_basis])
    root = _square_root(root.T @ root) @ inverse.T
    own_errors, own_root = np.full((len(loss.pieces), own.shape[1]), np.nan), own_influence
    if spans:
        own_root = noise.root(as_noise(own_influence))
    for piece, rows, shift, unknown in zip(pieces, spans, shifts, is_open, strict=False):
        variances = np.sum(own_root[rows] ** 2, axis=0) + np.sum((root @ shift.T) ** 2, axis=0)
        unknown = unknown | (np.abs(shift[:, ties.diagonal()]) > _INVOLVED).any(axis=1)
        own_errors[piece] = np.where(unknown, np.nan, np.sqrt(variances))
    pulls = basis.T @ (weighting.whitened(residuals) if weighting else residuals)
    remaining = inverse @ (pulls + prior_basis.T @ prior @ point[loss.freedom.shared])
    return Covariance(root, ties, own_errors, remaining, np.sum(fitted**2, axis=1))


def _widened(noise: Whitening, influence: Floats) -> Floats:
    """A root of the covariance. Slow noise has few independent stretches to be judged by, so its
    directions are widened until 1.96 standard errors are Student's 95% interval."""
    root = noise.root(influence)
    variances, directions = np.linalg.eigh(root.T @ root)
    variances = variances.clip(0.0)
    if len(noise.band) > 1:
        if_white = noise.totals @ (influence @ directions) ** 2
        freedom = np.fmax(len(influence) * if_white / (2.0 * variances), _LEAST_FREEDOM)
        variances *= (stdtrit(np.fmin(freedom, 1e6), 0.975) / ndtri(0.975)) ** 2
    return np.asarray((directions * np.sqrt(variances)).T)


def _square_root(matrix: Floats) -> Floats:
    values, directions = np.linalg.eigh(matrix)
    return np.asarray((directions * np.sqrt(values.clip(0.0))).T)


def _noise(
    loss: EquationLoss,
    residuals: Floats,
    fitted: Floats,
    influence: Floats,
    weighting: Whitening | None,
    spare: float,
    is_white: bool,
) -> Whitening:
    """The fit took `fitted` · `influence`ᵀ · e out of the noise e, after any `weighting`."""
    series, outputs = loss.series, loss.series.each_output()
    orders = [0] * len(outputs) if is_white else evident_orders(residuals, series)
    noise = whitening(residuals * np.sqrt(len(residuals) / spare), series, outputs, orders)
    if not max(orders) or not 0 < fitted.size <= _MOST_RESTORED_VALUES:
        return noise
    directions = weighting.colored(fitted) if weighting else fitted
    repeats = np.sqrt(np.sum(fitted**2, axis=0).clip(1.0))  # own starts share their columns
    for _ in range(_ROUNDS):
        root = noise.root(influence) / repeats
        lost = directions @ _square_root(root.T @ root).T
        noise = whitening(np.column_stack([residuals, lost]), series, outputs, orders)
    return noise
