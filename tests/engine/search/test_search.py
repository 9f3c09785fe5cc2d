from dataclasses import astuple
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.accuracy.simulated_tables import simulated
from netfit_engine.base.errors import NetfitError
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.fourier import Fourier
from netfit_engine.families.narx import Narx
from netfit_engine.families.state_space import StateSpace
from netfit_engine.fitting.serial import rows_are_serial
from netfit_engine.model.model import Member
from netfit_engine.model.query import History
from netfit_engine.search.dead_time import dead_times
from netfit_engine.search.ensemble import varied
from netfit_engine.search.forward_selection import forward_selection
from netfit_engine.search.laps import lap_rows
from netfit_engine.search.running import run_trial
from netfit_engine.search.search import advance
from netfit_engine.search.stability import long_run
from netfit_engine.search.trials import Candidate, TrialResult
from netfit_engine.training.held_out import HeldOut
from tests.support.plans import planned_samples
from tests.support.tables import table
from tests.support.training import Host, plant, predicted, rmse, search, stairs, surface

DYNAMIC = {"type": "auto", "dynamic": True}
QUICK = {"training": {"max_seconds": 2}, "round_seconds": 0.8}
SIZES = {"network": {"type": "mlp"}, "search": {"network.hidden": [[], [1], [8]]}}


def test_auto_fits_a_surface_with_calibrated_intervals():
    outcome, _ = search(surface(300, noise=0.1), **QUICK)
    fresh = surface(3000, noise=0.1, seed=1)
    reply = predicted(outcome.model, np.column_stack([fresh["a"], fresh["b"]]), interval=0.9)
    assert rmse(reply.outputs, fresh["y"]) < 0.115
    assert 0.85 < np.mean((fresh["y"] > reply.lower.T) & (fresh["y"] < reply.upper.T)) < 0.95
    assert outcome.stop_reason == "max_seconds"
    assert "best linear" in outcome.choice
    errors = [row.validation_error for row in outcome.leaderboard]
    assert errors == sorted(errors)
    assert "chosen" in {row.status for row in outcome.leaderboard}


def test_auto_follows_steps_with_fourier_networks():
    request = {"training": {"max_seconds": 4, "validation": 0.2}, "round_seconds": 1.6}
    outcome, fresh = search(stairs(1000), **request)[0], stairs(500, seed=1)
    outputs = predicted(outcome.model, np.column_stack([fresh["a"], fresh["b"]])).outputs
    assert rmse(outputs, fresh["y"]) < 0.35
    assert "fourier" in outcome.choice


def test_members_are_chosen_for_what_they_add_to_the_mean():
    shared, own, wild = np.random.default_rng(0).normal(size=(3, 500, 1))
    rows = HeldOut(np.zeros((500, 1)), np.ones((500, 1)), is_classification=False)
    outputs = [5 * wild, 1.01 * shared, shared, 1.2 * own]
    assert forward_selection([(rows, outputs)], most=2) == [2, 3]
    assert 0 not in forward_selection([(rows, outputs)], most=4)


@pytest.mark.parametrize("dead_time", [1, 25])
def test_auto_identifies_a_plant(dead_time):
    outcome, _ = search(plant(600, dead_time=dead_time), network=DYNAMIC, **QUICK)
    fresh = plant(seed=1, dead_time=dead_time)
    history = History(fresh["u"][:40, None], fresh["y"][:40, None])
    outputs = predicted(outcome.model, fresh["u"][40:], history=history).outputs
    assert rmse(outputs, fresh["y"][40:]) < 0.02


def test_auto_forecasts_a_series_at_its_horizon():
    y = np.sin(np.arange(303) / 3) ** 3
    request = QUICK | {"training": {"max_seconds": 2, "horizon": 3}}
    outcome, _ = search({"y": y[:300]}, inputs=[], **request)
    outputs = predicted(outcome.model, steps=3, history=History(outputs=y[:300, None])).outputs
    np.testing.assert_allclose(outputs.ravel(), y[300:], atol=0.01)
    assert "3 steps ahead" in outcome.choice
    assert not any("input delays" in row.candidate for row in outcome.leaderboard)


def test_a_line_gets_one_linear_model_after_one_round():
    x = np.linspace(0, 1, 40)
    outcome, results = search({"x": x, "y": 3 * x - 1})
    assert (outcome.stop_reason, outcome.model.weight_count) == ("error_goal", 2)
    assert results[-1].trial.round == 1


def test_a_truth_table_is_learned_by_heart():
    outcome, _ = search({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}, **QUICK)
    outputs = predicted(outcome.model, [[0, 0], [0, 1], [1, 0], [1, 1]]).outputs
    np.testing.assert_allclose(outputs.ravel(), [0, 1, 1, 0], atol=0.01)


