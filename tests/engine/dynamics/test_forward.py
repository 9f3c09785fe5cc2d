import numpy as np
import pytest
from scipy.special import expit

from netfit_engine.dynamics.forward import linearize, simulate
from netfit_engine.families.narx import Narx
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from tests.support.graphs import random_graph, random_weights

FUNCTIONS = {
    "linear": lambda x: x,
    "tanh": np.tanh,
    "sigmoid": expit,
    "relu": lambda x: np.maximum(x, 0),
    "sin": np.sin,
    "silu": lambda x: x * expit(x),
}


def plain_run(graph, weights, inputs):
    signals = {source: np.zeros((len(inputs), graph.size(source))) for source in graph.sources}
    signals[INPUT] = inputs
    for step in range(len(inputs)):
        for target, layer in enumerate(graph.layers):
            summed = weights[graph.bias_spans[target]] if layer.bias else np.zeros(layer.size)
            for link in graph.links:
                if link.target == target and link.delay <= step:
                    source = signals[link.source][step - link.delay]
                    summed = summed + source @ graph.matrix(weights, link)
            signals[target][step] = FUNCTIONS[layer.activation](summed)
    return [signals[layer] for layer in range(len(graph.layers))]


@pytest.mark.parametrize("seed", range(30))
def test_a_run_equals_the_definition_whole_and_in_parts(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, recurrent=seed % 3 > 0)
    weights, inputs = random_weights(rng, graph), rng.normal(size=(150, graph.inputs))
    expected = plain_run(graph, weights, inputs)

    layers = simulate(graph, weights, inputs, keep_layers=True).layers
    for actual, wanted in zip(layers, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-12)
    first = simulate(graph, weights, inputs[:2])
    second = simulate(graph, weights, inputs[2:], first.state)
    np.testing.assert_array_equal(np.vstack([first.outputs, second.outputs]), layers[-1])


@pytest.mark.parametrize("seed", range(10))
def test_matrix_products_give_what_the_kernel_gives(seed, monkeypatch):
    monkeypatch.setattr("netfit_engine.dynamics.batch._PRODUCT_WEIGHTS", 0)
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, recurrent=False)
    weights, inputs = random_weights(rng, graph), rng.normal(size=(600, graph.inputs))
    stepped = simulate(graph, weights, inputs, keep_layers=True).outputs
    np.testing.assert_allclose(simulate(graph, weights, inputs).outputs, stepped, atol=1e-13)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_activations_are_exact_to_rounding(activation):
    graph = Graph(1, (Layer(1, activation, bias=False),), (Connection(INPUT, 0),))
    magnitudes = np.concatenate([np.geomspace(1e-300, 690, 5000), np.linspace(0, 20, 5000)])
    x = np.concatenate([magnitudes, -magnitudes, [np.nan, 1e300]])[:, None]
    outputs = simulate(graph, np.ones(1), x).outputs
    np.testing.assert_allclose(outputs, FUNCTIONS[activation](x), rtol=1e-15)


def test_the_sine_and_its_slope_are_exact_to_rounding():
    graph = Graph(1, (Layer(1, "sin", bias=False),), (Connection(INPUT, 0),))
    magnitudes = np.concatenate([np.geomspace(1e-300, 1e8, 5000), np.arange(2000) * np.pi / 4])
    x = np.concatenate([magnitudes, -magnitudes, [np.nan]])[:, None]
    local = linearize(graph, np.ones(1), x)
    np.testing.assert_allclose(local.outputs, np.sin(x), rtol=1e-15, atol=1e-20)
    np.testing.assert_allclose(local.d[:, 0], np.cos(x), rtol=1e-15, atol=1e-20)
    assert np.abs(simulate(graph, np.ones(1), np.array([[1e17], [-1e300]])).outputs).max() <= 1


def test_measured_outputs_are_fed_back_where_they_exist():
    graph = Narx(hidden=[], input_delays=[0, 1], output_delays=[1]).graph(1, 1)
    weights, impulse = np.array([1, 2, 0.5, 0]), np.array([[1.0], [0], [0]])
    assert simulate(graph, weights, impulse).outputs.ravel().tolist() == [1, 2.5, 1.25]
    measured = np.array([[4.0], [np.nan], [0]])
    assert simulate(graph, weights, impulse, measured=measured).outputs.ravel().tolist() == [
        1,
        4,
        2,
    ]


def test_wrong_shapes_never_reach_a_kernel():
    graph = Narx(hidden=[2], output_delays=[1]).graph(1, 1)
    with pytest.raises(ValueError, match="do not fit"):
        simulate(graph, np.zeros(graph.weight_count), np.zeros((3, 2)))


@pytest.mark.parametrize("seed", range(20))
def test_linearization_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, recurrent=seed % 4 > 0)
    weights, inputs = random_weights(rng, graph), rng.normal(size=(4, graph.inputs))
    local = linearize(graph, weights, inputs, rng.normal(size=graph.state_size))
    state_change, input_change = rng.normal(size=graph.state_size), rng.normal(size=graph.inputs)
    high, low = (
        simulate(graph, weights, inputs[3:] + h * input_change, local.states[3] + h * state_change)
        for h in (1e-6, -1e-6)
    )
    next_state = local.a[3] @ state_change + local.b[3] @ input_change
    output = local.c[3] @ state_change + local.d[3] @ input_change
    np.testing.assert_allclose(next_state, (high.state - low.state) / 2e-6, atol=1e-7)
    np.testing.assert_allclose(output, (high.outputs - low.outputs)[0] / 2e-6, atol=1e-7)
