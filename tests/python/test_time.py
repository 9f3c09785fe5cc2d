"""Logs with real clocks, from the file to the reply, here and on a service."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import netfit
from tests.support.command import netfit as command
from tests.support.jobs import train, upload

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LAG = {"hidden": [], "input_delays": [0], "output_delays": [1]}


@pytest.fixture(scope="module")
def logger():
    """Its valve is logged on change, its clock jitters, and a row marks an event."""
    random = np.random.default_rng(0)
    valve, level = random.normal(size=20).repeat(15), np.zeros(300)
    for row in range(1, 300):
        level[row] = 0.8 * level[row - 1] + 0.2 * valve[row]
    seconds = np.append(60 * np.arange(300) + random.integers(-3, 4, 300), 6025)
    frame = pd.DataFrame({"when": pd.Timestamp("2024-05-01") + pd.to_timedelta(seconds, "s")})
    frame["valve"] = pd.Series(valve)[::15]
    frame["level"] = pd.Series(level)
    frame["event"] = pd.Series({300: "Host connected"})
    return frame.sort_values("when", ignore_index=True)


@pytest.fixture(scope="module")
def local(logger):
    return netfit.fit(logger, "level", network=LAG)


def test_a_log_trains_and_is_predicted_as_it_stands(local, place, logger):
    model = place(local)
    assert (model.inputs, model.step, model.needs_time) == (["valve"], 60, False)
    with pytest.warns(UserWarning, match="last reading was held"):
        predicted = model.predict(logger, warmup=5)
    assert list(predicted) == ["level"] and predicted.index.equals(logger.index)
    assert (predicted["level"] - logger["level"]).abs().max() < 1e-3
    assert model.evaluate(logger.set_index("when"))["targets"]["level"]["rmse"] < 1e-3


def test_a_stream_holds_inputs_and_keeps_the_time(local, place, logger):
    model = place(local)
    live = model.stream(logger[:20])
    for row in logger[20:140].to_dict("records"):
        live.update(row)
    assert_allclose(live.predict(logger[140:170])["level"], logger["level"][140:170], atol=1e-3)
    live.update({"valve": logger["valve"][140], "level": logger["level"][140]})
    assert_allclose(live.predict(logger[141:150])["level"], logger["level"][141:150], atol=1e-3)
    plan = live.predict({"valve": [1.0, 1.0]}, start=logger["when"][141])
    assert np.diff(plan["when"]) == np.timedelta64(60, "s")


def test_a_forecast_has_its_dates(place):
    days = pd.bdate_range("2024-01-01", "2024-03-28", name="day")
    past = pd.DataFrame({"y": np.sin(np.arange(len(days)))}, index=days)
    model = place(netfit.fit(past, "y", network={"hidden": [], "output_delays": [1, 2]}))
    following = pd.to_datetime(["2024-03-29", "2024-04-01"])
    assert model.step == "business_day"
    assert list(model.predict(past, steps=2).index) == list(following)
    plain = pl.DataFrame({"y": past["y"].to_numpy()})
    assert list(model.predict(plain, steps=2, start="2024-03-29")["day"]) == list(following)


def test_every_form_of_reply_and_the_command_line(service, logger, tmp_path):
    client, content = service.client, logger.to_csv(index=False)
    data = {"dataset": upload(client, content), "time_zone": "Europe/Berlin"}
    job = train(client, {"data": data, "targets": ["level"], "network": LAG})
    assert (job["step"], job["needs_time"], job["request"]["data"]["step"]) == (60, False, 60)
    route = f"/v1/models/{job['model']}/predict"
    times = [moment.isoformat() + "+02:00" for moment in logger["when"]]

    assert client.post(route, content=content).json()["times"] == times
    rows = pd.read_csv(io.StringIO(client.post(route + "?format=csv", content=content).text))
    assert list(rows) == ["level", "when"] and rows["when"].tolist() == times
    assert len(client.post(route + "?format=binary", content=content).content) == 8 * 301

    first = {"inputs": [[1.0]], "initial": "steady", "start": "2024-05-01T10:00:00Z"}
    state = client.post(route, json=first).json()["state"]
    reply = client.post(route, json={"inputs": [[None]], "state": state}).json()
    assert reply["times"] == ["2024-05-01T12:01:00+02:00"]
    assert reply["outputs"] == [[pytest.approx(1, abs=1e-3)]] and "held" in reply["notices"][0]

    (log := tmp_path / "log.csv").write_text(content)
    (plan := tmp_path / "plan.csv").write_text("valve\n1\n1\n")
    narx = ("--hidden", "", "--output-delays", "1", "--json")
    trained = command("train", log, "--targets", "level", "--step", 120, *narx, url=service.url)
    model = json.loads(trained.stdout)["model"]
    start = ("--initial", "steady", "--start", "2024-06-01")
    assert command("predict", model, plan, *start, url=service.url).stdout.endswith("T00:02:00\n")


def test_a_static_reply_repeats_the_times(service, logger):
    rows = logger.assign(valve=logger["valve"].ffill()).drop(columns="event")
    client, content = service.client, rows.to_csv(index=False)
    job = train(
        client,
        {
            "data": {"dataset": upload(client, content)},
            "targets": ["level"],
            "network": {"hidden": []},
        },
    )
    assert (job["dynamic"], job["step"]) == (False, None)
    reply = client.post(f"/v1/models/{job['model']}/predict?format=csv", content=content)
    assert reply.text.splitlines()[-1].endswith(logger["when"].iloc[-1].isoformat())


def test_a_file_in_another_unit_is_refused_by_every_method(tmp_path):
    rows = "".join(f"{row % 7},{row % 5}\n" for row in range(40))
    for unit in ("cm", "mm"):
        (tmp_path / f"{unit}.csv").write_text(f"pump,level\nV,{unit}\n{rows}")
    netfit.fit(tmp_path / "cm.csv", "level", network=LAG).save(tmp_path / "model.json")
    model = netfit.load(tmp_path / "model.json")
    for method in (model.predict, model.evaluate, model.stream, model.jacobian):
        with pytest.raises(netfit.NetfitError, match="is in mm, and the model's is in cm"):
            method(tmp_path / "mm.csv")
