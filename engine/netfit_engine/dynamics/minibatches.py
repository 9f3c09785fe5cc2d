"""A static graph's rows in random minibatches."""

from collections.abc import Iterator

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.interruption import check
from netfit_engine.dynamics.batch import ScoredBatch, batch_rows
from netfit_engine.graph import Graph
from netfit_engine.likelihoods.likelihood import WeightedRows

_SAMPLED_SHARE = 1 / 16
_LEAST_SAMPLED = 256


class GraphMinibatches:
    def __init__(self, graph: Graph, data: WeightedRows) -> None:
        self._graph, self._data, self._most_rows = graph, data, batch_rows(graph)
        self._scored = np.flatnonzero(data.weights)
        self.rows, self.fan_ins = len(self._scored), _fan_ins(graph)
        size = max(int(_SAMPLED_SHARE * self.rows), min(_LEAST_SAMPLED, self.rows))
        self._sample = np.random.default_rng(0).choice(self._scored, size, replace=False)
        self._sampled_weight = data.weights[self._sample].sum() / (data.weights.sum() or 1.0)

    def _pieces(self, numbers: Ints) -> Iterator[Ints]:
        for start in range(0, len(numbers), self._most_rows):
            check()
            yield numbers[start : start + self._most_rows]

    def gradients(self, weights: Floats, count: int, seed: tuple[int, ...]) -> Iterator[Floats]:
        order = np.random.default_rng(seed).permutation(self._scored)
        most = min(-(-self.rows // count), self._most_rows)
        batch = ScoredBatch(self._graph, weights, most, self._data)
        for number in range(count):
            pieces = self._pieces(order[number::count].copy())
            gradient = batch.gradient(next(pieces))[1]
            for piece in pieces:
                gradient = gradient.copy() + batch.gradient(piece)[1]
            yield gradient

    def estimate(self, point: Floats) -> float:
        most = min(len(self._sample), self._most_rows)
        batch = ScoredBatch(self._graph, point.astype(np.float32), most, self._data)
        return float(sum(map(batch.value, self._pieces(self._sample))) / self._sampled_weight)


def _fan_ins(graph: Graph) -> Floats:
    by_layer = np.zeros(len(graph.layers))
    for link in graph.links:
        by_layer[link.target] += graph.size(link.source)
    ends = [span.stop for span in graph.bias_spans]
    return np.maximum(by_layer, 1.0).repeat(np.diff(ends, prepend=0))
