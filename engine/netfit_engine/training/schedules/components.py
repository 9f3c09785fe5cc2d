"""The schedule of a plain regression on nearly as many columns as rows, or more.

So many columns usually measure a few causes, as a spectrum does. The regression therefore reads the
leading principal components beside the columns, and the evidence sets a penalty for each of the
two. That spans ridge regression and regression on the components. A member has their sum.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.dynamics.loss import Loss
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.graph import Graph
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.run import Stage
from netfit_engine.training.schedules.layered import StaticSchedule
from netfit_engine.training.split import Split

_COMPONENTS = 32
_ROWS_FOR_A_COLUMN = 3
_MOST_ROWS = 3000
_LINEAR = Stage(name="linear")


def suits_components(graph: Graph, split: Split, training: FilledTraining) -> bool:
    has_evidence = training.regularization == "bayesian" and training.algorithm == "lm"
    is_wide = len(split.samples.targets) < min(_ROWS_FOR_A_COLUMN * graph.inputs, _MOST_ROWS)
    return len(graph.layers) == 1 and has_evidence and is_wide and graph.inputs > _COMPONENTS


class ComponentSchedule(StaticSchedule):
    """A point holds the components' weights, and then a member's."""

    @cached_property
    def _axes(self) -> Floats:
        """(inputs, components). Those with less than the mean variance are zero."""
        inputs = self.rows.inputs[self.rows.weights > 0]
        inputs = inputs - inputs.mean(axis=0)
        variances, scores = eigh(inputs @ inputs.T)
        mean = variances.sum() / min(inputs.shape)
        leading = np.flatnonzero(variances > mean)[::-1][:_COMPONENTS]
        axes = np.zeros((self.graph.inputs, _COMPONENTS))
        axes[:, : len(leading)] = inputs.T @ scores[:, leading] / np.sqrt(variances[leading])
        return axes

    def _new_loss(self, stage: Stage) -> Loss:
        graph, inputs = self.graph, self.rows.inputs
        wider = Graph(_COMPONENTS + graph.inputs, graph.layers, graph.connections)
        rows = self.rows._replace(inputs=np.hstack([inputs @ self._axes, inputs]))
        return GraphDynamics(wider).loss(rows, Rollout(self.sequences))

    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        rest = weights.copy()
        matrix = self.graph.matrix(rest, self.graph.links[0])
        along = self._axes.T @ matrix
        matrix -= self._axes @ along
        return _LINEAR, np.append(along, rest)

    def weights(self, stage: Stage, point: Floats) -> Floats:
        along, weights = np.split(point.copy(), [_COMPONENTS * self.graph.outputs])
        matrix = self.graph.matrix(weights, self.graph.links[0])
        matrix += self._axes @ along.reshape(_COMPONENTS, -1)
        return weights

    def groups(self, stage: Stage) -> Ints:
        rows = [_COMPONENTS, self.graph.inputs, int(self.graph.layers[0].bias)]
        return np.repeat([0, 1, 2], self.graph.outputs * np.array(rows))
