"""JᵀJ for several targets from that of one, where they share all that is not linear.

With one hidden layer and a linear output layer, output o's derivative by a weight of hidden unit i
is W[i, o] times a term that is the same for all outputs: the derivative of the hidden units' plain
sum. So each entry of JᵀJ is an entry for that sum, times a constant.
"""

from dataclasses import replace

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.dynamics.passes import GraphPasses
from netfit_engine.graph import INPUT
from netfit_engine.optimizers.curvature import suits_dual


def has_one_output_form(loss: GraphPasses) -> bool:
    graph, rows = loss.graph, loss.rows
    joins = sum(link.source != INPUT for link in graph.links)
    if graph.memory or graph.outputs == 1 or joins > 1 or len(graph.layers) != joins + 1:
        return False
    is_linear = graph.layers[-1].activation == "linear" and loss.likelihood.has_fixed_factor
    has_few_rows = suits_dual(loss.size, int(np.count_nonzero(rows.weights)), has_states=False)
    return is_linear and not has_few_rows and not rows.weights @ np.isnan(rows.targets).any(axis=1)


class OneOutput:
    """The network whose one output is that sum."""

    def __init__(self, loss: GraphPasses) -> None:
        whole = self._whole = loss.graph
        self.graph = replace(whole, layers=(*whole.layers[:-1], replace(whole.layers[-1], size=1)))
        self.rows = loss.rows._replace(targets=np.zeros((len(loss.rows.targets), 1)))
        self._hidden = int(loss.program.layers[-1]["weights"])
        self._taps = self.graph.weight_count - self._hidden

    def weights(self, whole: Floats) -> Floats:
        return np.append(whole[: self._hidden], np.ones(self._taps))

    def widened(self, matrix: Floats, whole: Floats) -> Floats:
        """JᵀJ of the whole network at its weights, from this one's."""
        graph, hidden = self._whole, self._hidden
        widened = np.zeros((graph.weight_count,) * 2, matrix.dtype)
        for output in range(graph.outputs):
            own = slice(hidden + output, None, graph.outputs)
            widened[own, own] = matrix[hidden:, hidden:]
        if hidden:
            (join,) = (link for link in graph.links if link.source != INPUT)
            by_unit = graph.matrix(whole, join).astype(matrix.dtype)
            by_weight = np.tile(by_unit, (hidden // len(by_unit), 1))
            shared, shape = by_unit @ by_weight.T, (-1, len(by_unit), hidden)
            corner = widened[:hidden, :hidden].reshape(shape, copy=False)
            np.multiply(matrix[:hidden, :hidden].reshape(shape), shared, out=corner)
            cross = (matrix[hidden:, None, :hidden] * by_weight.T.copy()).reshape(-1, hidden)
            widened[hidden:, :hidden], widened[:hidden, hidden:] = cross, cross.T
        return widened
