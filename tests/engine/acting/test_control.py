"""Plans: their cost against a general solver's, their constraints, and loops on true plants."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

import netfit
from netfit.local import local_model
from netfit_engine.base.errors import InvalidInput, LimitExceeded, StateMismatch
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.dynamics.observed import Observed
from netfit_engine.formats.registry import export_model
from netfit_engine.kernels.observer import GAPS, Observer
from netfit_engine.model.model import Estimate
from tests.support.acting import control
from tests.support.loops import STAGE, closed_loop
from tests.support.models import (
    linear_model,
    median_with_a_runaway,
    number,
    predict,
    random_model,
    random_rows,
)
from tests.support.plants import PLANTS, Plant

pytestmark = pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")

LAG = linear_model({1: 0.6}, {1: 0.8}, u=number("u", 3, 2, min=0, max=10), y=number("y", 9, 5))
AT_REST = {"inputs": [[2]] * 40, "outputs": [[6]] * 40}


def plan_for(setpoint, model=LAG, **fields):
    return control(model, **{"setpoints": {"y": setpoint}, "history": AT_REST} | fields)


def test_with_no_disturbance_a_plan_is_a_prediction():
    plan = plan_for(12)
    predicted = predict(LAG, plan["inputs"], state=plan["state_before"])
    np.testing.assert_allclose(plan["outputs"], predicted.outputs, atol=1e-9)
    assert plan["outputs"].shape == (20, 1)
    assert (plan["inputs"][-1, 0], plan["outputs"][-1, 0]) == pytest.approx((4, 12), abs=0.05)
    assert "notices" not in plan


@pytest.mark.parametrize("seed", range(12))
def test_a_general_solver_cannot_better_the_plan(seed):
    rng, free = np.random.default_rng(seed), []
    while not free:
        model = random_model(rng, dynamic=True, modes=["replay"], activations=["tanh", "linear"])
        free = [n for n, x in enumerate(model.inputs) if isinstance(x, NumberCoding)]
    model, target = replace(model, combine="mean"), model.targets[0]
    (last,) = random_rows(rng, model.inputs, 1)
    state = predict(model, [last] * 8, initial="zero").state
    scales = [model.inputs[n].scale for n in free]
    bounds = {model.inputs[n].name: [last[n] - 0.5, last[n] + 0.5] for n in free}
    setpoint = predict(model, [last], state=state).outputs[0, 0] + 0.2 * target.scale
    plan = control(
        model,
        setpoints={target.name: setpoint},
        state=state,
        horizon=6,
        bounds=bounds,
        weights={target.name: 2},
        move_penalty=dict.fromkeys(bounds, 0.05),
    )

    def cost(inputs):
        rows = np.array([last] * 7, object)
        rows[1:, free] = inputs.reshape(6, -1)
        errors = predict(model, rows[1:].tolist(), state=state).outputs[:, 0] - setpoint
        moves = np.diff(rows[:, free].astype(float), axis=0) / scales
        return 2 * np.square(errors / target.scale).sum() + 0.05 * np.square(moves).sum()

    found = np.array(plan["inputs"], object)[:, free].astype(float).ravel()
    polished = minimize(cost, found, bounds=[*bounds.values()] * 6, options={"maxiter": 15})
    assert plan["cost"] == pytest.approx(cost(found))
    assert plan["cost"] <= 1.01 * polished.fun


def test_bounds_and_rates_hold_exactly():
    inputs = plan_for(25, bounds={"u": [1, 7.3]}, max_change={"u": 0.7})["inputs"][:, 0]
    assert inputs.max() == 7.3
    assert np.diff(inputs, prepend=2).max() == pytest.approx(0.7, abs=1e-14)


def test_the_training_range_bounds_a_plan_that_has_no_bounds():
    plan = plan_for(50)
    assert plan["inputs"].max() == 10
    assert "end of its training range" in plan["notices"][0]
    assert plan_for(50, bounds={"u": [0, 30]})["outputs"][-1] == pytest.approx(50, abs=0.5)


def test_a_limit_outweighs_a_setpoint_and_gives_way_where_it_must():
    plan = plan_for(15, limits={"y": [None, 12]})
    assert plan["outputs"].max() == pytest.approx(12, abs=0.01)
    assert "notices" not in plan
    broken = plan_for(15, limits={"y": [14, None]}, max_change={"u": 0.5})
    assert broken["inputs"][0] == pytest.approx(2.5)
    assert broken["notices"] == ["The plan cannot keep 'y' within its limits."]


def test_a_broken_limit_does_not_tempt_a_plan_to_use_an_inverse_response():
    model = linear_model({0: -0.5, 1: 1.1}, {1: 0.8})
    assert plan_for(4, model, limits={"y": [None, 5]})["inputs"][0] < 2


def test_it_moves_ahead_of_a_setpoint_that_is_still_to_change():
    plan = plan_for([6] * 10 + [12] * 15)
    assert len(plan["inputs"]) == 25
    assert plan["outputs"][2] == pytest.approx(6, abs=0.2)
    assert plan["inputs"][8] > 3


def test_a_horizon_within_the_dead_time_is_called_too_short():
    model = linear_model({30: 0.6}, {1: 0.8})
    assert "take 31 steps" in plan_for(12, model, horizon=20)["notices"][0]
    assert plan_for(12, model)["outputs"][-1] == pytest.approx(12, abs=0.1)


def test_open_gains_are_passed_on():
    model = replace(LAG, steady_gain={"y": {"u": Estimate(value=3, stderr=2)}})
    assert "does not determine the steady gain" in plan_for(12, model)["notices"][0]


def test_a_median_plans_past_a_member_that_overflows():
    model = median_with_a_runaway()
    state = predict(model, [[1]] * 30, initial="zero").state
    plan = control(model, setpoints={"y": 3}, state=state)
    assert plan["outputs"][-1] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"history": None}, "/history"),
        ({"setpoints": {"u": 1}}, "/setpoints/u"),
        ({"setpoints": {"y": 1e300}}, "/setpoints/y"),
        ({"setpoints": {"y": [1, 2]}, "horizon": 3}, "/setpoints/y"),
        ({"fixed": {"u": 1}}, ""),
        ({"bounds": {"y": [0, 1]}}, "/bounds/y"),
        ({"bounds": {"u": [5, 6]}, "max_change": {"u": 1}}, "/bounds/u"),
        ({"bounds": {"u": [1e300, None]}}, "/bounds/u"),
        ({"limits": {"y": [None, -1e300]}}, "/limits/y"),
        ({"move_penalty": {"u": -1}}, "/move_penalty/u"),
        ({"horizon": 1001}, "/horizon"),
    ],
)
def test_a_mistake_is_pointed_at(fields, pointer):
    with pytest.raises(InvalidInput) as refusal:
        plan_for(12, **fields)
    assert refusal.value.pointer == pointer


@pytest.mark.parametrize("outputs", [[[6]], [[None]] * 5])
def test_too_little_history_gets_advice_that_a_plan_can_follow(outputs):
    history = {"inputs": [[2]] * len(outputs), "outputs": outputs}
    with pytest.raises(InvalidInput, match=r"Give more of the past\.$"):
        plan_for(1, linear_model({1: 0.6}, {1: 0.5, 2: 0.2}), history=history)


def test_what_cannot_be_planned_is_refused():
    with pytest.raises(InvalidInput, match="Use `optimize`"):
        plan_for(1, linear_model({0: 1.0}))
    with pytest.raises(LimitExceeded, match="1,200 unknowns"):
        plan_for(1, horizon=600, limits={"y": [0, 1]})
    with pytest.raises(StateMismatch):
        plan_for(1, state=replace(plan_for(1)["state_before"], model="other"))


@pytest.fixture(scope="module", params=["four tanks", "reactor", "heater"])
def logged(request):
    """A plant, and a model of its log under PI control."""
    plant = PLANTS[request.param]
    log, delays = plant.log(0), range(1, 8 if request.param == "heater" else 3)
    network = {"hidden": [], "input_delays": delays, "output_delays": [1, 2]}
    targets = [name for name in log if name[0] == "y"]
    return plant, netfit.fit(log, targets, network=network, max_iterations=20)


@pytest.mark.parametrize("window", [None, 40])
def test_a_loop_settles_with_no_offset_and_no_swing(logged, window):
    plant, model = logged
    loop = closed_loop(model, plant, window=window)
    assert loop.overshoot < 0.1
    assert max(loop.offset, loop.swing) < 0.005


@pytest.mark.parametrize("pole", [0.9, 1.0, 1.02])
def test_a_model_with_no_observer_and_a_wrong_gain_leaves_no_offset(pole):
    def advance(level, pump, load):
        return 5 + pole * (level - 5) + 0.1 * (pump + load - 2)

    plant = Plant(advance, lambda x: x, (5,), (2,), (-10, 10), 0, 0, 2, 0.02, 0)
    model = linear_model({1: 0.13}, {1: pole}, 5 * (1 - pole) - 0.26)
    loop = closed_loop(local_model(export_model(model, "json").content, {}), plant)
    assert np.abs(loop.errors[-30:]).max() < 1e-3 * loop.setpoint_step
    assert loop.overshoot < 0.2


@pytest.mark.parametrize("has_observer", [True, False])
def test_a_loop_settles_on_one_measurement_in_five(logged, has_observer):
    plant, model = logged
    weights = json.loads(model.export())
    if not has_observer:
        del weights["members"][0]["observer"]
    loop = closed_loop(local_model(json.dumps(weights).encode(), {}), plant, every=5)
    assert max(loop.offset, loop.swing) < 0.005


def test_a_load_lasts_though_the_observer_expects_it_to_fade():
    def advance(level, pump, load):
        return 0.9 * level + 0.1 * (pump + load)

    model = linear_model({1: 0.1}, {1: 0.9})
    (member,) = model.members
    gains = np.tile([0.0] * member.plant.state_size + [0.8, 0.2, 1.0, 0.0], (1, len(GAPS), 1))
    observed = Observed(member.plant, Observer(gains, 0.9, 0.995, np.ones(1)))
    model = replace(model, members=(replace(member, dynamics=observed),))
    plant = Plant(advance, lambda x: x, (2,), (2,), (-2, 6), 0, 0, 1, 0.02, 0)
    loop = closed_loop(local_model(export_model(model, "json").content, {}), plant)
    assert np.abs(loop.errors[STAGE + 50 :] / loop.load_effect).max() < 0.02


def test_a_level_that_integrates_is_held_against_a_load():
    def advance(level, pump, load):
        return level + 0.1 * (pump + load - 2)

    plant = Plant(advance, lambda x: x, (5,), (2,), (-2, 6), 0, 0, 2, 0.02, 0.02)
    rng = np.random.default_rng(0)
    pump = 2 + np.repeat(rng.uniform(-1, 1, 100), 8)
    level = 5 + np.append(0, np.cumsum(0.1 * (pump - 2)))[:-1] + rng.normal(0, 0.02, 800)
    network = {"type": "state_space", "states": 1, "hidden": [], "integrator": True}
    model = netfit.fit({"u": pump, "y": level}, "y", network=network, max_iterations=20)
    loop = closed_loop(model, plant)
    assert np.abs(loop.errors[-30:]).max() < 0.005 * loop.setpoint_step
