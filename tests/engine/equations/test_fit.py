"""Whole jobs on equations whose true parameters are known."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit
from scipy.signal import lfilter

from netfit_engine.base.errors import Diverged
from netfit_engine.model.query import History
from netfit_engine.training.monitor import Paused
from tests.support.equations import LAG, lag_record, noise
from tests.support.training import Host, predicted, search, train

TIMED = {"time_column": "t"}


def fitted(columns, network, **request):
    return train(columns, network={"type": "equations"} | network, targets=None, **request)


def values(outcome):
    return {name: estimate.value for name, estimate in outcome.model.parameters.items()}


def assert_within_errors(outcome, **truth):
    for name, value in truth.items():
        estimate = outcome.model.parameters[name]
        assert abs(estimate.value - value) < 3.5 * estimate.stderr < 0.3 * abs(value), name


def test_a_curve_has_scipys_values_and_errors():
    rng = np.random.default_rng(0)
    x, weights = np.linspace(100, 900, 25), rng.uniform(0.5, 2, 25)
    y = 240 * (1 - np.exp(-5e-3 * x)) + rng.normal(size=25)
    expected, covariance = curve_fit(
        lambda x, a, b: a * (1 - np.exp(-b * x)), x, y, (240, 5e-3), weights**-0.5, xtol=1e-14
    )
    network = {"parameters": {"a": 1, "b": 0.1}, "outputs": {"y": "a * (1 - exp(-b * x))"}}
    options = {"training": {"noise": "white", "loss": "squared"}, "roles": {"weight_column": "w"}}
    found = fitted({"x": x, "y": y, "w": weights}, network, **options).model.parameters.values()
    assert [each.value for each in found] == pytest.approx(expected, rel=1e-6)
    assert [each.stderr for each in found] == pytest.approx(covariance.diagonal() ** 0.5, rel=1e-4)


def test_a_short_curve_has_intervals_and_an_unfinished_fit_has_wide_errors():
    rng, x = np.random.default_rng(0), np.linspace(0, 4, 60)
    network = {"parameters": {"a": 1, "k": 0.7}, "outputs": {"y": "a * exp(-k * x)"}}
    columns = {"x": x, "y": 2 * np.exp(-x) + rng.normal(0, 0.05, 60)}
    run = predicted(fitted(columns, network).model, [1.0], interval=0.9)
    assert run.upper - run.outputs == pytest.approx(1.645 * 0.05, rel=0.25)
    options = {"max_iterations": 0, "restarts": 1, "noise": "white"}
    assert fitted(columns, network, training=options).model.parameters["a"].stderr > 0.8


def test_inputs_reach_the_equations_exactly():
    mode = np.tile([0.0, 0.1, 0.7], 5)
    network = {"parameters": {"a": 1}, "outputs": {"y": "a * (mode == 0.1) + sqrt(mode)"}}
    outcome = fitted({"mode": mode, "y": 3 * (mode == 0.1) + mode**0.5}, network)
    assert values(outcome) == {"a": pytest.approx(3)}


def test_uneven_times_are_taken_as_they_are():
    rng = np.random.default_rng(0)
    record = lag_record(rng, size=0.0, times=np.cumsum(rng.exponential(1, 150) ** 2))
    outcome = fitted(record, LAG, roles=TIMED)
    assert values(outcome) == pytest.approx({"gain": 2, "tau": 5}, rel=1e-5)
    assert outcome.model.initial_states["x"].value == pytest.approx(0.5, rel=1e-5)
    assert outcome.metrics["targets"]["y"]["rmse"] < 1e-5
    assert outcome.model.steady_gain["y"]["u"].value == pytest.approx(2, rel=1e-5)


def test_a_cycle_is_found_from_guesses_ten_times_off():
    rng, times = np.random.default_rng(0), np.arange(40.0)

    def rates(_, x):
        return 0.5 * x[0] - 0.025 * x[0] * x[1], 0.03 * x[0] * x[1] - 0.9 * x[1]

    prey, hunters = solve_ivp(rates, (0, 39), (35, 4), t_eval=times, rtol=1e-9).y
    network = {
        "parameters": {"a": 5, "b": 0.0025, "c": 0.09, "d": 0.3},
        "states": {"H": {"rate": "a * H - b * H * L"}, "L": {"rate": "d * H * L - c * L"}},
        "outputs": {"prey": "H", "hunters": "L"},
    }
    columns = {"prey": prey + noise(rng, 40, 1), "hunters": hunters + noise(rng, 40, 1)}
    assert_within_errors(fitted(columns, network), a=0.5, b=0.025, c=0.9, d=0.03)


def test_a_stiff_system_is_fitted_by_the_implicit_method():
    record = lag_record(np.random.default_rng(0), rows=100, size=0.01)
    states = LAG["states"] | {"sensor": {"rate": "1e6 * (x - sensor)", "initial": "x"}}
    outcome = fitted(record, LAG | {"states": states, "outputs": {"y": "sensor"}})
    assert outcome.model.members[0].plant.method.stiff
    assert_within_errors(outcome, gain=2, tau=5)


def test_a_dead_time_is_fitted_between_the_steps():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 30).repeat(10)
    fine, x = np.append(np.full(73, u[0]), u.repeat(10)), [0.0]
    for held in fine[:2999]:
        x.append(2 * held + (x[-1] - 2 * held) * np.exp(-0.02))
    network = LAG | {"states": {"x": {"rate": "(gain * delay(u, dead) - x) / tau"}}}
    network["parameters"] = LAG["parameters"] | {"dead": 2}
    outcome = fitted({"u": u, "y": x[::10] + noise(rng, 300, 0.02)}, network)
    assert_within_errors(outcome, gain=2, tau=5, dead=7.3)


def test_a_record_cut_from_a_running_plant_gives_its_dead_time_and_the_history_for_it():
    rng = np.random.default_rng(0)
    u = rng.choice([-1.0, 1.0], 150).repeat(3)
    y = lfilter([0] * 26 + [0.4], [1, -0.8], u) + noise(rng, 450, 0.02)
    network = LAG | {"states": {"x": {"rate": "(gain * delay(u, dead) - x) / tau"}}}
    network["parameters"] = LAG["parameters"] | {"dead": 5}
    outcome = fitted({"u": u[50:], "y": y[50:]}, network)
    assert_within_errors(outcome, gain=2, tau=-1 / np.log(0.8), dead=25)
    assert 25 < outcome.model.min_history < 40
    assert outcome.metrics["targets"]["y"]["rmse"] < 0.025


def test_an_outage_of_an_even_log_starts_the_fit_afresh():
    record = lag_record(np.random.default_rng(0), size=0.01)
    record = {name: np.delete(values, slice(103, 137)) for name, values in record.items()}
    outcome = fitted(record, LAG, roles=TIMED)
    assert values(outcome) == pytest.approx({"gain": 2, "tau": 5}, rel=0.005)
    assert "starts afresh" in outcome.notes[0]


def test_a_narrow_peak_is_kept_and_a_spike_is_not():
    x = np.arange(200.0)
    y = 1 + 5 * np.exp(-((x - 80.3) ** 2)) + noise(np.random.default_rng(0), 200, 0.05)
    parameters = {"a": 3, "at": 80, "width": 2}
    network = {"parameters": parameters, "outputs": {"y": "1 + a * exp(-((x - at) / width) ** 2)"}}
    outcome = fitted({"x": x, "y": y}, network)
    assert_within_errors(outcome, a=5, width=1)
    assert not outcome.left_out
    y = 1 + 5 * np.exp(-(((x - 80.3) / 40) ** 2)) + noise(np.random.default_rng(0), 200, 0.05)
    outcome = fitted({"x": x, "y": y + 9 * (x == 150)}, network)
    assert_within_errors(outcome, a=5, width=40)
    assert [part.rows for part in outcome.left_out] == [1]


def test_the_start_that_training_found_serves_a_history_that_agrees_with_it():
    growth, rng = np.exp(0.3 * np.arange(60)), np.random.default_rng(0)
    network = {
        "parameters": {"r": 0.1},
        "states": {"x": {"rate": "r * x * (1 - x)", "start": 0.001, "min": 0}},
        "outputs": {"y": "x"},
    }
    outcome = fitted({"y": growth / (1e4 + growth) + noise(rng, 60, 0.01)}, network)
    assert outcome.metrics["targets"]["y"]["rmse"] < 0.012
    other = (growth / (3 + growth))[:, None]
    run = predicted(outcome.model, steps=10, history=History(np.empty((10, 0)), other[:10]))
    assert run.outputs == pytest.approx(other[10:20], abs=0.01)


def test_each_recording_has_its_own_parameter_and_a_known_start():
    rng, rates = np.random.default_rng(0), np.array([0.2, 0.5, 0.3, 0.4])
    t = np.tile([0, 0.3, 1, 1.5, 2.5, 4, 7, 20], 4)
    dose, who = np.repeat([4.0, 5, 6, 3], 8), np.arange(4).repeat(8)
    y = dose / 2 * np.exp(-rates[who] * t) + noise(rng, 32, 0.01)
    network = {
        "parameters": {"volume": 1, "k": {"start": 1, "min": 0, "per_sequence": True}},
        "states": {"x": {"rate": "-k * x", "initial": "dose"}},
        "outputs": {"y": "x / volume"},
    }
    columns = {"t": t + 100 * who, "dose": dose, "who": who, "y": y}
    outcome = fitted(columns, network, roles=TIMED | {"sequence_column": "who"})
    assert_within_errors(outcome, volume=2)
    each = outcome.model.parameters["k"].by_sequence
    for estimate, rate in zip(each, rates, strict=True):
        assert abs(estimate.value - rate) < 3.5 * estimate.stderr < 0.05


def test_a_model_that_reads_the_time_is_tested_from_its_beginning():
    t = np.arange(200) * 0.1
    y = 3 * np.exp(-0.1 * t) + noise(np.random.default_rng(0), 200, 0.01)
    network = {"parameters": {"a": 1, "k": 1}, "outputs": {"y": "a * exp(-k * time)"}}
    outcome = fitted({"time": t + 50, "y": y}, network)
    assert_within_errors(outcome, a=3, k=0.1)
    assert outcome.metrics["held_out"]["y"]["rmse"] < 0.015
    run = predicted(outcome.model, steps=200, interval=0.9)
    assert 0.8 < np.mean((run.lower[:, 0] < y) & (y < run.upper[:, 0])) <= 1


def test_confounded_parameters_and_those_at_a_bound_are_named():
    x = np.linspace(0, 1, 30)
    y = 6 * x - 1 + x**2 + noise(np.random.default_rng(0), 30, 0.01)
    parameters = {"a": 1, "b": 1, "c": {"start": 1, "min": 0}, "d": 1}
    network = {"parameters": parameters, "outputs": {"y": "a * b * x + c + d * x ** 2"}}
    outcome = fitted({"x": x, "y": y}, network)
    a, b, c, d = outcome.model.parameters.values()
    assert (a.stderr, a.confounded_with, b.confounded_with) == (None, ["b"], ["a"])
    assert (c.value, c.at_bound) == (0.0, "min")
    assert (d.confounded_with, d.at_bound) == (None, None)
    expected = np.linalg.lstsq(np.column_stack([x, x**2]), y)[0]
    assert [a.value * b.value, d.value] == pytest.approx(expected, rel=1e-6)
    assert "cannot tell 'a', 'b' apart" in outcome.notes[0]
    assert "'c' is at its bound" in outcome.notes[1]


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_standard_errors_allow_for_correlated_noise(correlation):
    rng, misses = np.random.default_rng(0), []
    x = np.sin(np.arange(120) / 15)
    network = {"parameters": {"a": 1, "b": 1}, "outputs": {"y": "a + b * x"}}
    for _ in range(60):
        columns = {"x": x, "y": 1 + 2 * x + noise(rng, 120, 0.1, correlation)}
        found = fitted(
            columns, network, training={"restarts": 1, "loss": "squared"}
        ).model.parameters
        misses += [(found[n].value - true) / found[n].stderr for n, true in (("a", 1), ("b", 2))]
    assert 0.8 < np.std(misses) < 1.4


def test_a_model_of_the_noise_removes_the_bias_of_feedback():
    rng = np.random.default_rng(0)
    drift, setpoint = noise(rng, 1500, 0.5, 0.97), rng.normal(0, 0.3, 150).repeat(10)
    x, u, y = 0.0, np.empty(1500), np.empty(1500)
    for row in range(1500):
        y[row] = x + drift[row]
        u[row] = setpoint[row] - y[row]
        x = 2 * u[row] + (x - 2 * u[row]) * np.exp(-0.2)
    plain = fitted({"u": u, "y": y}, LAG, training={"noise": "white", "restarts": 1})
    assert abs(values(plain)["gain"] - 2) > 0.6
    outcome = fitted({"u": u, "y": y}, LAG, roles={"feedback": True}, training={"restarts": 1})
    assert values(outcome) == pytest.approx({"gain": 2, "tau": 5}, rel=0.2)


def test_a_net_learns_what_is_missing_and_nothing_else():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 30).repeat(10)
    network = {
        "parameters": {"gain": 1},
        "states": {"x": {"next": "0.8 * x + gain * u + net(x)"}},
        "outputs": {"y": "x"},
    }
    for size in (0.0, 0.1):
        x = [0.0]
        for held in u[:-1]:
            x.append(0.8 * x[-1] + 0.4 * held + size * np.sin(3 * x[-1]))
        outcome = fitted(
            {"u": u, "y": x + noise(rng, 300, 0.02)}, network, training={"restarts": 2}
        )
        ((curve,),) = (term.curves for term in outcome.model.learned)
        misses = curve.value - size * np.sin(3 * np.array(curve.at))
        assert np.abs(misses[10:-10]).max() < (0.01 if size else 0.002)
        assert_within_errors(outcome, gain=0.4)


def test_a_net_that_could_stand_in_for_the_physics_stays_at_zero():
    record = lag_record(np.random.default_rng(0))
    network = LAG | {"states": {"x": {"rate": "(gain * u - x) / tau + net(x, u)"}}}
    outcome = fitted(record, network, training={"restarts": 1})
    assert all(np.abs(curve.value).max() < 1e-3 for curve in outcome.model.learned[0].curves)
    assert values(outcome) == pytest.approx({"gain": 2, "tau": 5}, rel=0.02)


def test_a_step_out_of_a_functions_domain_is_rejected():
    x = np.linspace(1, 5, 20)
    network = {"parameters": {"a": 1, "b": -20}, "outputs": {"y": "a * log(x - b)"}}
    outcome = fitted({"x": x, "y": 2 * np.log(x - 0.99)}, network, training={"restarts": 1})
    assert values(outcome) == pytest.approx({"a": 2, "b": 0.99})
    with pytest.raises(Diverged, match="no finite value"):
        fitted({"x": x, "y": x}, network | {"outputs": {"y": "a * b * sqrt(-x)"}})


def test_a_checkpoint_resumes_bit_for_bit_and_a_model_can_be_continued():
    record = lag_record(np.random.default_rng(0))
    whole = fitted(record, LAG, roles=TIMED)
    with pytest.raises(Paused):
        fitted(record, LAG, roles=TIMED, host=(host := Host(interrupt="pause", after=4)))
    resumed = fitted(record, LAG, roles=TIMED, checkpoint=host.checkpoint)
    assert resumed.model.parameters == whole.model.parameters
    later = train(lag_record(np.random.default_rng(1), start=-2.0), initial=whole.model)
    assert_within_errors(later, gain=2, tau=5)
    assert later.model.initial_states["x"].value == pytest.approx(-2, abs=0.1)


def test_a_search_chooses_among_equations():
    rates = ["gain * u - x ** 3 / tau", "(gain * u - x) / tau"]
    tried = {"network.states": [{"x": {"rate": rate}} for rate in rates]}
    record = lag_record(np.random.default_rng(0))
    outcome, _ = search(record, network=LAG, search=tried, roles=TIMED)
    assert outcome.model.shared_network.states["x"].rate == rates[1]
    assert_within_errors(outcome, gain=2, tau=5)
