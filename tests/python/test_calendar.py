"""A model that reads the calendar, from the frame to the reply, here and on a service."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import netfit
from tests.support.command import netfit as command
from tests.support.jobs import train, upload

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LAG = {"hidden": [], "input_delays": [0, 1], "output_delays": [1]}
ZONE, NOISE, KNOWN = "Europe/Berlin", 2.0, 8 * 168


@pytest.fixture(scope="module")
def office():
    """It is open from 8 to 18 on weekdays, by a clock that changes in training and again after."""
    random = np.random.default_rng(0)
    when = pd.date_range("2024-03-04", "2024-11-03", freq="h", tz=ZONE)
    is_open = (when.hour >= 8) & (when.hour < 18) & (when.day_of_week < 5)
    outside = np.sin(np.arange(len(when)) / 37) + random.normal(0, 0.5, len(when))
    load = 100 + 50 * is_open - 10 * outside + random.normal(0, NOISE, len(when))
    return pd.DataFrame({"when": when, "outside": outside, "load": load})


@pytest.fixture(scope="module")
def local(office):
    return netfit.fit(office[:KNOWN], "load", time_column="when", network=LAG)


def error(predicted, rows):
    return float(np.sqrt(np.mean((np.ravel(predicted) - rows["load"].to_numpy()) ** 2)))


def test_forecasts_keep_to_the_local_clock_across_its_change(local, place, office):
    model, past, plan = place(local), office[-400:-300], office[-300:]
    assert model.needs_time and model.calendar == ["day", "week"] and model.inputs == ["outside"]
    forecast = model.predict(plan, history=past, interval=0.9)
    assert error(forecast["load"], plan) < 1.2 * NOISE
    assert 0.85 < plan["load"].between(forecast["load_lower"], forecast["load_upper"]).mean() < 0.97
    bare = model.predict(plan[["outside"]], history=past.drop(columns="when"), start=plan.iat[0, 0])
    assert_allclose(bare["load"], forecast["load"])
    live = model.stream(past[:60])
    for row in past[60:].to_dict("records"):
        live.update(row)
    assert_allclose(live.predict(plan[["outside"]])["load"], forecast["load"])


def test_it_beats_last_week_and_says_so(local, place, office):
    scores = place(local).evaluate(office[KNOWN:3000], warmup=168, horizon=24)["targets"]["load"]
    last_week = office["load"].shift(168)[KNOWN + 168 + 23 : 3000]
    assert scores["seasonal_naive_rmse"] == pytest.approx(
        error(last_week, office.loc[last_week.index])
    )
    assert scores["rmse"] < 1.2 * NOISE < scores["seasonal_naive_rmse"]
    assert NOISE < local.metrics["held_out"]["load"]["rmse"] < 1.3 * NOISE
    own = local.evaluate(office[:KNOWN])["targets"]["load"]["rmse"]
    assert local.metrics["targets"]["load"]["rmse"] == pytest.approx(own)


def test_other_questions_are_answered(local, office):
    assert local.response()["figures"]["load"]["gain"] == pytest.approx(-10, rel=0.05)
    assert local.steady_gain["load"]["outside"]["value"] == pytest.approx(-10, rel=0.05)
    assert np.nanstd(local.diagnose(office[:500], screen="auto")["predicted"]) > 20
    assert local.evaluate(office[:500], importance=True)


def test_a_lasting_offset_is_taken_up(local, office):
    shifted = office[2000:2400].assign(load=lambda rows: rows["load"] + 30)
    assert error(local.predict(shifted[-24:], history=shifted[:-24])["load"], shifted[-24:]) < 3


def test_it_is_used_only_with_a_named_time_column_or_when_asked(office):
    def needs_time(rows=office[:400], network=LAG, **fields):
        return netfit.fit(rows, "load", network=network, max_iterations=2, **fields).needs_time

    assert needs_time(time_column="when") and needs_time(network=LAG | {"calendar": True})
    assert not needs_time() and not needs_time(time_column="when", preset="pyrenn")
    assert not needs_time(time_column="when", network=LAG | {"calendar": False})
    assert not needs_time(office[:400].assign(load=office["outside"].shift()), time_column="when")
    for rows, cause in ((office[:30], "1.5 times"), (office.drop(columns="when"), "of dates")):
        with pytest.raises(netfit.NetfitError, match=cause):
            needs_time(rows, network=LAG | {"calendar": True})


def test_retraining_keeps_the_calendar(local, office):
    again = netfit.fit(office[KNOWN:2000], initial_model=local, max_iterations=3)
    assert json.loads(again.export())["calendar"] == json.loads(local.export())["calendar"]
    assert again.evaluate(office[2000:2500])["targets"]["load"]["rmse"] < 1.2 * NOISE


def test_static_rows_in_any_order(office, place):
    rows = office[:KNOWN].sample(frac=1, random_state=0)
    model = place(netfit.fit(rows, "load", time_column="when", network={"hidden": []}))
    later = office[-300:].copy()
    assert model.needs_time and not model.dynamic
    assert error(model.predict(later)["load"], later) < 1.2 * NOISE
    later.iloc[0, 0] = pd.NaT
    assert model.predict(later)["load"].isna().tolist() == [True] + [False] * 299
    assert model.evaluate(later)["rows_scored"] == 299


def test_a_series_over_http_as_tensors_and_from_the_command_line(service, office, tmp_path):
    client, rows = service.client, office[:KNOWN][["when", "load"]]
    content = rows.assign(when=rows["when"].dt.tz_localize(None)).to_csv(index=False)
    data = {"dataset": upload(client, content), "time_column": "when", "time_zone": ZONE}
    job = train(client, {"data": data, "targets": ["load"], "network": LAG})
    assert job["needs_time"] and client.get(f"/v1/jobs/{job['id']}").json()["needs_time"]
    (path := tmp_path / "load.csv").write_text(content)
    printed = command("predict", job["model"], path, "--steps", 24, url=service.url).stdout
    forecast = pd.read_csv(io.StringIO(printed))["load"]
    assert error(forecast, office[KNOWN : KNOWN + 24]) < 12

    def infer(**tensors):
        inputs = [
            {"name": name, "datatype": "FP64", "shape": [len(x), 1], "data": list(x)}
            for name, x in tensors.items()
        ]
        return client.post(f"/v2/models/{job['model']}/infer", json={"inputs": inputs})

    assert client.get(f"/v2/models/{job['model']}").json()["inputs"][0]["shape"] == [-1, 1]
    seconds = [moment.timestamp() for moment in office["when"][: KNOWN + 24]]
    past = {"history_inputs": seconds[:KNOWN], "history_outputs": rows["load"]}
    assert_allclose(infer(inputs=seconds[KNOWN:], **past).json()["outputs"][0]["data"], forecast)
    assert "seconds since 1970" in infer(inputs=[1e15], **past).text
    assert "In place of `steps`" in infer(**past).text
