"""Records from plants in operation: under feedback, and with disturbances that drift."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.accuracy.systems import servo
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics.colored import ColoredLoss
from netfit_engine.dynamics.graph_dynamics import GraphLoss
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.kernels.loss import rows_of
from netfit_engine.model.query import History
from netfit_engine.training.monitor import Paused
from netfit_engine.training.pilot import Pilot, changes_of
from tests.support.graphs import random_graph, random_weights
from tests.support.plans import planned_samples, refused
from tests.support.plants import PLANTS
from tests.support.tables import table
from tests.support.training import Host, plant, predicted, rmse, search, train

DYNAMIC = {"type": "auto", "dynamic": True}
NARX = {"hidden": [3], "input_delays": list(range(9)), "output_delays": [1, 2, 3]}
STATE_SPACE = {"states": 4, "hidden": [3]}
BRIEF = {"restarts": 1, "max_iterations": 30}


@cache
def log_of(name, **options):
    return PLANTS[name].log(0, **options)


def targets_of(log):
    return [name for name in log if name.startswith("y")]


def samples_of(log, **request):
    return planned_samples(table(**log), targets=targets_of(log), network=DYNAMIC, **request)[1]


def gain_errors(name, log, model):
    inputs = np.array([log[coding.name].mean() for coding in model.inputs])
    found = [[gain.value for gain in row.values()] for row in model.steady_gain.values()]
    return np.abs(found / PLANTS[name].steady_gain(inputs) - 1)


@pytest.mark.parametrize("seed", range(10))
def test_the_coloured_loss_has_the_right_derivatives(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, recurrent=True, activations=["tanh", "linear"])
    pilot = rng.normal(size=(300, graph.outputs))
    pilot[rng.random(pilot.shape) < 0.03] = np.nan
    rows = rows_of(rng.normal(size=(300, graph.inputs)), pilot, rng.uniform(0.5, 2, 300))
    rollout = Rollout([range(120), range(120, 300)], learns_states=seed % 2 == 0)
    drift = rng.normal(size=pilot.shape).cumsum(axis=0)
    loss = ColoredLoss(GraphLoss(graph, rows, rollout), pilot + drift)
    point, change = np.zeros((2, loss.size))
    point[: graph.weight_count] = random_weights(rng, graph)
    change[: graph.weight_count] = rng.normal(size=graph.weight_count)

    value, gradient = loss.gradient(point, Cores())
    high, low = (loss.value(point + h * change, Cores()) for h in (1e-6, -1e-6))
    assert gradient @ change == pytest.approx((high - low) / 2e-6, rel=1e-4)
    local = loss.quadratic(point, Cores(lambda: 2))
    assert local.value == pytest.approx(value)
    np.testing.assert_allclose(local.gradient, gradient, atol=1e-7 * np.abs(gradient).max())


@pytest.mark.parametrize("name", PLANTS)
def test_feedback_and_drift_are_told_from_each_other_and_from_neither(name):
    kinds = [
        samples_of(log_of(name)),
        samples_of(log_of(name, controlled=False, moves=1 / 25)),
        samples_of(log_of(name, controlled=False, moves=1 / 25, drift=0)),
    ]
    assert [kind.feedback for kind in kinds] == [True, False, False]
    assert [kind.undisturbed is not None for kind in kinds] == [True, True, False]


@pytest.mark.parametrize("late", [0, 1])
def test_feedback_is_found_under_a_strong_drift_that_passes_through_the_plant(late):
    """The controller's answer is logged in the row that it answers, or in the next."""
    logs = [PLANTS["heater"].log(seed, drift=4) for seed in range(6)]
    found = [samples_of({"u": np.roll(log["u1"], late), "y": log["y1"]}).feedback for log in logs]
    assert sum(found) >= 5


def test_a_loop_is_modelled_whole_where_its_log_hides_the_gains():
    log = PLANTS["reactor"].log(1, memory=0.98, drift=3, moves=0)
    outcome = train(log, targets=["y1"], network=STATE_SPACE, training=BRIEF)
    assert outcome.model.feedback
    assert "under that same control" in outcome.notes[0]
    assert "does not determine the steady gain" in outcome.notes[1]
    assert outcome.metrics["held_out"]["y1"]["rmse"] < 0.5 * log["y1"].std()


@pytest.mark.parametrize("seed", range(30))
def test_a_plant_that_passes_its_input_through_shows_no_feedback(seed):
    rng = np.random.default_rng(seed)
    steps = np.arange(2000)
    u = [
        rng.normal(size=2000),
        rng.normal(size=100).repeat(20),
        sum(np.sin(2 * np.pi * k * steps / 250 + rng.uniform(0, 7)) for k in range(1, 30)),
    ][seed % 3]
    lag = np.convolve(np.tanh(u), 0.2 * 0.8 ** np.arange(40))[:2000]
    y = rng.choice([-1, 0.5, 2]) * u + lag + rng.normal(0, 0.02, 2000)
    assert not samples_of({"u": u, "y": y + rng.normal(0, 0.005, 2000).cumsum()}).feedback


@pytest.mark.parametrize("drift", [0.0, 0.02])
@pytest.mark.parametrize("seed", range(4))
def test_an_input_that_acts_within_its_row_keeps_its_gain_and_is_no_drift(seed, drift):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=200).repeat(15)
    log = {"u": u, "y": lfilter([0.2], [1, -0.8], u) + drift * rng.normal(size=3000).cumsum()}
    assert (samples_of(log).undisturbed is not None) == bool(drift)
    outcome = train(log, network={"hidden": [], "input_delays": [0], "output_delays": [1]})
    assert outcome.model.steady_gain["y"]["u"].value == pytest.approx(1.0, abs=2 * drift + 1e-6)
    assert not outcome.notes


