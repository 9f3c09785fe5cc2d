import numpy as np
import pytest
from scipy.special import softmax

from netfit_engine.kernels.loss import Rows
from netfit_engine.network import gauss_newton
from netfit_engine.network import loss as loss_module
from netfit_engine.network.builders import build_graph
from netfit_engine.network.cores import Cores
from netfit_engine.network.course import Course
from netfit_engine.network.forward import simulate
from netfit_engine.network.gauss_newton import GaussNewton
from netfit_engine.network.graph import INPUT
from netfit_engine.network.history import state_after
from netfit_engine.network.loss import Loss
from netfit_engine.network.structured import StructuredGram
from netfit_engine.spec import Mlp, StateSpace
from tests.support.graphs import random_graph, random_weights

SMOOTH = ("linear", "tanh", "sigmoid")
ROWS = 60


def random_loss(rng, *, recurrent):
    graph = random_graph(rng, recurrent=recurrent, activations=SMOOTH)
    classifies = graph.outputs > 1 and rng.random() < 0.4
    if classifies:
        targets = np.eye(graph.outputs)[rng.integers(graph.outputs, size=ROWS)]
        targets[rng.random(ROWS) < 0.1] = np.nan
    else:
        targets = rng.normal(size=(ROWS, graph.outputs))
        targets[rng.random(targets.shape) < 0.1] = np.nan
    weights = rng.uniform(0.5, 2, ROWS) * (rng.random(ROWS) > 0.1)
    rows = Rows(rng.normal(size=(ROWS, graph.inputs)), targets, weights, classifies)
    course = Course([range(ROWS)])
    if recurrent:
        sequences = [range(23), range(23, 26), range(26, ROWS)]
        horizon = [None, None, 1, 4][rng.integers(4)]
        course = Course(sequences, int(rng.choice([0, 3])), horizon, rng.random() < 0.5)
    loss = Loss(graph, rows, course)
    states = rng.normal(size=loss.size - graph.weight_count)
    return loss, np.append(random_weights(rng, graph), states)


def outputs_along(loss, point):
    """Steps through the course one row at a time, as its documentation describes it."""
    graph, rows, course = loss.graph, loss.rows, loss.course
    weights, states = np.split(point, [graph.weight_count])
    outputs = []
    for number, sequence in enumerate(course.sequences):
        state = np.zeros(graph.state_size)
        if course.learns_states:
            state = states.reshape(len(course.sequences), -1)[number].copy()
        for step, row in enumerate(sequence):
            ahead = step - course.warmup
            if ahead <= 0 or (course.horizon and ahead % course.horizon == 0):
                past = graph.past(state, graph.output_layer)[:step]
                measured = rows.targets[sequence.start : row][::-1][: len(past)]
                past[:] = np.where(np.isnan(measured), past, measured)
            output, state, _ = simulate(graph, weights, rows.inputs[row : row + 1], state)
            outputs.append(output[0])
    return np.array(outputs)


def expected_along(loss, point, direction):
    """The loss, its slope and its Gauss-Newton curvature in one direction."""
    outputs = outputs_along(loss, point)
    high, low = (outputs_along(loss, point + h * direction) for h in (1e-6, -1e-6))
    change, targets = (high - low) / 2e-6, loss.rows.targets
    weights = loss.rows.weights[:, None] * ~np.isnan(targets)
    targets = np.nan_to_num(targets)
    if not loss.rows.softmax:
        miss = outputs - targets
        return [np.sum(weights * term) for term in (miss**2 / 2, miss * change, change**2)]
    p = softmax(outputs, axis=1)
    centred = change - np.sum(p * change, axis=1, keepdims=True)
    terms = (-targets * np.log(p), (p - targets) * change, p * centred**2)
    return [np.sum(weights * term) for term in terms]


