"""Equations through Python, the service and the command line."""

import matplotlib
import numpy as np
import pandas as pd
import pytest

import netfit
from tests.support.equations import LAG, lag_record

pytestmark = pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")


def uneven(seed, size=0.0, rows=160):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(lag_record(rng, size=size, times=np.cumsum(rng.exponential(1, rows))))


@pytest.fixture(scope="module")
def lag(place):
    return place(netfit.fit(uneven(0, 1e-4), network=LAG, time_column="t"))


def test_predictions_follow_each_rows_own_time(lag):
    log = uneven(1)
    assert lag.predict(log, warmup=20)["y"][20:].to_numpy() == pytest.approx(
        log["y"][20:], abs=1e-3
    )
    later = lag.predict(log[60:].drop(columns="y"), history=log[:60], interval=0.9)
    assert later["y"].to_numpy() == pytest.approx(log["y"][60:], abs=1e-3)
    assert lag.evaluate(log, horizon=5, importance=True)["targets"]["y"]["rmse"] < 1e-3


def test_a_stream_follows_them_too(lag):
    log = uneven(2, rows=70)
    stream = lag.stream(log[:45])
    for row in log[45:].to_dict("records"):
        assert stream.predict({"t": row["t"], "u": row["u"]})["y"] == pytest.approx(
            row["y"], abs=1e-3
        )
        stream.update(row)


def test_the_other_questions_are_answered_in_the_equations_own_terms(lag):
    local = lag.jacobian({"u": [0.5]}, initial="steady")
    assert local["state_names"][0] == "x[t-1]"
    assert local["operating_point"]["state"][0, 0] == pytest.approx(1.0, abs=1e-3)
    assert local["A"][0, 0, 0] == pytest.approx(np.exp(-lag.step / 5), abs=1e-3)
    assert lag.response()["figures"]["y"]["gain"] == pytest.approx(2, abs=0.01)
    assert len(lag.diagnose(uneven(3))["predicted"]) == 160
    assert "Standard error" in lag._repr_html_()


def test_a_job_shows_its_parameters_and_a_mistake_its_place(remote, client):
    matplotlib.use("agg")
    network = LAG | {"outputs": {"y": "x + net(u)"}, "hidden": [2]}
    model = remote.fit(uneven(0, 0.01), network=network, time_column="t", restarts=1)
    assert model.parameters["tau"]["value"] == pytest.approx(5, rel=0.02)
    assert model.plot_learned().axes[0].get_xlabel() == "u"
    job = client.get(f"/v1/jobs/{model.origin['job']}").json()
    assert job["parameters"] == model.parameters

    rows = uneven(0, rows=20).to_dict("records")
    request = {"data": {"rows": rows}, "network": LAG | {"outputs": {"y": "x * gian"}}}
    reply = client.post("/v1/jobs", json=request)
    (error,) = reply.json()["errors"]
    assert reply.status_code == 422
    assert (error["pointer"], error["span"], error["nearest"]) == (
        "/network/outputs/y",
        [4, 8],
        "gain",
    )
