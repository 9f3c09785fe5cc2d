"""Measured against predicted, on logs whose right arrangement is known."""

from dataclasses import replace

import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.clock import Clock
from netfit_engine.data.summary import number_column
from netfit_engine.data.table import Table
from netfit_engine.operations.answers import evaluate_on
from netfit_engine.operations.diagnosis import diagnose
from netfit_engine.operations.requests import DiagnoseOptions, EvaluateOptions
from tests.support.models import linear_model, predictor_of

LAG = replace(
    linear_model({1: 0.4}, {1: 0.8}),
    clock=Clock(time_column="time", sequence_column="run", step=2.0),
)


def log(rows, seed, run=1):
    rng = np.random.default_rng(seed)
    u, y = np.repeat(rng.normal(size=rows), 5)[:rows], np.zeros(rows)
    for row in range(1, rows):
        y[row] = 0.8 * y[row - 1] + 0.4 * u[row - 1]
    y += rng.normal(0, 0.01, rows)
    return {"time": 2.0 * np.arange(rows), "run": np.full(rows, float(run)), "u": u, "y": y}


def table(columns, rows=slice(None)):
    made = {name: number_column(name, values[rows]) for name, values in columns.items()}
    return Table(len(next(iter(columns.values()))[rows]), made)


def diagnosed(*tables, model=LAG, **options):
    return diagnose(predictor_of(model), tables, DiagnoseOptions(**options))


@pytest.mark.parametrize("seed", range(3))
def test_interleaved_recordings_give_what_separate_files_give(seed):
    first, second = log(200, seed), log(150, seed + 10, run=7)
    both = {name: np.append(first[name], second[name]) for name in first}
    mixed = diagnosed(table(both, np.argsort(both["time"], kind="stable")))
    apart = diagnosed(table(first), table(second))

    assert [(r.label, r.start, r.stop) for r in mixed.recordings] == [(1, 0, 200), (7, 200, 350)]
    assert [r.dataset for r in apart.recordings] == [0, 1]
    np.testing.assert_array_equal(mixed.times, both["time"])
    np.testing.assert_array_equal(mixed.measured, both["y"])
    np.testing.assert_array_equal(mixed.predicted, apart.predicted)
    assert mixed.autocorrelation == apart.autocorrelation
    assert not len(mixed.gaps)


def test_the_residuals_are_those_that_evaluate_scores_whatever_the_order_and_spelling():
    columns = log(300, 0)
    columns["Time"] = columns.pop("time")
    backwards = table(columns, np.r_[299:200:-1, 150:-1:-1])
    found = diagnosed(backwards, warmup=10)

    scored = evaluate_on(LAG, [backwards], EvaluateOptions(warmup=10))
    rmse = np.sqrt(np.nanmean((found.measured - found.predicted) ** 2))
    assert rmse == pytest.approx(scored.targets["y"].rmse)
    assert rmse < 0.02
    assert found.time_column == "Time"


def test_a_long_gap_breaks_the_series_and_a_short_one_is_held():
    columns = log(300, 1)
    columns["u"][200:203] = np.nan
    found = diagnosed(table(columns, np.r_[:20, 22:100, 150:300]))

    assert found.gaps.tolist() == [100]
    assert found.times[99:102].tolist() == [198, 249, 300]
    assert np.isnan(
        [found.measured[100], found.predicted[100], found.inputs["u"].values[100]]
    ).all()
    assert found.times[found.inputs["u"].held].tolist() == [40, 42, 400, 402, 404]
    assert np.isnan(found.measured[20:22]).all() and not np.isnan(found.predicted[20:22]).any()


def test_the_correlations_are_the_textbook_ones_and_show_a_missed_delay():
    columns = log(2000, 2)
    columns["u"] = np.random.default_rng(3).normal(size=2000)
    columns["y"] = 2 * columns["u"] + 0.5 * np.roll(columns["u"], 4)
    found = diagnosed(table(columns), model=linear_model({0: 2.0, 1: 0.0}))

    e, u = (found.measured - found.predicted)[1:], columns["u"]
    e = np.append(0, (e - e.mean()) / np.linalg.norm(e - e.mean()))  # the warm-up has none
    u = (u - u.mean()) / (u.std() * np.sqrt(1999))
    cross = found.inputs["u"].correlation
    for check, other in ((found.autocorrelation, e), (cross, u)):
        expected = np.correlate(e, other, "full")[len(e) - 1 + np.array(check.lags)]
        np.testing.assert_allclose(check.values, expected, atol=1e-12)
    assert cross.lags[np.argmax(cross.values)] == 4
    assert cross.bound == pytest.approx(2.576 / np.sqrt(2000), rel=0.05)


def test_a_missed_delay_shows_between_sparse_measurements():
    columns = log(3000, 2)
    columns["u"] = np.random.default_rng(3).normal(size=3000)
    columns["y"] = 2 * columns["u"] + 0.5 * np.roll(columns["u"], 4)
    columns["y"][np.arange(3000) % 10 > 0] = np.nan
    found = diagnosed(table(columns), model=linear_model({0: 2.0, 1: 0.0}))

    cross = found.inputs["u"].correlation
    assert cross.values[cross.lags.index(4)] == pytest.approx(1, abs=0.1)
    assert cross.bound == pytest.approx(2.576 / np.sqrt(300), rel=0.05)


@pytest.mark.parametrize("trait", [{"feedback": True}, {"steady_gain": {"y": None}}])
def test_an_exact_model_passes_its_checks_where_a_free_run_must_drift(trait):
    columns, noise = log(2000, 5), np.random.default_rng(6).normal(size=(2, 2000))
    u, y = columns["u"], columns["y"]
    for row in range(1, 2000):
        y[row] = y[row - 1] + 0.4 * u[row - 1] + noise[0, row]
        u[row] = noise[1, row] - 0.5 * y[row]
    found = diagnosed(table(columns), model=replace(linear_model({1: 0.4}, {1: 1.0}), **trait))

    own, cross = found.autocorrelation, found.inputs["u"].correlation
    assert found.one_step and not diagnosed(table(columns)).one_step
    assert np.abs(own.values).max() < 1.3 * own.bound
    assert np.abs(cross.values[cross.lags.index(1) :]).max() < 1.3 * cross.bound
    assert cross.values[cross.lags.index(0)] < -3 * cross.bound  # the controller's answer


def test_spikes_are_marked_and_stay_out_of_the_checks():
    columns = log(600, 4)
    columns["y"][[100, 101, 400]] += 30
    found = diagnosed(table(columns), screen="auto")

    assert found.bad.tolist() == [100, 101, 400]
    assert (
        found.autocorrelation.values[0] < 0.2 < diagnosed(table(columns)).autocorrelation.values[0]
    )


def test_static_rows_keep_their_numbers():
    columns = {"u": np.array([1.0, 2, np.nan, 4, 5]), "y": np.array([2.0, 4, 6, 8, 11])}
    found = diagnosed(table(columns), model=linear_model({0: 2.0}))

    assert found.times.tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_array_equal(found.measured - found.predicted, [0, 0, np.nan, 0, 1])
    assert found.inputs["u"].correlation.lags == [0]


@pytest.mark.parametrize("options", [{"target": "z"}, {"inputs": ["y"]}])
def test_an_unknown_column_is_named(options):
    with pytest.raises(InvalidInput, match="The model has no") as raised:
        diagnosed(table(log(50, 0)), **options)
    assert raised.value.pointer == f"/{next(iter(options))}"
