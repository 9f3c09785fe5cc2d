"""A static graph's pass over many rows at once, as matrix products.

Weights that outgrow the fastest cache are better shared among rows than read again for each.
"""

from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.lanes import LANES
from netfit_engine.dynamics.loss import NO_OUTPUTS
from netfit_engine.graph import INPUT, Graph
from netfit_engine.kernels.activations import CODES
from netfit_engine.kernels.batches import fire, score, through_slopes
from netfit_engine.likelihoods.likelihood import WeightedRows
from netfit_engine.optimizers.interface import Precision

_PRODUCT_WEIGHTS = 4000
_ROWS = 512
_MOST_SIGNALS = 2**21


def suits_batches(graph: Graph) -> bool:
    return not graph.memory and graph.weight_count > _PRODUCT_WEIGHTS


def batch_rows(graph: Graph) -> int:
    """Very wide layers get fewer rows at a time."""
    return min(_ROWS, _MOST_SIGNALS // sum(map(graph.size, graph.sources)) + 1)


class _Layer(NamedTuple):
    activation: int
    matrices: list[tuple[int, Floats]]
    """By their sources."""
    bias: Floats


def _layers(graph: Graph, weights: Floats) -> list[_Layer]:
    """Views of the weights."""
    layers = [
        _Layer(CODES[layer.activation], [], weights[bias])
        for layer, bias in zip(graph.layers, graph.bias_spans, strict=True)
    ]
    for link in graph.links:
        layers[link.target].matrices.append((link.source, graph.matrix(weights, link)))
    return layers


def _matrix(rows: int, columns: int, precision: Precision) -> Floats:
    return np.zeros(rows * columns + LANES, precision)[:-LANES].reshape(rows, columns)


class Batch:
    """Runs up to `rows` rows at a time, in the precision of `weights` and with what they hold at
    that time. Its caller keeps BLAS on one thread."""

    def __init__(self, graph: Graph, weights: Floats, rows: int) -> None:
        if graph.memory or weights.shape != (graph.weight_count,):
            raise ValueError("the graph must be static, and the weights must fit it")
        weights = np.require(weights, requirements=["C", "W"])
        self._layers, self._precision = _layers(graph, weights), weights.dtype.type
        self._room = [_matrix(rows, layer.size, self._precision) for layer in graph.layers]
        self._slopes = [np.empty((0, 0), self._precision)] * len(graph.layers)
        self._signals: dict[int, Floats] = {}

    def forward(self, inputs: Floats) -> Floats:
        """The outputs, until the next call."""
        signals = self._signals
        signals[INPUT] = np.asarray(inputs, self._precision)
        for target, (activation, matrices, bias) in enumerate(self._layers):
            sums = signals[target] = self._room[target][: len(inputs)]
            if matrices:
                np.dot(signals[matrices[0][0]], matrices[0][1], out=sums)
            else:
                sums.fill(0.0)
            for source, matrix in matrices[1:]:
                sums += np.dot(signals[source], matrix)
            fire(activation, sums, bias, self._slopes[target])
        return sums


class ScoredBatch(Batch):
    """Also gives the loss of some of these rows, and its gradient."""

    def __init__(self, graph: Graph, weights: Floats, rows: int, data: WeightedRows) -> None:
        super().__init__(graph, weights, rows)
        self._data, self._miss = data, np.empty(graph.outputs)
        self._slopes, self._adjoints = (
            [_matrix(rows, layer.size, self._precision) for layer in graph.layers] for _ in range(2)
        )
        self._gradient = np.zeros(len(weights), self._precision)
        self._gradients = _layers(graph, self._gradient)

    def value(self, numbers: Ints, outputs: Floats = NO_OUTPUTS) -> float:
        """Also fills these rows of `outputs`, where that is given."""
        own = self.forward(self._data.inputs.take(numbers, axis=0))
        if len(outputs):
            outputs[numbers] = own
        return self._score(numbers, own)

    def gradient(self, numbers: Ints, outputs: Floats = NO_OUTPUTS) -> tuple[float, Floats]:
        """As `Loss.gradient`. The array is valid until the next call."""
        value = self.value(numbers)
        if len(outputs):
            self._score(numbers, outputs[numbers])
        self._backward(len(numbers))
        return value, self._gradient

    def _score(self, numbers: Ints, outputs: Floats) -> float:
        outputs = np.ascontiguousarray(outputs, np.float64)
        return score(self._data, numbers, outputs, self._miss, self._adjoints[-1])

    def _backward(self, count: int) -> None:
        adjoints = {len(self._layers) - 1: self._adjoints[-1][:count]}
        for target in reversed(range(len(self._layers))):
            if (deltas := adjoints.get(target)) is None:  # it does not reach the output
                continue
            gradient = self._gradients[target]
            through_slopes(deltas, self._slopes[target], gradient.bias)
            for source, by_matrix in gradient.matrices:
                np.dot(self._signals[source].T, deltas, out=by_matrix)
            for source, matrix in self._layers[target].matrices:
                if source in adjoints:
                    adjoints[source] += np.dot(deltas, matrix.T)
                elif source != INPUT:
                    adjoints[source] = np.dot(deltas, matrix.T, out=self._adjoints[source][:count])