def test_a_search_that_stops_early_does_not_depend_on_the_workers_or_the_clock():
    request = {"training": {"max_seconds": 5, "max_iterations": 8, "validation": 0.3}}
    slow, _ = search(surface(60, noise=0.3), slots=1, round_seconds=0.1, **request)
    fast, _ = search(surface(60, noise=0.3), slots=16, **request)
    assert slow.stop_reason == fast.stop_reason == "converged"
    for a, b in zip(slow.model.members, fast.model.members, strict=True):
        assert a.weights.tolist() == b.weights.tolist()


def test_lost_trials_are_shown_and_the_rest_make_the_model():
    outcome, _ = search(surface(100), spoil=lambda t: t.number == 1 or t.kind == "final", **QUICK)
    assert [row.status for row in outcome.leaderboard].count("failed") == 1
    assert outcome.metrics["targets"]["y"]["r2"] > 0.99


@pytest.mark.parametrize("request_", [QUICK, SIZES])
def test_a_cancel_keeps_the_best_so_far_if_there_is_one(request_):
    outcome, _ = search(surface(100), cancel_after=1 if request_ is SIZES else 2, **request_)
    assert outcome.stop_reason == "cancelled"
    assert outcome.metrics["targets"]["y"]["r2"] > 0.95
    with pytest.raises(NetfitError, match="The worker died"):
        search(surface(100), spoil=lambda trial: True, **request_)


def test_listed_values_are_compared_and_the_winner_sees_every_row():
    outcome, results = search(surface(), **SIZES)
    board = [(row.settings["network.hidden"], row.status) for row in outcome.leaderboard]
    assert board[0] == ([8], "chosen")
    assert len(board) == 3
    assert results[-1].trial.folds == (None,)
    assert "network.hidden = [8]" in outcome.choice
    assert outcome.model.held_out_errors is not None


def test_a_time_series_is_validated_on_contiguous_rows():
    outcome, results = search(plant(), **SIZES)
    assert results[0].trial.validation.contiguous
    assert "time series" in outcome.notes[-1]


@pytest.mark.parametrize("seed", range(4))
def test_a_log_is_serial_though_a_fit_soaks_up_most_of_its_drift(seed):
    log = {name: column[:1500] for name, column in simulated("log_few", seed).items()}
    order = np.argsort(log["x0"])
    by_one_input = {name: column[order] for name, column in log.items()}
    assert rows_are_serial(planned_samples(table(**log))[1])
    assert not rows_are_serial(planned_samples(table(**by_one_input))[1])


@pytest.mark.parametrize("points", [np.mgrid[0:1:900j][None], np.mgrid[1:0:30j, 0:1:30j]])
def test_detail_in_a_sorted_table_is_not_taken_for_time(points):
    inputs = {f"x{number}": column.ravel() for number, column in enumerate(points)}
    y = np.sin(60 * points.prod(axis=0).ravel() ** 2)
    assert not rows_are_serial(planned_samples(table(**inputs, y=y))[1])


def test_a_rising_input_does_not_hide_a_time_series():
    stairs = np.arange(900) // 100
    lagging = {"u": stairs, "y": lfilter([0.03], [1, -0.97], stairs)}
    aging = {name: column[:1500] for name, column in simulated("log_few", 0).items()}
    for data in (lagging, {"age": np.sqrt(np.arange(1500)), **aging}):
        assert rows_are_serial(planned_samples(table(**data))[1])


def test_a_log_gets_a_median():
    log = {name: column[:1000] for name, column in simulated("log_steady", 0).items()}
    model = search(log, training={"max_seconds": 3})[0].model
    assert model.combine == "median"
    assert len(model.members) % 2 == 1


def test_a_designed_experiment_in_its_order_is_not_serial():
    rng = np.random.default_rng(0)
    a, b, c = np.mgrid[:8, :8, :20].reshape(3, -1)
    y = np.sin(a / 3) * b + c / 5 + rng.normal(size=len(a)) + rng.normal(0, 0.7, 64).repeat(20)
    assert not rows_are_serial(planned_samples(table(a=a, b=b, c=c, y=y))[1])


@pytest.mark.parametrize("dead_time", [8, 40])
def test_dead_time_is_found(dead_time):
    _, samples = planned_samples(table(**plant(1000, dead_time=dead_time)), network=DYNAMIC)
    assert dead_time - 2 <= dead_times(samples)[0] <= dead_time


@pytest.mark.parametrize(("pole", "stable"), [(0.9, True), (1.002, False), (-1.1, False)])
def test_growth_is_unstable(pole, stable):
    _, samples = planned_samples(table(**plant()), network=DYNAMIC)
    graph = Narx(hidden=[], output_delays=[1]).graph(1, 1)
    assert (
        long_run(Member(GraphDynamics(graph), np.array([0.1, pole, 0.0])), samples).stable == stable
    )


