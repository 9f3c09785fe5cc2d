"""Requests with times and gaps, on a model's steps."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import orjson
import pytest
from numpy import nan
from numpy.testing import assert_allclose

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.clock import Clock
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.formats.weight_json import dump, load
from netfit_engine.model.aligned import predict_table
from netfit_engine.model.jacobian import jacobian
from netfit_engine.model.query import History, Query, State
from netfit_engine.operations.answers import evaluate_on
from netfit_engine.operations.requests import EvaluateOptions
from tests.support.models import linear_model, predict, predictor_of
from tests.support.tables import table

HALVING = linear_model({0: 1.0}, {1: 0.5})
SERIES = linear_model({}, {1: 0.5})
DATED = {"t": {"type": "time"}}


def timed(model=HALVING, step=60.0, **fields):
    clock = Clock(**{"time_column": "t", "dates": True, "step": step} | fields)
    return replace(model, clock=clock)


def on_table(model, data, **options):
    return predict_table(predictor_of(model), Query(data, **options), ColumnRoles())


def sent_back(state):
    return State(**orjson.loads(orjson.dumps(state, option=orjson.OPT_SERIALIZE_NUMPY)))


def assert_same_state(one, other):
    """A step's time is known only to within the rows' jitter."""
    assert replace(sent_back(one), time=None) == replace(sent_back(other), time=None)
    if one.time or other.time:
        assert abs(np.datetime64(one.time) - np.datetime64(other.time)) <= np.timedelta64(8, "s")


def stamp(seconds):
    return str(np.datetime64("2024-05-01T00:00:00") + np.timedelta64(int(seconds), "s"))


def rough_records(random, rows=60):
    """With jitter, absent rows and missing inputs."""
    steps = np.cumsum(random.choice([1, 1, 1, 1, 2, 3], rows))
    cells = [None if n % 2 and random.random() < 0.5 else random.normal() for n in range(rows)]
    return [
        {"t": stamp(60 * step + random.integers(-4, 5)), "u": u, "y": random.normal()}
        for step, u in zip(steps, cells, strict=True)
    ]


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("has_times", [True, False])
def test_pieces_equal_the_whole(seed, has_times):
    random = np.random.default_rng(seed)
    model, records = timed() if has_times else HALVING, rough_records(random)
    whole = predict(model, records, initial="zero")
    cuts = [0, *sorted(random.choice(range(1, 60), 25, replace=False)), 60]
    outputs, start, measured = [], {"initial": "zero"}, None
    for first, stop in pairwise(cuts):
        piece = records[first:stop]
        reply = predict(model, piece, **start)
        outputs += reply.outputs.tolist()
        start = {"state": sent_back(reply.state)}
        measured = predict(model, [{"u": 0}], history=History(piece, piece), state=measured)
        measured = sent_back(measured.state_before)
    assert_allclose(outputs, whole.outputs)
    assert_same_state(reply.state, whole.state)
    at_once = predict(model, [{"u": 0}], history=History(records, records))
    assert_same_state(measured, at_once.state_before)


@pytest.mark.parametrize("seed", range(10))
def test_records_a_table_and_evaluate_agree(seed):
    records = rough_records(np.random.default_rng(seed))
    times = np.array([row["t"] for row in records], "datetime64[s]").astype(float)
    data = table(DATED, t=times, u=[row["u"] for row in records], y=[row["y"] for row in records])
    live, filed = predict(timed(), records, warmup=7), on_table(timed(), data, warmup=7)
    assert np.isnan(filed.outputs[:7]).all()
    assert_allclose(filed.outputs[7:], live.outputs)
    assert filed.reply()["times"] == [row["t"] for row in records]
    assert live.reply()["times"] == [row["t"] for row in records[7:]]
    assert_same_state(filed.state, live.state)
    scores = evaluate_on(timed(), [data], EvaluateOptions(warmup=7))
    errors = live.outputs[:, 0] - data.columns["y"].values[7:]
    assert scores.targets["y"].rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert len(jacobian(predictor_of(timed()), Query(records, warmup=7))["A"]) == 53


def test_a_live_input_is_held_for_a_while_with_a_notice():
    reply = predict(HALVING, [[2.0]], initial="steady")
    for _ in range(8):
        reply = predict(HALVING, [[None]], state=sent_back(reply.state))
        assert reply.outputs.tolist() == [[4.0]] and "'u' in 1 of 1" in reply.notices[0]
    with pytest.raises(InvalidInput, match="no reading in the 8 steps") as caught:
        predict(HALVING, [[None]], state=reply.state)
    assert caught.value.pointer == "/inputs/0"
    assert predict(HALVING, [[None]], state=reply.state, max_hold=9).outputs.tolist() == [[4.0]]


def test_data_on_another_step_is_put_on_the_models_or_refused_with_both():
    u = np.repeat(np.random.default_rng(0).normal(size=30), 10)
    t = 60.0 * np.arange(300)
    right = on_table(timed(), table(DATED, t=t, u=u), initial="zero").outputs
    slow = table(DATED, t=t[::10], u=u[::10])
    reply = on_table(timed(), slow, initial="zero")
    assert_allclose(reply.outputs, right[::10])
    assert "600 s" in reply.notices[0] and "60 s" in reply.notices[0]
    fast = on_table(
        timed(), table(DATED, t=20.0 * np.arange(898), u=np.repeat(u, 3)[:898]), initial="zero"
    )
    assert_allclose(fast.outputs[::3], right)
    with pytest.raises(InvalidInput, match=r"600 s \(10 min\), and the model's is 60 s"):
        on_table(timed(max_hold=2), slow, initial="zero")
    with pytest.raises(InvalidInput, match="holds timestamps"):
        on_table(timed(dates=False, step=1.0), slow, initial="zero")


@pytest.mark.parametrize(
    ("clock", "last", "following"),
    [
        ({}, "2024-05-01T23:59:00", ["2024-05-02T00:00:00", "2024-05-02T00:01:00"]),
        ({"step": 0.25}, "2024-05-01T00:00:00Z", ["2024-05-01T00:00:00.250+00:00"]),
        ({"step": "month"}, "2024-01-31", ["2024-02-29T00:00:00", "2024-03-31T00:00:00"]),
        ({"step": "quarter"}, "2024-10-01", ["2025-01-01T00:00:00"]),
        ({"step": "business_day"}, "2024-05-02", ["2024-05-03T00:00:00", "2024-05-06T00:00:00"]),
        (
            {"step": 3600.0, "time_zone": "Europe/Berlin"},
            "2023-10-29T01:00",
            ["2023-10-29T02:00:00+02:00", "2023-10-29T02:00:00+01:00"],
        ),
        (
            {"step": 86400.0, "time_zone": "Europe/Berlin"},
            "2023-10-29T00:00",
            ["2023-10-30T00:00:00+01:00"],
        ),
        ({"dates": False, "step": 0.5}, 7, [7.5, 8.0]),
    ],
)
def test_a_forecast_carries_its_times(clock, last, following):
    model, steps = timed(SERIES, **clock), len(following)
    forecast = predict(model, steps=steps, history=History(None, [{"t": last, "y": 1}]))
    assert forecast.reply()["times"] == following
    assert forecast.state.time == following[-1]
    started = predict(model, steps=steps, history=History(None, [[1]]), start=following[0])
    assert started.reply()["times"] == following


def test_a_live_loop_runs_through_the_repeated_hour():
    for model in (timed(step=3600.0), timed(step=3600.0, time_zone="Europe/Berlin")):
        start, outputs = {"initial": "zero"}, []
        for hour in (1, 2, 2, 3):
            reply = predict(model, [{"t": f"2023-10-29T0{hour}:00", "u": 8}], **start)
            start, outputs = {"state": sent_back(reply.state)}, [*outputs, reply.outputs.item()]
        assert outputs == [8, 12, 14, 15]


@pytest.mark.parametrize(
    ("inputs", "options", "pointer", "words"),
    [
        ([{"t": "noon", "u": 1}], {}, "/inputs/0/t", "ISO 8601"),
        ([{"t": stamp(60), "u": 1}, {"u": 1}], {}, "/inputs/1/t", "is missing"),
        ([{"t": stamp(-600), "u": 1}], {}, "/inputs", "begin before 2024-05-01T00:00:00"),
        ([{"t": stamp(0), "u": 1}], {}, "/inputs", "Give later rows"),
        ([{"t": stamp(6000), "u": 1}], {}, "/inputs/0", "are absent"),
        ([[1]], {"start": stamp(6000)}, "/inputs/0", "are absent"),
        ([[1]], {"start": "soon"}, "/start", "ISO 8601"),
        ([{"t": stamp(60), "u": 1}], {"start": stamp(60)}, "/start", "of their own"),
    ],
)
def test_times_that_cannot_follow_on_are_refused(inputs, options, pointer, words):
    state = predict(timed(), [[1]], initial="zero", start=stamp(0)).state
    with pytest.raises(InvalidInput, match=words) as caught:
        predict(timed(), inputs, state=state, **options)
    assert caught.value.pointer == pointer


def test_a_history_counts_from_its_last_long_gap():
    past = [{"t": stamp(60 * step), "u": 0, "y": y} for step, y in ((0, 99), (1, 99), (500, 8))]
    assert predict(timed(), [[0]], history=History(past, past)).outputs.item() == 4


def test_the_step_and_units_survive_export_and_other_units_are_refused():
    model = timed(time_zone="Europe/Berlin", holds=[20])
    model = load(dump(replace(model, targets=(model.targets[0].replace(unit="cm"),))))
    assert model.clock == timed(time_zone="Europe/Berlin", holds=[20]).clock
    assert orjson.loads(dump(model))["version"] == 2
    data = table({"y": {"unit": "mm"}}, u=[1, 2, 3], y=[1, 2, nan])
    for use in (
        lambda: on_table(model, data),
        lambda: evaluate_on(model, [data], EvaluateOptions()),
    ):
        with pytest.raises(InvalidInput, match="is in mm, and the model's is in cm"):
            use()
