"""The error that a job reports, and its intervals."""

import numpy as np
import pytest
from scipy.signal import lfilter

from netfit_engine.model.query import History
from tests.support.training import Host, plant, predicted, rmse, search, surface, train

MLP = {"type": "mlp", "hidden": [12]}
NARX = {"hidden": [3], "input_delays": [1], "output_delays": [1, 2]}
QUICK = {"training": {"max_seconds": 2}, "round_seconds": 0.8}
JOBS = {
    "single": lambda data: train(data, network=MLP),
    "early stopping": lambda data: train(data, network=MLP, training={"validation": 0.2}),
    "grid": lambda data: search(data, network=MLP, search={"network.hidden": [[2], [12]]})[0],
    "grid with early stopping": lambda data: search(
        data, network=MLP, training={"validation": 0.2}, search={"network.hidden": [[2], [12]]}
    )[0],
    "auto": lambda data: search(data, **QUICK)[0],
}


def inputs_of(data):
    return np.column_stack([data["a"], data["b"]])


def coverage(reply, truth):
    return np.mean((reply.lower[:, 0] < truth) & (truth < reply.upper[:, 0]))


@pytest.mark.parametrize("job", JOBS)
def test_the_reported_error_and_the_intervals_hold_on_new_data(job):
    def data(rows, seed):
        columns = surface(rows, noise=0.1, seed=seed)
        return columns | {"y": 1000 * columns["y"]}

    outcome, fresh = JOBS[job](data(800, 0)), data(4000, 1)
    reply = predicted(outcome.model, inputs_of(fresh), interval=0.9)
    assert next(iter(outcome.metrics)) == "held_out"
    assert outcome.metrics["held_out"]["y"] == {
        "rmse": pytest.approx(rmse(reply.outputs, fresh["y"]), rel=0.2),
        "rows": 120,
        "baseline": "linear model",
        "baseline_rmse": pytest.approx(np.std(fresh["y"]), rel=0.2),  # no plane explains any of it
    }
    assert 0.85 < coverage(reply, fresh["y"]) < 0.95


def test_the_tested_rows_choose_nothing_and_the_model_still_learns_from_them():
    data = plant(600)
    changed = data | {"y": data["y"].copy()}
    changed["y"][-60:] = changed["y"][-60:][::-1]  # which keeps the scaling
    request = {"training": {"max_seconds": 2, "loss": "squared", "noise": "white"}}
    request |= {"network": {"dynamic": True}, "roles": {"feedback": False}, "round_seconds": 0.5}
    first, second = (search(each, **request)[0] for each in (data, changed))
    for a, b in zip(first.leaderboard, second.leaderboard, strict=True):
        assert (a.candidate, a.validation_error) == (b.candidate, pytest.approx(b.validation_error))
    assert second.metrics["held_out"]["y"]["rmse"] > 10 * first.metrics["held_out"]["y"]["rmse"]
    assert not np.allclose(first.model.members[0].weights, second.model.members[0].weights)


def test_the_history_counts_on_through_both_phases():
    host = Host()
    train(surface(noise=0.1), host=host, network=MLP, training={"max_iterations": 20})
    assert [entry.iteration for entry in host.history] == list(range(21))


def test_too_few_rows_give_no_figure_and_a_classifier_gives_its_accuracy():
    assert train(surface(40), network=MLP).metrics["held_out"] == {"y": {"rmse": None, "rows": 0}}
    data = surface(400)
    outcome = train(data | {"y": ["up" if y > 0 else "down" for y in data["y"]]}, network=MLP)
    assert outcome.metrics["held_out"]["y"]["accuracy"] > 0.9


@pytest.mark.parametrize("rows", [40, 400])
def test_intervals_go_on_working_after_retraining(rows):
    first = train(surface(400, noise=0.1), network=MLP).model
    second, fresh = train(surface(rows, 0.1, seed=1), initial=first).model, surface(2000, 0.1, 2)
    assert coverage(predicted(second, inputs_of(fresh), interval=0.9), fresh["y"]) > 0.7


def test_intervals_widen_away_from_the_data():
    reply = predicted(train(surface(400), network=MLP).model, [[0, 0], [5, -5]], interval=0.9)
    near, far = (reply.upper - reply.lower)[:, 0]
    assert far > 10 * near


def test_intervals_grow_with_the_lead_and_cover_at_each():
    def disturbed(seed):
        data, shocks = plant(4000, seed=seed), np.random.default_rng([seed, 1]).normal(size=4000)
        return data | {"y": data["y"] + lfilter([0.03], [1, -0.9], shocks)}

    model = train(disturbed(0), network=NARX, training={"restarts": 1, "max_iterations": 30}).model
    test, inside, widths = disturbed(1), [], []
    for row in range(100, 3950, 4):
        past, ahead = slice(row - 100, row), slice(row, row + 40)
        history = History(test["u"][past, None], test["y"][past, None])
        reply = predicted(model, test["u"][ahead], history=history, interval=0.9)
        inside.append(
            np.abs(reply.outputs[:, 0] - test["y"][ahead]) < (reply.upper - reply.outputs).T
        )
        widths.append(reply.upper - reply.lower)
    assert np.all(np.abs(np.mean(inside, axis=0) - 0.9) < 0.05)
    assert np.median(widths, axis=0)[-1] > 1.7 * np.median(widths, axis=0)[0]
    carried = predicted(model, test["u"][:1], state=reply.state, interval=0.9)
    assert carried.upper - carried.lower > 1.7 * np.median(widths, axis=0)[0]


def test_rare_lab_values_are_enough_for_an_interval():
    def sampled(seed):
        rng = np.random.default_rng(seed)
        u = rng.uniform(-1, 1, 144).repeat(300)
        return u, lfilter([0.02], [1, -0.98], u) + rng.normal(0, 0.05, len(u))

    (u, y), (fresh_u, fresh_y) = sampled(0), sampled(1)
    data = {"u": u, "y": np.where(np.arange(len(y)) % 240 == 239, y, np.nan)}
    network, training = {"states": 1, "hidden": []}, {"max_iterations": 20}
    model = train(data, network=network, training=training).model
    reply = predicted(model, fresh_u, initial="steady", interval=0.9)
    assert len(model.held_out_errors) > 100
    assert 0.85 < coverage(reply, fresh_y) < 0.97
