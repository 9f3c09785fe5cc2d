"""The schedule of a static network whose first layer holds sines."""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.encoding import spans
from netfit_engine.graph import Graph
from netfit_engine.model.model import Structure
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.schedules.layered import StaticSchedule
from netfit_engine.training.split import Split

_LOWEST_FREQUENCY = 0.08
"""So slow a sine is nearly straight across its input's range."""


class FourierSchedule(StaticSchedule):
    """The columns take turns at the sines, whose frequencies rise evenly on a log scale. A column
    of categories gives each a random phase. Training is free to mix the columns."""

    def __init__(
        self,
        graph: Graph,
        network: Structure,
        split: Split,
        training: FilledTraining,
        frequency: float,
    ) -> None:
        super().__init__(graph, network, split, training)
        self._frequency = frequency

    def _first_weights(self, rng: np.random.Generator, gain: float) -> Floats:
        weights, count = super()._first_weights(rng, gain), self.graph.layers[0].size
        matrix = self.graph.matrix(weights, self.graph.links[0])
        matrix[:] = 0.0
        columns = spans(self.split.samples.input_codings)
        coded = columns[-1].stop if columns else 0  # the calendar's signals follow
        columns += [slice(signal, signal + 1) for signal in range(coded, self.graph.inputs)]
        lowest = min(_LOWEST_FREQUENCY, self._frequency)
        for turn, column in enumerate(rng.permutation(len(columns))[:count]):
            own = matrix[columns[column], turn :: len(columns)]
            signals, sines = own.shape
            if signals > 1:
                own[:] = rng.standard_normal(own.shape)
            else:
                places = (np.arange(sines) + rng.random(sines)) / sines
                own[:] = 2 * np.pi * lowest * (self._frequency / lowest) ** places
        weights[self.graph.bias_spans[0]] = rng.uniform(-np.pi, np.pi, count)
        return weights
