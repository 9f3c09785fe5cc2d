"""One interface, for a model in this process and for one on a service."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest

import netfit

pytestmark = pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")
matplotlib.use("agg")
LINEAR = {"hidden": []}


def test_a_pandas_frame_keeps_its_index_and_notices_are_warnings(tank, log):
    frame = log.set_axis(log.index[::-1] * 2)
    with pytest.warns(netfit.NetfitWarning, match="20 rows were the warm-up") as caught:
        predicted = tank.predict(frame, warmup=20, interval=0.9)

    assert caught[0].filename == __file__
    assert list(predicted) == ["level", "level_lower", "level_upper", "unfamiliar"]
    assert predicted.index.equals(frame.index)
    assert predicted.iloc[:20, :3].isna().all(axis=None)
    rmse = np.sqrt(((predicted.level - frame.level) ** 2).mean())
    assert rmse == pytest.approx(tank.evaluate(frame, warmup=20)["targets"]["level"]["rmse"])
    assert rmse < 0.1 * frame.level.std()


def test_each_kind_of_table_gives_its_own_kind_and_the_same_numbers(
    tank, local_tank, log, tmp_path
):
    arrays = {name: log[name].to_numpy() for name in log}
    log.to_csv(tmp_path / "log.csv", index=False, sep=";", decimal=",")
    expected = local_tank.predict(log)["level"]
    tables = [arrays, pl.DataFrame(arrays), tmp_path / "log.csv"]

    results = tank.predict(tables)

    assert list(map(type, results)) == [dict, pl.DataFrame, pl.DataFrame]
    for result in results:
        np.testing.assert_array_equal(result["level"], expected)


def test_a_history_does_what_a_warm_up_does(tank, log):
    continued = tank.predict(
        log[30:][["pump"]], history=log[:30].assign(shift=pd.Categorical(["a"] * 30))
    )
    pd.testing.assert_frame_equal(continued, tank.predict(log, warmup=30)[30:])


def test_several_recordings_are_scored_together(tank, log):
    joined = log.assign(run=log.index // 100)
    together = tank.evaluate([log[:100], log[100:]], warmup=10)
    assert together == tank.evaluate(joined, warmup=10, sequence_column="run")
    assert together["rows_scored"] == 180


def test_the_jacobian_of_a_plane_is_its_slopes(place):
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    model = place(netfit.fit({"a": a, "b": b, "y": 2 * a - 3 * b}, "y", network=LINEAR))

    slopes = model.jacobian({"b": [0.0, 1.0], "a": [0.5, 0.1]})["jacobian"]

    np.testing.assert_allclose(slopes, [[[2, -3]]] * 2, rtol=1e-4)
    assert model.predict({"a": 1, "b": np.float32(1)}) == {"y": pytest.approx(-1, rel=1e-4)}


def test_a_stream_equals_sending_the_whole_past(tank, log):
    past = log[:150].copy()
    past.loc[120:130, "level"] = np.nan
    stream = tank.stream(past[:10])
    for row in past[10:].to_dict("records"):
        stream.update({name: value for name, value in row.items() if value == value})
    with pytest.raises(netfit.NetfitError, match="pump"):
        stream.update({"level": 3.0})

    expected = tank.predict(log[150:], history=past)
    pd.testing.assert_frame_equal(stream.predict(log[150:]), expected)
    assert stream.predict({"pump": log.pump[150]}) == pytest.approx({"level": expected.level[150]})


def test_a_stream_fits_a_state_space_model_to_many_rows(train, log):
    model = netfit.fit(train, "level", network={"states": 2, "hidden": [2]}, max_iterations=20)
    stream = model.stream(log[:60])
    for row in range(60, 180):
        stream.update(log[row : row + 1])

    expected = model.predict(log[180:], history=log[:180])
    np.testing.assert_allclose(stream.predict(log[180:]), expected, atol=0.01)


def test_a_series_is_forecast(place):
    past = pd.DataFrame({"y": np.sin(0.3 * np.arange(100))})
    model = place(netfit.fit(past, "y", inputs=[], network={"hidden": [], "output_delays": [1, 2]}))

    for forecast in (model.predict(past, steps=3), model.stream(past).predict(steps=3)):
        np.testing.assert_allclose(forecast.y, np.sin(0.3 * np.arange(100, 103)), atol=1e-3)


@pytest.mark.parametrize("classes", [["low", "high"], [False, True], [3, 7]])
def test_a_classifier_gives_labels_of_the_type_that_it_was_given(place, classes):
    x = np.r_[np.linspace(-2, -1, 20), np.linspace(1, 2, 20)]
    frame = pd.DataFrame({"x": x, "y": pd.Categorical(np.repeat(classes, 20))})
    model = place(netfit.fit(frame, "y", network=LINEAR))

    predicted = model.predict(frame)

    assert predicted.y.tolist() == frame.y.tolist()
    np.testing.assert_allclose(predicted.filter(like="probability_").sum(axis=1), 1)
    assert model.plot(frame).axes[0].get_title() == "Accuracy 100.0%"


@pytest.mark.parametrize("spelled", [str, lambda truth: str(truth).upper()])
def test_booleans_in_a_saved_file_are_those_of_its_frame(place, spelled, tmp_path):
    x = np.linspace(-1, 1, 40)
    frame = pd.DataFrame({"x": x, "on": np.arange(40) % 3 == 0})
    frame["y"], file = x + 2 * frame.on, tmp_path / "saved.csv"
    frame.assign(on=frame.on.map(spelled)).to_csv(file, index=False)

    for source in (frame, file, [frame, file]):
        model = place(netfit.fit(source, "y", network=LINEAR))
        assert len(model.details["inputs"][1]["categories"]) == 2
        for data in (frame, file):
            np.testing.assert_allclose(model.predict(data)["y"], frame.y, atol=1e-3)
            assert model.evaluate(data)["targets"]["y"]["rmse"] < 1e-3


def test_a_classifier_of_booleans_is_scored_on_its_saved_frame(place, tmp_path):
    x = np.r_[np.linspace(-2, -1, 20), np.linspace(1, 2, 20)]
    frame = pd.DataFrame({"x": x, "y": x > 0})
    frame.to_csv(tmp_path / "saved.csv", index=False)
    model = place(netfit.fit(frame, "y", network=LINEAR))

    assert model.evaluate(tmp_path / "saved.csv")["targets"]["y"]["accuracy"] == 1


def test_a_model_is_saved_loaded_and_pickled(tank, log, tmp_path):
    tank.save(tmp_path / "tank.json")
    tank.save(tmp_path / "tank.c")
    thawed = pickle.loads(pickle.dumps(tank))

    assert "#include" in (tmp_path / "tank.c").read_text()
    assert (thawed.service, thawed.metrics) == (None, tank.metrics)
    for copy in (netfit.load(tmp_path / "tank.json"), thawed):
        pd.testing.assert_frame_equal(copy.predict(log), tank.predict(log), check_exact=True)


def test_the_plot_shows_the_measured_and_the_predicted(tank, log):
    measured, predicted = tank.plot(log, interval=0.9, time_column="time").axes[0].lines
    np.testing.assert_array_equal(measured.get_xydata(), log[["time", "level"]])
    np.testing.assert_array_equal(predicted.get_ydata(), tank.predict(log).level)


def test_names_stay_text(tmp_path):
    x, name = np.linspace(0, 1, 30), r"<img src=x> $\oops$" + "\x1b[2J"
    frame = {"<b>x": x, name: 2 * x, "<i>id": np.arange(30.0).astype("M8[s]")}
    model = netfit.fit(frame, name, network=LINEAR, name="<script>")

    html = model._repr_html_()
    assert "&lt;img src=x&gt;" in html
    assert not any(tag in html for tag in ("<img", "<b>", "<i>", "<script"))
    assert repr(model).isprintable()
    with pytest.warns(UserWarning, match="Glyph 27"):
        model.plot(frame).savefig(tmp_path / "fit.png")


@pytest.mark.parametrize(
    "call",
    [
        lambda model, log: model.predict(log[["level"]]),
        lambda model, log: model.predict(log[["pump"]]),
        lambda model, log: model.predict(log, warmup=1),
        lambda model, log: model.evaluate(log.assign(pump="shut")),
        lambda model, log: model.jacobian(log, initial="warm"),
    ],
)
def test_errors_have_the_services_text(local_tank, remote, log, call):
    texts = []
    for model in (local_tank, remote.publish(local_tank)):
        with pytest.raises(netfit.NetfitError) as caught:
            call(model, log)
        texts.append(str(caught.value))
    assert texts[0] == texts[1]


def test_a_diagnosis_and_a_response_are_the_same_wherever_the_model_is(tank, local_tank, log):
    found = tank.diagnose([log[:120], log[120:]], warmup=10)

    assert [part["stop"] for part in found["recordings"]] == [120, 200]
    np.testing.assert_array_equal(found["measured"], log["level"])
    expected = local_tank.predict(log[:120], warmup=10)["level"]
    np.testing.assert_allclose(found["predicted"][:120], expected)
    step, own = (model.response("pump", between=(3, 4)) for model in (tank, local_tank))
    assert step["figures"] == own["figures"]
    np.testing.assert_array_equal(step["outputs"], own["outputs"])