@pytest.mark.parametrize(("lap", "laps"), [(300, 4), (450, 2), (250, 7.5), (900, 1)])
def test_a_record_that_repeats_its_path_is_explored_on_one_lap(lap, laps):
    rng = np.random.default_rng(lap)
    data = {name: np.resize(column, int(lap * laps)) for name, column in plant(lap).items()}
    data["y"] += rng.normal(0, 0.01, len(data["y"]))
    plan, samples = planned_samples(table(**data), network=DYNAMIC)
    assert lap_rows(samples) == (lap if laps > 1 else None)
    if laps > 2:
        step = advance(plan, samples, None, [], elapsed=0, slots=1, cancelled=False)
        assert len(step.trials[0].validation.explored(samples).targets) == lap


def test_a_lap_is_not_judged_by_a_single_stretch():
    data = {name: np.tile(column, 4) for name, column in plant(3000).items()}
    for seconds, lap in ((0.5, None), (60, 3000)):
        job = planned_samples(table(**data), network=DYNAMIC, training={"max_seconds": seconds})
        step = advance(*job, None, [], elapsed=0, slots=1, cancelled=False)
        assert step.trials[0].validation.lap == lap


def test_a_record_that_ends_at_rest_has_no_laps():
    data = plant(2000)
    for column in data.values():
        column[1000:] = column[1000]
    assert lap_rows(planned_samples(table(**data), network=DYNAMIC)[1]) is None


def test_copies_of_one_kind_give_way_to_another_that_is_nearly_as_good():
    def run(error, network):
        trial = SimpleNamespace(candidate=Candidate(network=network))
        return SimpleNamespace(result=SimpleNamespace(error=error), trial=trial)

    copies = [run(1 + size / 100, Narx(hidden=[size], output_delays=[1])) for size in (2, 3, 4)]
    near, far = run(1.2, StateSpace()), run(3.0, Narx(hidden=[], output_delays=[1]))
    assert varied([*copies, near, far]) == [copies[0], near, *copies[1:], far]


@pytest.mark.parametrize("steps", [10, 13, 17])
def test_auto_combines_networks_whose_histories_differ_on_short_sequences(steps):
    data = plant(10 * steps)
    data["u"][steps - 1 :: steps] = np.nan
    outcome, _ = search(data, network=DYNAMIC, **QUICK)
    assert outcome.metrics["targets"]["y"]["r2"] > 0.9


@pytest.mark.parametrize("column", ["y", "w"])
def test_held_out_stretches_avoid_rows_that_are_not_scored(column):
    data = plant(500) | {"w": np.ones(500)}
    data[column][350:] = np.nan
    request = QUICK | {"training": {"max_seconds": 2, "validation": 0.2}}
    outcome, _ = search(data, network=DYNAMIC, roles={"weight_column": "w"}, **request)
    assert outcome.leaderboard[0].validation_error > 0
    assert outcome.metrics["targets"]["y"]["rmse"] < 0.03


@pytest.mark.parametrize("goal", [{"E_stop": 0.5}, {"error_goal": 0.5, "error_measure": "sum"}])
def test_a_summed_goal_is_compared_with_the_sum(goal):
    x = np.linspace(-1, 1, 200)
    data = {"x": x, "y": x + 0.1 * np.sin(12 * x)}
    outcome, _ = search(data, training=goal | {"max_seconds": 5})
    scaled_rmse = outcome.metrics["targets"]["y"]["rmse"] / data["y"].std()
    assert outcome.stop_reason == "error_goal"
    assert 200 * scaled_rmse**2 <= 0.5


@pytest.mark.parametrize(("asked", "most"), [(None, 40), (39, 39), (40, 40), (100, 40)])
def test_max_iterations_bounds_every_run_if_it_is_given(asked, most):
    labelled = {"a": np.arange(40), "y": ["low", "high"] * 20}
    training = {"max_iterations": asked, "max_seconds": 2}
    _, results = search(labelled, training=training, cancel_after=1)
    assert results[0].trial.training.max_iterations == most


def test_a_trial_sends_its_weights_once_and_whole():
    plan, samples = planned_samples(table(**stairs(200)))
    first = advance(plan, samples, None, [], elapsed=0, slots=1, cancelled=False).trials[0]
    training = first.training.replace(algorithm="adam", max_iterations=2)
    trial = first.replace(candidate=Candidate(network=Fourier()), training=training)
    result = run_trial(plan, samples, None, trial, Host())
    text = result.model_dump_json()
    assert len(text) < 11 * sum(fold.weight_count for fold in result.folds)
    for sent, read in zip(result.folds, TrialResult.model_validate_json(text).folds, strict=True):
        np.testing.assert_equal(astuple(read.runs[0]), astuple(sent.runs[0]))
