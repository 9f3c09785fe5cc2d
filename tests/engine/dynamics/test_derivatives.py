import numpy as np
import pytest
from scipy.special import softmax

from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics import gauss_newton, passes
from netfit_engine.dynamics.forward import simulate
from netfit_engine.dynamics.gauss_newton import GaussNewton
from netfit_engine.dynamics.graph_dynamics import BatchedLoss, GraphDynamics, GraphLoss
from netfit_engine.dynamics.history import state_after
from netfit_engine.dynamics.one_output import has_one_output_form
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.dynamics.structured import StructuredGram
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.narx import Narx
from netfit_engine.families.state_space import StateSpace
from netfit_engine.graph import INPUT
from netfit_engine.kernels.loss import rows_of
from netfit_engine.likelihoods.registry import likelihood_for
from tests.support.graphs import random_graph, random_weights

SMOOTH = [name for name in ACTIVATIONS if name != "relu"]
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
    rows = rows_of(
        rng.normal(size=(ROWS, graph.inputs)),
        targets,
        weights,
        likelihood_for("classification" if classifies else "regression", "auto"),
    )
    rollout = Rollout([range(ROWS)])
    if recurrent:
        sequences = [range(23), range(23, 26), range(26, ROWS)]
        horizon = [None, None, 1, 4][rng.integers(4)]
        rollout = Rollout(sequences, int(rng.choice([0, 3])), horizon, rng.random() < 0.5)
    loss = GraphLoss(graph, rows, rollout)
    states = rng.normal(size=loss.size - graph.weight_count)
    return loss, np.append(random_weights(rng, graph), states)


def outputs_along(loss, point):
    """Steps through the rollout one row at a time, as its documentation describes it."""
    graph, rows, rollout = loss.graph, loss.rows, loss.rollout
    weights, states = np.split(point, [graph.weight_count])
    outputs = []
    for number, sequence in enumerate(rollout.sequences):
        state = np.zeros(graph.state_size)
        if rollout.learns_states:
            state = states.reshape(len(rollout.sequences), -1)[number].copy()
        for step, row in enumerate(sequence):
            ahead = step - rollout.warmup
            if ahead <= 0 or (rollout.horizon and ahead % rollout.horizon == 0):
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
    if loss.likelihood.task == "regression":
        miss = outputs - targets
        return [np.sum(weights * term) for term in (miss**2 / 2, miss * change, change**2)]
    p = softmax(outputs, axis=1)
    centred = change - np.sum(p * change, axis=1, keepdims=True)
    terms = (-targets * np.log(p), (p - targets) * change, p * centred**2)
    return [np.sum(weights * term) for term in terms]


@pytest.fixture(params=["whole", "chunked"])
def _chunking(request, monkeypatch):
    if request.param == "chunked":
        monkeypatch.setattr(passes, "_TAPE_VALUES", 1)
        monkeypatch.setattr(passes, "_LONG_TAPE_VALUES", 1)
        monkeypatch.setattr(passes, "_LEAST_WORK", 1)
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
    if local.slope_at:
        others = rng.normal(size=loss.rows.targets.shape)
        np.testing.assert_allclose(
            local.slope_at(others), loss.gradient(point, cores, others)[1], atol=1e-9
        )
    assert direction @ (right - shift * direction) == pytest.approx(curvature, rel=1e-5)
    first = factor.solve(np.eye(loss.size)[0])[0]
    assert factor.inverse_diagonal()[0] == pytest.approx(first)


@pytest.mark.parametrize(
    "network",
    [
        Narx(hidden=[12], input_delays=[0, 30], output_delays=[1, 2, 19, 45]),
        Narx(hidden=[4, 3], output_delays=[24], internal_delays=[1, 18]),
        StateSpace(states=19, hidden=[]),
    ],
)
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_states_longer_than_a_window_are_carried(network, precision):
    rng, graph = np.random.default_rng(0), network.graph(2, 2)
    rows = rows_of(rng.normal(size=(500, 2)), rng.normal(size=(500, 2)), np.ones(500))
    loss, point = GraphLoss(graph, rows, Rollout([range(500)])), random_weights(rng, graph)
    local, direction = loss.quadratic(point, Cores(), precision), rng.normal(size=loss.size)
    np.testing.assert_allclose(local.gradient, loss.gradient(point, Cores())[1], atol=1e-9)
    change = (
        loss.outputs(point + 1e-6 * direction) - loss.outputs(point - 1e-6 * direction)
    ) / 2e-6
    assert local.curvature.matrix.dtype == precision
    np.testing.assert_allclose(local.slope_at(loss.outputs(point)), local.gradient, atol=1e-3)
    assert direction @ local.curvature.matrix @ direction == pytest.approx(np.sum(change**2), 1e-5)


@pytest.mark.parametrize("seed", range(20))
@np.errstate(all="ignore")
def test_an_overflow_leaves_no_trace_in_the_next_curvature(seed):
    loss, point = random_loss(np.random.default_rng(seed), recurrent=True)
    found = []
    for scale in (1.0, 1e200, np.nan, 1.0):
        local = loss.quadratic(scale * point, Cores())
        found.append(np.append(local.gradient, local.curvature.diagonal()))
    np.testing.assert_array_equal(found[0], found[-1])


