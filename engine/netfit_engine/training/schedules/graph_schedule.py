"""What the schedules of all graphs share."""

import numpy as np

from netfit_engine.base.arrays import Ints
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.graph import INPUT, Graph
from netfit_engine.model.model import Structure
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.split import Split


class GraphSchedule(Schedule):
    def __init__(
        self, graph: Graph, network: Structure | None, split: Split, training: FilledTraining
    ) -> None:
        super().__init__(GraphDynamics(graph), network, split, training)
        self.graph, self.is_one_layer = graph, len(graph.layers) == 1 and not graph.memory


def weight_groups(graph: Graph) -> Ints:
    """Each signal that a hidden layer reads from outside has its own penalty, so irrelevant inputs
    and delays fade away (automatic relevance determination)."""
    groups, count = np.empty(graph.weight_count, np.int64), 0
    for link in graph.links:
        sources, units = graph.size(link.source), graph.layers[link.target].size
        if units > 2 and (link.source == INPUT or link.delay > 0):
            groups[link.span] = count + np.arange(sources).repeat(units)
            count += sources
        else:
            groups[link.span] = count
            count += 1
    for number, bias in enumerate(graph.bias_spans):
        groups[bias] = count + number
    return groups
