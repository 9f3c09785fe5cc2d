"""Adam, and the Fourier networks that it trains."""

import numpy as np
import pytest

from netfit_engine.base.errors import Diverged, InvalidInput
from netfit_engine.formats import weight_json
from netfit_engine.optimizers.adam import Adam
from netfit_engine.optimizers.interface import Progress
from tests.support.plans import planned_samples
from tests.support.tables import table
from tests.support.training import plant, predicted, rmse, stairs, surface, train


class Bowl:
    """Half the squared distance of the weights from each row's centre."""

    def __init__(self, centres, penalty):
        self.centres, self.rows, self.minibatches = centres, len(centres), self
        self.fan_ins, self.penalties = np.full((2, centres.shape[1]), [[4.0], [penalty]])

    def gradients(self, weights, count, seed):
        return ((weights - self.centres[n::count]).sum(0, np.float32) for n in range(count))

    def estimate(self, point):
        return 0.5 * np.sum((point - self.centres) ** 2)


def descend(optimizer, bowl, epochs):
    point, state = np.zeros(bowl.centres.shape[1]), None
    for _ in range(epochs):
        point, _, state = optimizer.step(bowl, point, state, Progress(0.0, 0, (0,), False))
    return point, state


def test_the_steps_are_those_of_the_paper_after_a_warm_up():
    bowl = Bowl(np.random.default_rng(0).normal(1, 1, (40, 3)), penalty=2.0)
    weights, mean, square = np.zeros((3, 3))
    for step in range(1, 51):
        slope = (weights - bowl.centres[(step - 1) % 5 :: 5]).mean(0) + 2.0 * weights / 40
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        change = mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
        weights = weights - 0.01 * min(step / 30, 1) * change
    _, state = descend(Adam(learning_rate=0.01, batch_size=8), bowl, epochs=10)
    np.testing.assert_allclose(state.weights, weights, rtol=1e-4)


def test_the_average_settles_at_the_penalised_minimum():
    bowl = Bowl(np.random.default_rng(0).normal(1, 1, (400, 3)), penalty=100.0)
    point, _ = descend(Adam(), bowl, epochs=100)
    np.testing.assert_allclose(point, bowl.centres.sum(0) / 500, atol=2e-3)


def test_a_fourier_network_follows_steps_that_a_tanh_network_smooths_over():
    new, errors = stairs(500, seed=1), {}
    for kind in ("mlp", "fourier"):
        training = {"restarts": 1, "loss": "squared"}
        model = train(stairs(1500), network={"type": kind}, training=training).model
        loaded = weight_json.load(weight_json.dump(model))
        outputs = predicted(loaded, np.column_stack([new["a"], new["b"]])).outputs
        errors[kind] = rmse(outputs, new["y"])
    assert errors["fourier"] < min(0.3, errors["mlp"] / 2)


def test_it_classifies_by_categories_and_numbers():
    rng = np.random.default_rng(0)
    kind, x = rng.integers(3, size=900), rng.uniform(0, 3, 900)
    columns = {
        "kind": [f"k{k}" for k in kind],
        "x": x,
        "y": np.where(kind == x // 1, "a", "b").tolist(),
    }
    training = {"restarts": 1, "max_iterations": 40}
    outcome = train(columns, network={"type": "fourier", "features": 24}, training=training)
    assert outcome.metrics["targets"]["y"]["accuracy"] > 0.97


def test_a_fourier_model_goes_on_with_adam_unless_told_otherwise():
    brief = {"max_iterations": 1, "restarts": 1}
    model = train(surface(), network={"frequency": 1}, training=brief).model
    for training, algorithm in (({}, "adam"), ({"algorithm": "lbfgs"}, "lbfgs")):
        plan, _ = planned_samples(table(**surface()), initial=model, training=training)
        assert plan.method.training.algorithm == algorithm


def test_time_steps_are_refused():
    with pytest.raises(InvalidInput, match="only static"):
        train(plant(), network={"output_delays": [1]}, training={"algorithm": "adam"})


def test_a_rate_that_overflows_is_named():
    with pytest.raises(Diverged, match="learning_rate"):
        train(surface(), network={"type": "fourier"}, training={"learning_rate": 1e12})
