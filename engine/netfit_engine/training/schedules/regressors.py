"""A network with its loop opened: a static one, whose inputs are the delayed measurements."""

from dataclasses import dataclass

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.graph import INPUT, Connection, Graph, Link
from netfit_engine.likelihoods.likelihood import WeightedRows

_MOST_VALUES = 4_000_000
_MOST_ROWS = 50_000
"""Regressors only serve to start training, so an even sample of the rows will do."""
_WIDE = 1000


def is_measured(graph: Graph, link: Link) -> bool:
    return link.source in (INPUT, graph.output_layer)


def regressor_rows(graph: Graph, links: list[Link], rows: WeightedRows) -> WeightedRows:
    """What the links read at each scored row, if it was all measured. Rows must start unscored
    for as long as the longest delay."""
    width = sum(graph.size(link.source) for link in links)
    scored: Ints = np.flatnonzero(rows.weights)
    most = max(min(_MOST_ROWS, _MOST_VALUES // max(width, 1)), 1)
    if len(scored) > most:
        scored = np.sort(np.random.default_rng(0).choice(scored, most, replace=False))
    parts = [
        (rows.inputs if link.source == INPUT else rows.targets)[scored - link.delay]
        for link in links
    ]
    inputs = np.hstack([np.empty((len(scored), 0)), *parts])
    whole = ~np.isnan(inputs).any(axis=1)
    scored = scored[whole]
    return WeightedRows(inputs[whole], rows.targets[scored], rows.weights[scored], rows.likelihood)


@dataclass(frozen=True)
class OpenLoop:
    graph: Graph
    rows: WeightedRows
    places: Ints
    """For each of its weights, the index of the same weight in the closed-loop graph."""


def open_loop(graph: Graph, rows: WeightedRows) -> OpenLoop | None:
    """None where hidden signals are delayed, or where layers read different measurements."""
    by_layer = [
        [link for link in graph.links if link.target == target and is_measured(graph, link)]
        for target in range(len(graph.layers))
    ]
    readings = {tuple((link.source, link.delay) for link in links) for links in by_layer if links}
    hidden = [link for link in graph.links if not is_measured(graph, link)]
    if len(readings) != 1 or not by_layer[0] or any(link.delay for link in hidden):
        return None
    connections, spans = [], []
    for target, links in enumerate(by_layer):
        own = [link for link in hidden if link.target == target]
        connections += [Connection(INPUT, target)] if links else []
        connections += [Connection(link.source, target) for link in own]
        spans += [link.span for link in links + own] + [graph.bias_spans[target]]
    regressors = regressor_rows(graph, by_layer[0], rows)
    opened = Graph(regressors.inputs.shape[1], graph.layers, tuple(connections))
    return OpenLoop(opened, regressors, np.r_[tuple(spans)].astype(np.int64))


def ridge(inputs: Floats, targets: Floats, strength: float = 1e-9) -> Floats:
    """Least-squares coefficients, with a penalty relative to the inputs' mean square."""
    rows, columns = inputs.shape
    if columns > max(rows, _WIDE):  # the same solution, from the smaller square
        gram = inputs @ inputs.T
        gram[np.diag_indices_from(gram)] += strength * gram.trace() / columns + 1e-300
        return np.asarray(inputs.T @ np.linalg.solve(gram, targets), np.float64)
    gram = inputs.T @ inputs
    gram[np.diag_indices_from(gram)] += strength * gram.trace() / len(gram) + 1e-300
    return np.asarray(np.linalg.solve(gram, inputs.T @ targets), np.float64)


def lagged(signals: Floats, rows: Ints, first: int, last: int) -> Floats:
    """For each row, the signals at those delays, side by side."""
    windows: Floats = signals.take(rows[:, None] - np.arange(first, last + 1), axis=0)
    return windows.reshape(len(rows), (last - first + 1) * signals.shape[1])
