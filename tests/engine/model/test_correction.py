"""Measurements correct a dynamic model, as a Kalman filter does."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.formats.registry import export_model, import_model
from netfit_engine.model.query import History
from tests.support.models import (
    future,
    gappy_measurements,
    predict,
    random_observed_model,
    random_rows,
)
from tests.support.training import plant, predicted, rmse, train

NETWORKS = {
    "narx": {"hidden": [3], "input_delays": [1], "output_delays": [1, 2]},
    "state_space": {"states": 2, "hidden": [3]},
    "fir": {"hidden": [3], "input_delays": list(range(1, 14))},
}
BRIEF = {"restarts": 1, "max_iterations": 30}


@pytest.fixture(scope="module", params=NETWORKS)
def model(request):
    return train(plant(1000, noise=0.05), network=NETWORKS[request.param], training=BRIEF).model


@pytest.mark.parametrize("seed", range(12))
def test_a_state_and_new_rows_equal_the_whole_history(seed):
    rng = np.random.default_rng(seed)
    model = random_observed_model(rng)
    model = import_model(export_model(model, "json").content, Limits())
    rows, measured = random_rows(rng, model.inputs, 300), gappy_measurements(rng, model, 300)

    def after(start, stop, state=None):
        history = History(rows[start:stop] if model.inputs else None, measured[start:stop])
        return predict(model, **future(model, rows[:5]), history=history, state=state)

    reply, reached = None, 0
    early = rng.choice(range(model.min_history, 50), seed % 4)
    for stop in np.unique([*early, *rng.choice(range(model.min_history, 300), 6), 300]):
        reply, reached = after(reached, stop, reply and reply.state_before), stop
    np.testing.assert_allclose(reply.outputs, after(0, 300).outputs, atol=1e-12)


@pytest.mark.parametrize("unmeasured", [5, 40])
def test_rows_that_were_predicted_count_as_history_with_no_measurement(model, unmeasured):
    test, stop = plant(120, noise=0.05, seed=1), 20 + unmeasured
    inputs, measured = test["u"][:, None], test["y"][:, None].copy()
    measured[20:stop] = np.nan
    first = predicted(model, inputs[20:stop], history=History(inputs[:20], measured[:20]))
    later = History(inputs[stop:100], measured[stop:100])
    np.testing.assert_allclose(
        predicted(model, inputs[100:], state=first.state, history=later).outputs,
        predicted(model, inputs[100:], history=History(inputs[:100], measured[:100])).outputs,
        atol=1e-9,
    )


@pytest.mark.parametrize("rows", [[[0.0]], [[None, 0.0]], [[0.0, 0.0]] * 50, [[0.0, 0.0], [0.0]]])
def test_a_state_with_changed_rows_is_refused(model, rows):
    state = replace(predicted(model, [0.0], initial="zero").state, start=rows)
    with pytest.raises(InvalidInput, match="Pass `state` back"):
        predicted(model, [0.0], state=state)


def test_a_short_history_is_not_taken_for_a_shift(model):
    test = plant(600, noise=0.05, seed=1)
    bare = replace(model, members=tuple(replace(m, dynamics=m.plant) for m in model.members))
    history = History(test["u"][100:140, None], test["y"][100:140, None])
    with_observer, without = (predicted(m, test["u"][140:], history=history) for m in (model, bare))
    np.testing.assert_allclose(with_observer.outputs, without.outputs, atol=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_the_linear_model_covers_the_observers_state(seed):
    rng = np.random.default_rng(seed)
    member = random_observed_model(rng, activations=["tanh", "linear"]).members[0]
    dynamics, weights = member.dynamics, member.weights
    inputs, state = rng.normal(size=(3, dynamics.inputs)), rng.normal(0, 0.1, dynamics.state_size)
    local, change = dynamics.linearize(weights, inputs, state), rng.normal(size=len(state))
    np.testing.assert_allclose(local.states[2], dynamics.simulate(weights, inputs[:2], state).state)
    high, low = (
        dynamics.simulate(weights, inputs[2:], local.states[2] + h * change) for h in (1e-7, -1e-7)
    )
    np.testing.assert_allclose(local.a[2] @ change, (high.state - low.state) / 2e-7, atol=1e-6)
    np.testing.assert_allclose(local.c[2] @ change, (high[0] - low[0])[0] / 2e-7, atol=1e-6)


@pytest.mark.parametrize("gap", [1, 5, 60])
def test_a_lasting_offset_is_taken_up_though_the_training_data_had_none(model, gap):
    test, truth = plant(1400, noise=0.05, seed=1), plant(1400, noise=0.0, seed=1)["y"]
    measured = test["y"] + (np.arange(1400) >= 200)
    measured[np.arange(1400) % gap > 0] = np.nan
    history = History(test["u"][:1100, None], measured[:1100, None])
    outputs = predicted(model, test["u"][1100:], history=history).outputs
    assert abs(np.mean(outputs[:, 0] - truth[1100:]) - 1.0) < 0.06


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_disturbance_that_passed_in_training_is_not_taken_to_last(seed):
    rng = np.random.default_rng(seed)
    u, unseen = (rng.exponential(1, 3000) * (rng.random(3000) < odds) for odds in (0.3, 0.004))
    y = lfilter([0, 0.3], [1, -0.7], u + 6 * unseen) + rng.normal(0, 0.02, 3000)
    network = {"hidden": [], "input_delays": [1], "output_delays": [1]}
    model = train({"u": u, "y": y}, network=network, training=BRIEF).model
    for row in np.flatnonzero(unseen[100:-10]) + 104:
        history = History(u[row - 100 : row, None], y[row - 100 : row, None])
        assert abs(predicted(model, np.zeros(1000), history=history).outputs[-1, 0]) < 0.15


def test_sensor_noise_is_not_passed_on(model):
    test, truth = plant(600, noise=0.05, seed=1), plant(600, noise=0.0, seed=1)["y"]
    histories = (History(test["u"][:row, None], test["y"][:row, None]) for row in range(100, 600))
    ahead = [predicted(model, [0.0], history=history).outputs for history in histories]
    free = predicted(model, test["u"], initial="zero").outputs[100:]
    assert rmse(ahead, truth[100:]) < np.hypot(rmse(free, truth[100:]), 0.015)


def test_a_slow_disturbance_is_forecast_nearly_as_well_as_it_can_be():
    def disturbed(seed):
        data, shocks = plant(2000, seed=seed), np.random.default_rng([seed, 1]).normal(size=2000)
        return data | {"y": data["y"] + lfilter([0.03], [1, -0.97], shocks)}

    model, test = train(disturbed(0), network=NETWORKS["narx"], training=BRIEF).model, disturbed(1)
    histories = (History(test["u"][:row, None], test["y"][:row, None]) for row in range(100, 900))
    ahead = [predicted(model, [0.0], history=history).outputs for history in histories]
    assert rmse(ahead, test["y"][100:900]) < 1.25 * np.hypot(0.03, 0.01)


def test_a_start_does_not_throw_off_a_state_that_its_rows_hardly_show():
    rng = np.random.default_rng(0)
    u = rng.normal(size=3000)
    slow = lfilter([0, 0.01], [1, -0.999], u) + lfilter([0, -0.01], [1, -0.997], u)
    exact = {"u": u, "y": lfilter([0, 0.5], [1, -0.5], u) + slow}
    data = exact | {"y": exact["y"] + lfilter([0.1], [1, -0.9], rng.normal(size=3000))}
    network, training = {"states": 3, "hidden": [], "long_memory": True}, {"noise": "white"}
    model = train(data, network=network, training=training).model
    loose = replace(model, members=(replace(model.members[0], state_penalty=1e-3),))

    def error(model):
        errors = []
        for row in range(100, 2500, 200):
            history = History(u[row - 50 : row, None], data["y"][row - 50 : row, None])
            outputs = predicted(model, u[row : row + 500], history=history).outputs
            errors.append(rmse(outputs, exact["y"][row : row + 500]))
        return np.mean(errors)

    assert error(model) < error(loose) / 2


def test_a_preset_keeps_to_its_source():
    outcome = train(plant(), preset="pyrenn", network=NETWORKS["narx"])
    assert outcome.model.members[0].dynamics is outcome.model.members[0].plant
    assert outcome.metrics["held_out"] == {"y": {"rmse": None, "rows": 0}}
