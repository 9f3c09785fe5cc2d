"""The one network representation: layers joined by delayed connections.

At step t a layer's signal is

    activation(bias + Σ signal[source][t − delay] @ matrix)

summed over the links into it. Layers are computed in order, and the last one is the output.

The weights are one flat vector: layer by layer, each link's (source size, layer size) matrix in
row-major order, then the bias. The state is one flat vector too: for the input and then for each
layer, its signals at lags 1, 2, … up to the longest delay that reads it.
"""

from dataclasses import dataclass
from functools import cached_property

from netfit_engine.activations.registry import ActivationName
from netfit_engine.base.arrays import Floats

INPUT = -1
"""The `source` of a connection that reads the network's input."""


@dataclass(frozen=True)
class Layer:
    size: int
    activation: ActivationName
    bias: bool = True


@dataclass(frozen=True)
class Connection:
    source: int
    target: int
    delays: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Link:
    """One delay of a connection, with the place of its matrix among the weights."""

    source: int
    target: int
    delay: int
    span: slice


@dataclass(frozen=True)
class Graph:
    inputs: int
    layers: tuple[Layer, ...]
    connections: tuple[Connection, ...]

    def __post_init__(self) -> None:
        for connection in self.connections:
            source, target = connection.source, connection.target
            if not (INPUT <= source < len(self.layers) and 0 <= target < len(self.layers)):
                raise ValueError(f"the connection from {source} to {target} names no layer")
            if min(connection.delays, default=1) < (1 if source >= target else 0):
                raise ValueError(f"the connection from {source} to {target} reads the future")

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Every prediction looks its graph up in a cache."""
        return hash((self.inputs, self.layers, self.connections))

    @property
    def output_layer(self) -> int:
        return len(self.layers) - 1

    @property
    def outputs(self) -> int:
        return self.layers[-1].size

    @property
    def sources(self) -> range:
        """The input, then every layer."""
        return range(INPUT, len(self.layers))

    def size(self, source: int) -> int:
        return self.inputs if source == INPUT else self.layers[source].size

    @cached_property
    def _layout(self) -> tuple[tuple[Link, ...], tuple[slice, ...]]:
        links, biases, end = [], [], 0
        for target, layer in enumerate(self.layers):
            for connection in self.connections:
                count = self.size(connection.source) * layer.size
                if connection.target == target and count:
                    for delay in connection.delays:
                        links.append(
                            Link(connection.source, target, delay, slice(end, end + count))
                        )
                        end += count
            biases.append(slice(end, end + layer.size if layer.bias else end))
            end = biases[-1].stop
        return tuple(links), tuple(biases)

    @property
    def links(self) -> tuple[Link, ...]:
        return self._layout[0]

    @property
    def bias_spans(self) -> tuple[slice, ...]:
        """Each layer's bias among the weights; empty where it has none."""
        return self._layout[1]

    @cached_property
    def weight_count(self) -> int:
        return int(self.bias_spans[-1].stop)

    def matrix(self, weights: Floats, link: Link) -> Floats:
        """A view of the link's weights, shaped (source size, target size)."""
        return weights[link.span].reshape(-1, self.layers[link.target].size)

    @cached_property
    def lags(self) -> dict[int, int]:
        """For each source, the longest delay that reads it."""
        lags = dict.fromkeys(self.sources, 0)
        for link in self.links:
            lags[link.source] = max(lags[link.source], link.delay)
        return lags

    @cached_property
    def memory(self) -> int:
        """The longest delay; zero for a static network."""
        return max(self.lags.values())

    @cached_property
    def is_recurrent(self) -> bool:
        """Whether any layer's past is read."""
        return any(lag for source, lag in self.lags.items() if source != INPUT)

    @cached_property
    def state_spans(self) -> dict[int, slice]:
        spans, end = {}, 0
        for source, lag in self.lags.items():
            spans[source] = slice(end, end + lag * self.size(source))
            end = spans[source].stop
        return spans

    @cached_property
    def state_size(self) -> int:
        return int(self.state_spans[self.output_layer].stop)

    def past(self, state: Floats, source: int) -> Floats:
        """A view of one source's part of the state, shaped (lags, size), newest first."""
        return state[self.state_spans[source]].reshape(self.lags[source], self.size(source))
