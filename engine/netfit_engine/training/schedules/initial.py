"""The weights that a run starts from."""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.graph import Graph
from netfit_engine.likelihoods.likelihood import WeightedRows
from netfit_engine.training.schedules.regressors import is_measured, regressor_rows, ridge

_BIAS_SPREAD = 0.5
_QUIET = 0.1
"""The gain of the output and of hidden feedback, so that a network starts near its linear part."""
_MOST_REGRESSORS = 1000


def uniform_weights(graph: Graph, rng: np.random.Generator) -> Floats:
    return rng.uniform(-0.5, 0.5, graph.weight_count)


def scaled_weights(graph: Graph, rng: np.random.Generator, gain: float = 1.0) -> Floats:
    """Each hidden unit's sum has a spread near `gain`, and the output starts small."""
    weights = rng.standard_normal(graph.weight_count)
    for target, bias in enumerate(graph.bias_spans):
        links = [link for link in graph.links if link.target == target]
        fan_in = sum(graph.size(link.source) for link in links)
        is_output = target == graph.output_layer
        for link in links:
            feeds_back = link.delay and not is_measured(graph, link)
            weights[link.span] *= (_QUIET if is_output or feeds_back else gain) / fan_in**0.5
        weights[bias] *= 0.0 if is_output else _BIAS_SPREAD * gain
    return weights


def linear_part(graph: Graph, rows: WeightedRows) -> Floats | None:
    """The least-squares weights of the measured links into the output, with NaN for the rest."""
    output = graph.output_layer
    links = [link for link in graph.links if link.target == output and is_measured(graph, link)]
    width = sum(graph.size(link.source) for link in links)
    if graph.layers[-1].activation != "linear" or not 0 < width <= _MOST_REGRESSORS:
        return None
    inputs, targets, row_weights, _ = regressor_rows(graph, links, rows)
    whole = ~np.isnan(targets).any(axis=1)
    # Nearly as many columns as rows would fit their noise, and leave no error to learn from.
    if whole.sum() <= (width if graph.memory else 2 * width):
        return None
    if graph.layers[-1].bias:
        inputs = np.column_stack([inputs, np.ones(len(inputs))])
    root = np.sqrt(row_weights[whole, None])
    weights = np.full(graph.weight_count, np.nan)
    places = np.r_[(*(link.span for link in links), graph.bias_spans[-1])].astype(np.int64)
    weights[places] = ridge(root * inputs[whole], root * targets[whole], 1e-7).ravel()
    return weights
