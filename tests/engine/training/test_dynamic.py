import numpy as np
import pytest

from netfit_engine.fitting.fit import fit
from netfit_engine.model.query import History
from netfit_engine.planning.prepare import training_samples
from tests.support.plans import plan
from tests.support.tables import table
from tests.support.training import Host, plant, predicted, rmse, train

NARX = {"type": "narx", "hidden": [4], "input_delays": [1], "output_delays": [1, 2]}
NETWORKS = {
    "narx": NARX,
    "internal": {"type": "narx", "hidden": [4, 3], "internal_delays": [1], "input_delays": [1]},
    "state_space": {"type": "state_space", "states": 2, "hidden": [4]},
}


def free_run_error(model, data, warmup=20):
    history = History(data["u"][:warmup, None], data["y"][:warmup, None])
    return rmse(predicted(model, data["u"][warmup:], history=history).outputs, data["y"][warmup:])


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("algorithm", ["lm", "bfgs", "lbfgs", "backprop"])
def test_every_algorithm_trains_every_network(algorithm, network):
    iterations = 60 if algorithm == "lm" else 400
    training = {"algorithm": algorithm, "max_iterations": iterations, "restarts": 2}
    model = train(plant(), network=NETWORKS[network], training=training).model
    # The best linear model is off by 0.15.
    assert free_run_error(model, plant(seed=1)) < (0.03 if algorithm == "lm" else 0.13)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("horizon", [None, 5])
def test_validation_gives_intervals(network, horizon):
    training = {"validation": 0.25, "horizon": horizon, "restarts": 2, "max_iterations": 40}
    model = train(plant(), network=NETWORKS[network], training=training).model
    reply = predicted(model, plant(seed=1)["u"], initial="steady", interval=0.9)
    assert 0.01 < np.median(reply.upper - reply.outputs) / model.targets[0].scale < 0.15


def test_an_integrator_follows_a_position_far_from_its_training_range():
    def cart(seed, start):
        push, speed, path = plant(600, seed=seed)["u"], 0.0, [start]
        for force in push[:-1]:
            speed = 0.8 * speed + 0.2 * force - 0.1 * np.tanh(4 * speed)
            path.append(path[-1] + speed)
        return {"u": push, "y": np.array(path)}

    network = {"type": "state_space", "states": 1, "integrator": True, "linear_input": True}
    model = train(cart(0, 0.0), network=network).model
    assert free_run_error(model, cart(1, 500.0)) < 0.05
    again = train(cart(0, 0.0), initial=model, training={"max_iterations": 0}).model
    np.testing.assert_allclose(again.members[0].weights, model.members[0].weights)


def test_a_pure_delay_is_learned():
    u = np.random.default_rng(0).normal(size=100)
    network = {"type": "narx", "hidden": [], "input_delays": [2]}
    model = train({"u": u, "y": np.roll(u, 2)}, network=network).model
    outputs = predicted(model, [1, 0, 0, 0], initial="zero").outputs
    np.testing.assert_allclose(outputs.ravel(), [0, 0, 1, 0], atol=1e-5)


def test_a_series_with_no_input_is_continued():
    network = {"type": "narx", "hidden": [], "output_delays": [1]}
    model = train({"y": 1024 * 0.5 ** np.arange(12)}, inputs=[], network=network).model
    outputs = predicted(model, steps=3, history=History(outputs=[[16], [8]])).outputs
    np.testing.assert_allclose(outputs.ravel(), [4, 2, 1], atol=1e-2)


@pytest.mark.parametrize("network", [NARX, {"type": "state_space", "states": 1}])
def test_no_delay_reads_across_sequences(network):
    u = np.random.default_rng(0).normal(size=120)
    y = np.zeros(120)
    for step in range(120):
        y[step] = {0: 1000, 60: -1000}.get(step, 0.9 * y[step - 1] + u[step - 1])
    columns = {"u": u, "y": y, "run": [1] * 60 + [2] * 60}
    request = {"network": network | {"hidden": []}, "training": {"error_goal": 0}}
    outcome = train(columns, roles={"sequence_column": "run"}, **request)
    assert outcome.metrics["targets"]["y"]["rmse"] < 1e-4


def test_a_chaotic_series_is_trained_on_a_horizon_that_it_can_hold():
    y = [0.3]
    while len(y) < 400:
        y.append(3.9 * y[-1] * (1 - y[-1]))
    host, network = Host(), {"type": "narx", "hidden": [4], "output_delays": [1]}
    errors = train({"y": y}, host=host, inputs=[], network=network).metrics["targets"]["y"]
    assert host.history[-1].stage.startswith("horizon")
    assert errors["one_step_rmse"] < 0.01 < 0.1 < errors["free_run_rmse"]


@pytest.mark.parametrize("network", NETWORKS)
def test_missing_targets_are_left_out(network):
    data = plant()
    data["y"][np.random.default_rng(1).random(400) < 0.3] = np.nan
    model = train(data, network=NETWORKS[network]).model
    assert free_run_error(model, plant(seed=1)) < 0.04


def test_a_sequence_of_one_row_leaves_a_state_space_model_some_history():
    data = plant(100) | {"run": np.r_[0, np.ones(49), np.full(45, 2), np.full(5, 3)]}
    tables = [table(**data)]
    made = plan(
        *tables,
        roles={"sequence_column": "run"},
        network={"type": "state_space", "states": 1, "hidden": []},
        training={"validation": 0.2, "max_iterations": 5},
    ).replace(shortest_sequence=1)
    outcome = fit(made, training_samples(made, tables, None), None, Host())
    assert outcome.model.min_history == 1
    assert outcome.model.held_out_errors is not None
