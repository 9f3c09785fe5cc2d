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
        self._repeats = np.repeat([1, whole.outputs], [self._hidden, self._taps])

    def weights(self, whole: Floats) -> Floats:
        return np.append(whole[: self._hidden], np.ones(self._taps))

    def widened(self, matrix: Floats, whole: Floats) -> Floats:
        """JᵀJ of the whole network at its weights, from this one's."""
        graph = self._whole
        to_outputs = [graph.matrix(whole, link) for link in graph.links if link.source != INPUT]
        parts = [np.tile(weights, (self._hidden // len(weights), 1)) for weights in to_outputs]
        parts.append(np.tile(np.eye(graph.outputs), (self._taps, 1)))
        by_output = np.vstack(parts, dtype=matrix.dtype)
        widened: Floats = by_output @ by_output.T.copy()
        widened *= matrix.repeat(self._repeats, axis=1).repeat(self._repeats, axis=0)
        return widened
