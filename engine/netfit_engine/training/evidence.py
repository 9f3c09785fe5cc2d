"""Bayesian regularisation (MacKay 1992; Foresee and Hagan 1997).

The weights of a group g have a Gaussian prior, which adds ½ α_g |w_g|² to the loss. With H = JᵀJ,
the data determine γ_g = Σ (1 − α_g [(H + diag α)⁻¹]ᵢᵢ) of the group's weights. The evidence is
highest where the noise variance is σ² = SSE / (N − Σγ) and α_g = σ² γ_g / |w_g|².

Each signal that a hidden layer reads from outside has its own group, so irrelevant inputs and
delays fade away (automatic relevance determination).
"""

import numpy as np

from netfit_engine.arrays import Floats, Ints
from netfit_engine.network.graph import INPUT, Graph
from netfit_engine.network.loss import Loss
from netfit_engine.optimizers.curvature import Curvature

_PSEUDO_COUNT = 0.1
_PSEUDO_SQUARES = 0.01
"""Each group also counts a fraction of an imagined weight, which bounds its penalty."""


def weight_groups(graph: Graph) -> Ints:
    groups, count = np.empty(graph.weight_count, np.int64), 0
    for link in graph.links:
        sources, units = graph.size(link.source), graph.layers[link.target].size
        apart = units > 2 and (link.source == INPUT or link.delay > 0)
        groups[link.span] = count + np.arange(sources).repeat(units) * apart
        count += sources if apart else 1
    for number, bias in enumerate(graph.bias_spans):
        groups[bias] = count + number
    return groups


def reestimate(
    groups: Ints,
    point: Floats,
    penalties: Floats,
    curvature: Curvature,
    squared_error: float | None,
    count: float,
    caution: float,
) -> Floats:
    """The next penalties. `squared_error` is None for cross-entropy, which has no noise level.

    Parameters past the groups are initial states, whose prior has unit variance.
    """
    size = len(groups)
    try:
        variances = curvature.factor(penalties).inverse_diagonal()[:size]
    except np.linalg.LinAlgError:
        return penalties
    determined = np.bincount(groups, np.clip(1.0 - penalties[:size] * variances, 0.0, 1.0))
    noise = caution
    if squared_error is not None:
        noise *= squared_error / max(count - determined.sum(), 0.05 * count)
    squares = np.bincount(groups, point[:size] ** 2)
    by_group = noise * (determined + _PSEUDO_COUNT) / (squares + _PSEUDO_SQUARES)
    return np.append(by_group[groups], np.full(len(point) - size, noise))


def correlation_time(loss: Loss, point: Floats) -> float:
    """The number of neighbouring residuals that carry the evidence of one independent one."""
    if loss.rows.softmax:
        return 1.0
    residuals = np.nan_to_num(loss.outputs(point) - loss.rows.targets)[loss.rows.weights > 0]
    lagged, squares = np.vdot(residuals[1:], residuals[:-1]), np.vdot(residuals, residuals)
    correlation = min(max(float(lagged / squares), 0.0), 0.999) if 0 < squares < np.inf else 0.0
    return (1.0 + correlation) / (1.0 - correlation)
