"""Each network type as a graph."""

from itertools import pairwise

from netfit_engine.network.graph import INPUT, Connection, Graph, Layer
from netfit_engine.spec import Layered, Narx, StateSpace, Structure


def build_graph(network: Structure, inputs: int, outputs: int) -> Graph:
    if isinstance(network, StateSpace):
        return _state_space(network, inputs, outputs)
    return _layered(network, inputs, outputs)


def _layers(network: Layered, outputs: int) -> tuple[Layer, ...]:
    activations = network.activation
    if isinstance(activations, str):
        activations = [activations] * len(network.hidden)
    hidden = map(Layer, network.hidden, activations)
    return (*hidden, Layer(outputs, network.output_activation, network.output_bias))


def _layered(network: Layered, inputs: int, outputs: int) -> Graph:
    """Connections into a layer are ordered by source, which gives pyrenn's order of weights."""
    layers = _layers(network, outputs)
    last = len(layers) - 1
    narx = network if isinstance(network, Narx) else Narx()
    connections = []
    for target in range(last + 1):
        reads_regressors = target == 0 or (target == last and network.bypass)
        if reads_regressors:
            connections.append(Connection(INPUT, target, tuple(narx.input_delays)))
        if target > 0:
            connections.append(Connection(target - 1, target))
        for source in range(target, last + 1):
            delays = [] if (source, target) == (last, 0) else narx.internal_delays
            if source == last and reads_regressors:
                delays = list(dict.fromkeys(delays + narx.output_delays))
            connections.append(Connection(source, target, tuple(delays)))
    return Graph(inputs, layers, tuple(c for c in connections if c.delays))


def _state_space(network: StateSpace, inputs: int, outputs: int) -> Graph:
    """The hidden layers, then the next state, then the output."""
    hidden = [Layer(size, "tanh") for size in network.hidden]
    state, output = len(hidden), len(hidden) + 1
    connections = [Connection(*pair) for pair in pairwise(range(len(hidden)))]
    for target in sorted({0, state, output}):
        if target >= state or not network.linear_input:
            connections.append(Connection(INPUT, target))
        connections.append(Connection(state, target, (1,)))
    if hidden:
        connections += [Connection(state - 1, state), Connection(state - 1, output)]
    if network.integrator:
        connections.append(Connection(output, output, (1,)))
    layers = (*hidden, Layer(network.states, "linear"), Layer(outputs, "linear"))
    return Graph(inputs, layers, tuple(connections))