@pytest.mark.parametrize("network", [NARX, STATE_SPACE], ids=["narx", "state_space"])
@pytest.mark.parametrize("name", PLANTS)
def test_a_log_under_feedback_gives_the_plants_gains(name, network):
    log = log_of(name)
    outcome = train(log, targets=targets_of(log), network=network, training=BRIEF)
    assert outcome.model.feedback
    assert len(outcome.notes) == 1
    assert gain_errors(name, log, outcome.model).max() < 0.25


@pytest.mark.parametrize("name", PLANTS)
def test_a_drift_is_not_taken_to_return_to_its_mean(name):
    samples = samples_of(log_of(name))
    assert Pilot.of(samples).or_stationary(samples).signals_of is changes_of


def test_levels_improve_the_gains_where_the_disturbance_returns_to_its_mean(monkeypatch):
    logs = {name: plant.log(1, drift=5, memory=0.8) for name, plant in PLANTS.items()}
    request = {"network": STATE_SPACE, "training": BRIEF, "roles": {"feedback": True}}

    def errors():
        models = (train(log, targets=targets_of(log), **request).model for log in logs.values())
        return np.array(
            [gain_errors(*x, m).max() for x, m in zip(logs.items(), models, strict=True)]
        )

    with_levels = errors()
    monkeypatch.setattr(Pilot, "or_stationary", lambda pilot, samples: pilot)
    assert (with_levels < np.minimum(errors() / 2, 0.25)).all()


def test_auto_gives_them_too():
    log = log_of("heater")
    request = {"training": {"max_seconds": 3}, "round_seconds": 1.2}
    outcome, _ = search(log, targets=["y1"], network=DYNAMIC, **request)
    assert "one step ahead" in outcome.choice
    assert gain_errors("heater", log, outcome.model).max() < 0.25


def test_friction_in_a_servo_is_not_taken_for_a_disturbance():
    system = servo(2)
    (u, y), (force, position) = system.train[0], system.test[0]
    network = {"states": 2, "hidden": [5], "integrator": True, "linear_input": True}

    def error(**training):
        log, roles = {"u": u[:, 0], "y": y[:, 0]}, {"feedback": True}
        outcome = train(log, network=network, roles=roles, training=training)
        assert ("disturbances" in outcome.notes[0]) == bool(training)
        run = predicted(outcome.model, force[20:], history=History(force[:20], position[:20]))
        return rmse(run.outputs, position[20:])

    assert error() < error(noise="colored") / 5


@pytest.mark.parametrize("name", PLANTS)
@pytest.mark.parametrize("drift", [0.3, 1, 3])
def test_a_disturbed_loop_is_not_calm_even_with_a_perfect_sensor(name, drift):
    log = replace(PLANTS[name], noise=0.0).log(0, drift=drift)
    assert samples_of(log, roles={"feedback": True}).is_disturbed_loop


def test_a_drift_does_not_bend_the_gains_of_an_open_loop():
    log = log_of("reactor", controlled=False, moves=1 / 25)
    model = train(log, targets=["y1"], network=STATE_SPACE, training=BRIEF).model
    assert gain_errors("reactor", log, model).max() < 0.1


@pytest.mark.parametrize("name", PLANTS)
def test_a_setpoint_that_never_moves_is_said_to_leave_the_gains_open(name):
    log = log_of(name, moves=0)
    outcome = train(log, targets=targets_of(log), network=NARX, training=BRIEF)
    assert "does not determine the steady gain" in outcome.notes[-1]


def test_the_user_may_state_feedback_or_deny_it():
    assert samples_of({"u1": plant()["u"], "y1": plant()["y"]}, roles={"feedback": True}).feedback
    assert not samples_of(log_of("heater"), roles={"feedback": False}).feedback
    assert samples_of(log_of("heater"), training={"noise": "white"}).undisturbed is None
    assert refused(network={"type": "mlp"}, roles={"feedback": True})[0] == "/data/feedback"


@pytest.mark.parametrize("algorithm", ["lm", "lbfgs", "backprop"])
def test_a_job_with_a_noise_model_resumes_in_every_phase_and_can_be_continued(algorithm):
    log = {name: column[:1200] for name, column in log_of("reactor").items()}
    request = {"targets": ["y1"], "network": STATE_SPACE, "roles": {"feedback": True}}
    request["training"] = {"algorithm": algorithm, "max_iterations": 20, "restarts": 2}
    whole, checkpoint = train(log, **request).model, None
    for after in (4, 8, 4):
        host = Host(interrupt="pause", after=after)
        with pytest.raises(Paused):
            train(log, host=host, checkpoint=checkpoint, **request)
        checkpoint = host.checkpoint
    resumed = train(log, checkpoint=checkpoint, **request).model
    assert resumed.members[0].weights.tolist() == whole.members[0].weights.tolist()
    assert train(log, initial=whole, training={"max_iterations": 10}).model.feedback


def test_an_integrator_has_no_steady_gain():
    data = plant()
    network = {"states": 1, "hidden": [], "integrator": True}
    assert train(data | {"y": data["y"].cumsum()}, network=network).model.steady_gain == {"y": None}
