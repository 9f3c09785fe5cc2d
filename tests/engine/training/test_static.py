import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from netfit_engine.base.errors import Diverged
from netfit_engine.fitting.serial import SERIAL_NOTE
from tests.support.training import Host, plant, predicted, rmse, surface, train

MLP = {"type": "mlp", "hidden": [6]}
XOR = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
CORNERS = [[0, 0], [0, 1], [1, 0], [1, 1]]
ALGORITHMS = ["lm", "bfgs", "lbfgs", "backprop"]


def inputs_of(data):
    return np.column_stack([data["a"], data["b"]])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_learns_a_surface(algorithm):
    training = {"algorithm": algorithm, "restarts": 2, "max_iterations": 150}
    model, fresh = train(surface(), network=MLP, training=training).model, surface(seed=1, noise=0)
    assert rmse(predicted(model, inputs_of(fresh)).outputs, fresh["y"]) < 0.12


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_classifies_with_validation(algorithm):
    data = surface()
    labels = ["yes" if y > 0 else "no" for y in data["y"]]
    training = {"algorithm": algorithm, "restarts": 2, "validation": 0.2}
    model = train(data | {"y": labels}, network=MLP, training=training).model
    assert list(predicted(model, [[1, 1], [1, -1], [-1, 1]]).labels) == ["yes", "no", "no"]


def test_xor_is_learned_from_every_seed():
    for seed in range(50):
        model = train(XOR, network={"type": "mlp", "hidden": [2]}, training={"seed": seed}).model
        np.testing.assert_allclose(predicted(model, CORNERS).outputs.ravel(), XOR["y"], atol=0.1)


@pytest.mark.parametrize("algorithm", ["lm", "bfgs", "lbfgs"])
def test_an_exact_fit_with_no_goal_ends_by_itself(algorithm):
    x = np.arange(30.0)
    training = {"algorithm": algorithm, "error_goal": 0, "max_iterations": 10**6}
    outcome = train({"x": x, "y": 2 * x + 1}, network=MLP | {"hidden": []}, training=training)
    assert outcome.stop_reason in ("converged", "error_goal")
    assert predicted(outcome.model, [100]).outputs[0, 0] == pytest.approx(201)


def test_constant_and_repeated_columns_train():
    data = surface(60)
    columns = {"a": data["a"], "twin": data["a"], "flat": np.ones(60), "y": np.full(60, 7.0)}
    model = train(columns, inputs=["a", "twin", "flat"], network=MLP).model
    assert predicted(model, [[0.3, 0.3, 1]]).outputs[0, 0] == pytest.approx(7, abs=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e9, 0), (1, 1e6)])
def test_a_target_s_scale_changes_nothing(scale, offset):
    data = surface()
    request = {"targets": ["y", "z"], "network": MLP, "training": {"restarts": 1}}
    unit, scaled = (
        train(data | {"z": data["a"] ** 2 * s + o}, **request).metrics["targets"]
        for s, o in ((1, 0), (scale, offset))
    )
    assert scaled["z"]["rmse"] / scale == pytest.approx(unit["z"]["rmse"], rel=0.01)
    assert scaled["y"]["rmse"] == pytest.approx(unit["y"]["rmse"], rel=0.01)


def test_row_weights_weigh_the_error():
    columns = {"x": [1, 1], "y": [0, 1], "w": [3, 1]}
    request = {"inputs": ["x"], "network": MLP, "training": {"regularization": 0}}
    model = train(columns, roles={"weight_column": "w"}, **request).model
    assert predicted(model, [1]).outputs[0, 0] == pytest.approx(0.25, abs=1e-6)


def test_a_huge_learning_rate_fails_as_diverged():
    with pytest.raises(Diverged, match="Lower learning_rate"):
        train(surface(), network=MLP, training={"algorithm": "backprop", "learning_rate": 1e6})


def test_five_rows_can_hold_one_out():
    host = Host()
    columns = {"x": [0, 1, 2, 3, 4], "y": [1, 3, 5, 7, 9]}
    model = train(columns, host=host, network=MLP, training={"validation": 0.1}).model
    assert host.history[-1].validation_error < 0.1
    assert model.held_out_errors.shape == (1, 1)


def test_validation_stops_overfitting_and_keeps_the_best_weights():
    host, training = Host(), {"validation": 0.3, "regularization": 0, "restarts": 1, "patience": 5}
    outcome = train(
        surface(60, noise=0.5), host=host, network=MLP | {"hidden": [30]}, training=training
    )
    errors = [entry.validation_error for entry in host.history]
    assert outcome.stop_reason == "validation"
    assert len(errors) - 1 - np.argmin(errors) == 5
    assert outcome.model.error_scales[0, 1] ** 2 == pytest.approx(min(errors))


def test_the_evidence_beats_no_penalty_on_noisy_data():
    data, fresh, network = surface(80, noise=0.3), surface(seed=1, noise=0), MLP | {"hidden": [20]}
    free, bayesian = (
        train(data, network=network, training={"regularization": choice, "restarts": 1}).model
        for choice in (0, "bayesian")
    )
    errors = [rmse(predicted(m, inputs_of(fresh)).outputs, fresh["y"]) for m in (free, bayesian)]
    assert errors[1] < 0.25 < errors[0] / 2


def test_reported_errors_are_those_of_predict():
    data = surface()
    outcome = train(data, network=MLP)
    actual = rmse(predicted(outcome.model, inputs_of(data)).outputs, data["y"])
    assert outcome.metrics["targets"]["y"]["rmse"] == pytest.approx(actual, rel=1e-12)


def test_only_a_time_series_gets_the_note():
    assert SERIAL_NOTE in train(plant(), network=MLP).notes
    assert SERIAL_NOTE not in train(surface(), network=MLP).notes


@pytest.mark.parametrize("algorithm", ["bfgs", "lbfgs"])
def test_a_classifier_that_is_certain_of_every_held_out_row_is_kept(algorithm):
    x = np.linspace(-1, 1, 40)
    data = {"x": x, "y": ["yes" if value > 0 else "no" for value in x]}
    training = {"algorithm": algorithm, "validation": 0.2}
    model = train(data, network=MLP | {"hidden": [3]}, training=training).model
    assert list(predicted(model, [-1, 1]).labels) == ["no", "yes"]


@pytest.mark.parametrize(("rows", "columns"), [(40, 400), (90, 100), (104, 100), (25, 24)])
def test_a_regression_on_many_columns_matches_the_best_ridge(rows, columns):
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        causes = rng.normal(size=(rows + 500, 5))
        x = causes @ rng.normal(size=(5, columns)) + rng.normal(size=(rows + 500, columns))
        y = causes.sum(axis=1) + rng.normal(size=rows + 500)
        known = {f"x{n}": column[:rows] for n, column in enumerate(x.T)} | {"y": y[:rows]}
        model = train(known, network={"hidden": []}, training={"loss": "squared"}).model
        ridge = RidgeCV(np.logspace(-2, 4, 25)).fit(x[:rows], y[:rows]).predict(x[rows:])
        ratios.append(rmse(predicted(model, x[rows:]).outputs, y[rows:]) / rmse(ridge, y[rows:]))
    assert np.mean(ratios) < 1.03
