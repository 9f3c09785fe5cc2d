"""The `seasonal` network, alone and under `auto`."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from netfit_engine.base.cores import Cores
from netfit_engine.families.narx import Narx
from netfit_engine.families.seasonal import Seasonal
from netfit_engine.formats import weight_json
from netfit_engine.model.metrics import score
from netfit_engine.model.model import Model
from netfit_engine.model.query import History
from netfit_engine.search.blend import with_smoother
from netfit_engine.search.standings import FoldRun
from netfit_engine.search.trials import Candidate
from netfit_engine.training.options import Training
from netfit_engine.training.split import Split
from tests.support.models import predict
from tests.support.plans import planned_samples, refused
from tests.support.tables import table
from tests.support.training import rmse, search, train

NOISE = 0.2


def series(rows, periods=(6, 30), seed=0):
    rng, steps = np.random.default_rng(seed), np.arange(rows)
    shapes = sum(rng.normal(size=period)[steps % period] for period in periods)
    return shapes + 0.02 * np.cumsum(rng.normal(size=rows)) + rng.normal(0, NOISE, rows)


def after(y, **inputs):
    return History(np.column_stack([*inputs.values()]) if inputs else None, y[:, None])


@pytest.mark.parametrize("seed", range(4))
def test_the_loss_is_of_the_forecasts_that_the_member_makes(seed):
    rng = np.random.default_rng(seed)
    u, trend = rng.normal(size=300), 0.05 * np.arange(300)
    columns = {"u": u, "y": series(300) + trend + u, "z": series(300, seed=1) - np.roll(u, 1)}
    network = Seasonal(periods=[6, 30], input_delays=[0, 1])
    request = {"targets": ["y", "z"], "network": network, "training": {"loss": "squared"}}
    samples = planned_samples(table(**columns), **request)[1]
    schedule = network.schedule(Split(samples), Training(horizon=1).filled())
    stage, point = schedule.first(rng, 1.0)
    point += rng.normal(size=len(point))
    member = schedule.member(stage, point)
    model = Model(samples.input_codings, samples.target_codings, (member,), schedule.warmup)
    scores = score(model, samples).targets
    squares = sum(269 * (scores[c.name].one_step_rmse / c.scale) ** 2 for c in model.targets)
    assert 2 * schedule.loss(stage).value(point, Cores()) == pytest.approx(squares, rel=1e-5)


@pytest.fixture(scope="module")
def smoother():
    y = series(700)
    y[np.random.default_rng(0).random(700) < 0.1] = np.nan
    return train({"y": y[:600]}, network={"periods": [6, 30]}).model, y


def test_it_beats_the_last_season_and_takes_up_a_shift(smoother):
    (model, y), truth = smoother, series(700)
    assert (model.min_history, model.clock.season) == (30, 30)
    forecast = predict(model, steps=90, history=after(y[:600]), interval=0.9)
    assert rmse(forecast.outputs, truth[600:690]) < rmse(np.tile(truth[570:600], 3), truth[600:690])
    assert np.mean((truth[600:690] > forecast.lower.T) & (truth[600:690] < forecast.upper.T)) > 0.8
    shifted = predict(model, steps=30, history=after(y[:600] + 5 * (np.arange(600) > 450)))
    assert abs(np.mean(shifted.outputs - forecast.outputs[:30]) - 5) < 0.2


def test_pieces_equal_the_whole_history_after_a_round_trip(smoother):
    (model, y), state = smoother, None
    stored = weight_json.load(weight_json.dump(model))
    for rows in np.split(y[:200], [30, 31, 45, 70]):
        state = predict(stored, steps=1, history=after(rows), state=state).state_before
    whole = predict(model, steps=40, history=after(y[:200]))
    assert_allclose(predict(stored, steps=40, state=state).outputs, whole.outputs, atol=1e-12)


def test_recordings_of_unequal_length_train_together():
    y, run = series(500), np.repeat([0, 1, 2], [260, 20, 220])
    request = {"network": {"periods": [30]}, "roles": {"sequence_column": "run"}}
    scores = train({"y": y + 10.0 * run, "run": run}, **request).metrics["targets"]["y"]
    assert scores["one_step_rmse"] < 0.95 * scores["seasonal_naive_rmse"]


def test_auto_forecasts_a_growing_series_with_no_timestamps():
    y = series(180, periods=[12]) + 0.1 * np.arange(180)
    outcome = search({"y": y[:144]}, training={"max_seconds": 2, "horizon": 12}, cancel_after=1)[0]
    assert "seasonal, periods 12" in outcome.choice
    assert rmse(predict(outcome.model, steps=36, history=after(y[:144])).outputs, y[144:]) < 0.5
    held_out = outcome.metrics["held_out"]["y"]
    assert held_out["baseline"] == "last season" and held_out["rmse"] < held_out["baseline_rmse"]


def test_a_network_that_only_ties_does_not_displace_the_smoother():
    def standing(number, network, error):
        trial = SimpleNamespace(number=number, candidate=Candidate(network=network))
        runs = [FoldRun(trial, fold, error) for fold in range(2)]
        folds = [SimpleNamespace(error=error)]
        return SimpleNamespace(trial=trial, fold_runs=runs, is_stable=True, folds=folds)

    def chosen(error):
        networks = Seasonal(periods=[12]), Narx(hidden=[], output_delays=[1]), Narx()
        standings = list(map(standing, range(3), networks, (1.0, 2.0, error)))
        best = standings[2].fold_runs[:1]
        runs = with_smoother(best, standings, 12, lambda runs: np.mean([r.result for r in runs]))
        return [run.trial.number for run in runs]

    assert (chosen(0.9), chosen(0.5)) == ([0], [2])


def test_what_it_cannot_do_is_refused():
    rows = table(y=series(100))
    assert refused(rows, network={"periods": [100]})[0] == "/network/periods"
    wide = {f"y{n}": series(100) for n in range(150)}
    assert "limit" in refused(table(**wide), targets=list(wide), network={"periods": [90]})[1]
    training = {"algorithm": "backprop"}
    assert refused(rows, network={"periods": [6]}, training=training)[0] == "/training/algorithm"
