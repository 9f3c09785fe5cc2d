"""Randomly drawn networks for property tests."""

from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.graph import INPUT, Connection, Graph, Layer


def random_graph(rng, *, recurrent, activations=None):
    """One to four layers of 1 to 11 units with any activations, skips, delays and feedback."""
    activations = activations or list(ACTIVATIONS)
    layers = tuple(
        Layer(
            int(rng.choice([1, 1, 2, 3, 8, 11])), str(rng.choice(activations)), rng.random() < 0.8
        )
        for _ in range(rng.integers(1, 5))
    )
    last = len(layers) - 1
    connections = []
    for target in range(last + 1):
        for source in range(INPUT, last + 1):
            forwards = source < target
            required = source == target - 1 or (recurrent and (source, target) == (last, 0))
            if not (required or rng.random() < 0.3) or not (forwards or recurrent):
                continue
            delays = [0] if forwards else []
            if recurrent and (not forwards or rng.random() < 0.5):
                delays += rng.choice([1, 2, 3, 5], rng.integers(1, 3), replace=False).tolist()
            connections.append(Connection(source, target, tuple(delays)))
    return Graph(int(rng.integers(1, 4)), layers, tuple(connections))


def random_weights(rng, graph):
    """Small enough on the feedback paths for runs to stay finite."""
    weights = rng.uniform(-0.7, 0.7, graph.weight_count)
    for link in graph.links:
        if link.source != INPUT:
            weights[link.span] *= (0.3 if link.delay else 1.0) / graph.size(link.source) ** 0.5
    return weights