@pytest.mark.parametrize("seed", range(20))
def test_the_dual_form_equals_the_plain_one(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    loss, point = random_loss(rng, recurrent=True)
    right, shift, found = rng.normal(size=loss.size), rng.uniform(0.5, 2, loss.size), []
    for is_dual in (False, True):
        monkeypatch.setattr(gauss_newton, "suits_dual", lambda *_, chosen=is_dual, **__: chosen)
        local = GaussNewton(loss)(point, Cores())
        found.append([local.gradient, local.curvature.factor(shift).solve(right)])
    np.testing.assert_allclose(*found, atol=1e-8)


@pytest.mark.parametrize("seed", range(20))
def test_the_structured_product_equals_the_plain_one(seed, monkeypatch):
    monkeypatch.setattr(gauss_newton, "is_worthwhile", lambda *_: False)
    monkeypatch.setattr(gauss_newton, "suits_dual", lambda *_, **__: False)
    loss, point = random_loss(np.random.default_rng(seed), recurrent=False)
    plain = GaussNewton(loss)(point, Cores())
    for precision, tolerance in ((np.float64, 1e-12), (np.float32, 1e-3)):
        value, gradient, curvature, _ = StructuredGram(loss)(point, Cores(), precision)
        np.testing.assert_allclose([value, *gradient], [plain.value, *plain.gradient], atol=1e-12)
        np.testing.assert_allclose(curvature.matrix, plain.curvature.matrix, atol=tolerance)


@pytest.mark.parametrize(
    ("network", "blank", "has_form"),
    [
        (Mlp(hidden=[5]), 0, True),
        (Mlp(hidden=[4], bypass=False, output_bias=False, activation="silu"), 0, True),
        (Mlp(hidden=[]), 0, True),
        (Mlp(hidden=[5]), 1, False),
        (Mlp(hidden=[5, 2]), 0, False),
        (Mlp(hidden=[5], output_activation="tanh"), 0, False),
    ],
)
def test_several_targets_have_their_curvature_from_one(network, blank, has_form):
    rng, graph = np.random.default_rng(0), network.graph(2, 3)
    targets, weights = rng.normal(size=(ROWS, 3)), np.arange(ROWS) % 3
    targets[blank, 1] = np.nan
    rows = rows_of(rng.normal(size=(ROWS, 2)), targets, weights)
    loss, point = GraphLoss(graph, rows, Rollout([range(ROWS)])), random_weights(rng, graph)
    assert has_one_output_form(loss) == has_form
    found, plain = loss.quadratic(point, Cores()), GaussNewton(loss)(point, Cores())
    np.testing.assert_allclose(found.curvature.matrix, plain.curvature.matrix, atol=1e-11)
    np.testing.assert_allclose([found.value, *found.gradient], [plain.value, *plain.gradient])


@pytest.mark.parametrize("outputs", [1, 6])
def test_the_number_of_threads_changes_no_bit(outputs):
    rng = np.random.default_rng(0)
    graph = Mlp(hidden=[30]).graph(8, outputs)
    rows = rows_of(rng.normal(size=(9000, 8)), rng.normal(size=(9000, outputs)), np.ones(9000))
    gauss_newton = GaussNewton(GraphLoss(graph, rows, Rollout([range(9000)])))
    point = random_weights(rng, graph)
    one, three = gauss_newton(point, Cores()), gauss_newton(point, Cores(lambda: 3))
    np.testing.assert_array_equal(one.curvature.matrix, three.curvature.matrix)
    np.testing.assert_array_equal(one.gradient, three.gradient)


def test_a_state_is_recovered_from_measurements():
    rng = np.random.default_rng(1)
    graph = StateSpace(states=2, hidden=[3]).graph(1, 1)
    weights, inputs = 2.5 * random_weights(rng, graph), rng.normal(size=(6, 1))
    run = simulate(graph, weights, inputs, np.array([0.4, -0.3]))
    fitted = state_after(GraphDynamics(graph), weights, inputs, run.outputs, mode="fit")
    np.testing.assert_allclose(fitted, run.state, atol=1e-7)
    assert not np.allclose(simulate(graph, weights, inputs).state, run.state, atol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_matrix_products_give_the_kernels_loss_and_gradient(seed, monkeypatch):
    monkeypatch.setattr("netfit_engine.dynamics.batch._ROWS", 13)
    rng = np.random.default_rng(seed)
    loss, point = random_loss(rng, recurrent=False)
    batched, scored = BatchedLoss(loss.graph, loss.rows, loss.rollout), loss.rows.weights > 0
    others = rng.normal(size=loss.rows.targets.shape)
    np.testing.assert_allclose(
        batched.outputs(point)[scored], loss.outputs(point)[scored], atol=1e-12
    )
    for arguments in ((point, Cores()), (point, Cores(lambda: 2), others)):
        actual, expected = (np.append(*each.gradient(*arguments)) for each in (batched, loss))
        np.testing.assert_allclose(actual, expected, atol=1e-10)

    value, gradient = loss.gradient(point, Cores())
    parts = loss.minibatches.gradients(point.astype(np.float32), 3, (seed,))
    total = sum(part.astype(float) for part in parts)
    np.testing.assert_allclose(total, gradient, atol=1e-5 * np.abs(gradient).max())
    assert loss.minibatches.estimate(point) == pytest.approx(value, rel=1e-5)