@pytest.fixture(params=["whole", "chunked"])
def _chunking(request, monkeypatch):
    if request.param == "chunked":
        monkeypatch.setattr(loss_module, "_TAPE_VALUES", 1)
        monkeypatch.setattr(loss_module, "_LONG_TAPE_VALUES", 1)
        monkeypatch.setattr(loss_module, "_LEAST_WORK", 1)
        monkeypatch.setattr(gauss_newton, "_LEAST_CHUNK_VALUES", 1)
        monkeypatch.setattr(gauss_newton, "_CHUNK_VALUES", 100)


@pytest.mark.usefixtures("_chunking")
@pytest.mark.parametrize("seed", range(60))
def test_derivatives_match_finite_differences(seed):
    rng = np.random.default_rng(seed)
    loss, point = random_loss(rng, recurrent=seed % 4 > 0)
    cores = Cores(lambda: 2)
    value, gradient = loss.gradient(point, cores)
    local = GaussNewton(loss)(point, cores)
    right, shift = rng.normal(size=loss.size), rng.uniform(0.5, 2, loss.size)
    if loss.learned_states:  # past inputs are given, not learned
        states = right[loss.graph.weight_count :].reshape(loss.learned_states, -1)
        states[:, loss.graph.state_spans[INPUT]] = 0.0
    factor = local.curvature.factor(shift)
    direction = factor.solve(right)

    expected, slope, curvature = expected_along(loss, point, direction)
    assert [value, local.value, loss.value(point, cores)] == pytest.approx([expected] * 3)
    assert gradient @ direction == pytest.approx(slope, rel=1e-5, abs=1e-6)
    np.testing.assert_allclose(local.gradient, gradient, atol=1e-9)
    np.testing.assert_allclose(loss.gradient(point, cores, loss.outputs(point))[1], gradient)
    assert direction @ (right - shift * direction) == pytest.approx(curvature, rel=1e-5)
    first = factor.solve(np.eye(loss.size)[0])[0]
    assert factor.inverse_diagonal()[0] == pytest.approx(first)


@pytest.mark.parametrize("seed", range(20))
def test_the_structured_product_equals_the_plain_one(seed, monkeypatch):
    monkeypatch.setattr(gauss_newton, "is_worthwhile", lambda *_: False)
    monkeypatch.setattr(gauss_newton, "_DUAL_SHARE", 0)
    loss, point = random_loss(np.random.default_rng(seed), recurrent=False)
    plain = GaussNewton(loss)(point, Cores()).curvature.matrix
    structured = StructuredGram(loss)
    np.testing.assert_allclose(structured(point, Cores(), np.float64), plain, atol=1e-12)
    np.testing.assert_allclose(structured(point, Cores(), np.float32), plain, atol=1e-3)


@pytest.mark.parametrize("outputs", [1, 6])
def test_the_number_of_threads_changes_no_bit(outputs):
    rng = np.random.default_rng(0)
    graph = build_graph(Mlp(hidden=[30]), 8, outputs)
    rows = Rows(rng.normal(size=(9000, 8)), rng.normal(size=(9000, outputs)), np.ones(9000), False)
    gauss_newton = GaussNewton(Loss(graph, rows, Course([range(9000)])))
    point = random_weights(rng, graph)
    one, three = gauss_newton(point, Cores()), gauss_newton(point, Cores(lambda: 3))
    np.testing.assert_array_equal(one.curvature.matrix, three.curvature.matrix)
    np.testing.assert_array_equal(one.gradient, three.gradient)


def test_a_state_is_recovered_from_measurements():
    rng = np.random.default_rng(1)
    graph = build_graph(StateSpace(states=2, hidden=[3]), 1, 1)
    weights, inputs = 2.5 * random_weights(rng, graph), rng.normal(size=(6, 1))
    run = simulate(graph, weights, inputs, np.array([0.4, -0.3]))
    fitted = state_after(graph, weights, inputs, run.outputs, mode="fit")
    np.testing.assert_allclose(fitted, run.state, atol=1e-7)
    assert not np.allclose(simulate(graph, weights, inputs).state, run.state, atol=1e-5)
