"""Predictions of a model that reads the calendar."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.times import Times
from netfit_engine.formats import weight_json
from netfit_engine.model.jacobian import jacobian
from netfit_engine.model.query import History, Query
from tests.support.models import predict, predictor_of, random_calendar_model, random_rows

AUTUMN = 1_729_728_000
"""Three days before Berlin's clocks go back."""


def logged(rng, model, count):
    """Hourly records, with their inputs, targets and times."""
    codings = (*model.inputs, *model.targets)
    times = Times(AUTUMN + 3600.0 * np.arange(count), True, model.calendar.time_zone).cells()
    return [
        {"time": time} | {coding.name: cell for coding, cell in zip(codings, row, strict=True)}
        for time, row in zip(times, random_rows(rng, codings, count), strict=True)
    ]


def without_times(records):
    return [{key: cell for key, cell in record.items() if key != "time"} for record in records]


def ahead(model, records):
    return {"inputs": without_times(records)} if model.inputs else {"steps": len(records)}


@pytest.mark.parametrize("seed", range(12))
def test_every_way_to_give_the_time_gives_one_forecast(seed):
    rng = np.random.default_rng(seed)
    model = random_calendar_model(rng, dynamic=True, zone=(None, "Europe/Berlin")[seed % 2])
    log = logged(rng, model, 90)
    past, plan, bare = log[:70], log[70:], without_times(log[:70])
    whole = predict(model, plan, history=History(past, past))
    for same in (
        predict(model, **ahead(model, plan), history=History(past, past)),
        predict(model, **ahead(model, plan), history=History(bare, bare), start=plan[0]["time"]),
        predict(model, plan, history=History(bare, bare)),
        predict(model, log, warmup=70),
        predict(model, without_times(log), warmup=70, start=log[0]["time"]),
        predict(model, **ahead(model, plan), state=whole.state_before),
    ):
        assert_allclose(same.outputs, whole.outputs, atol=1e-9)
        assert same.times.cells() == [record["time"] for record in plan]


@pytest.mark.parametrize("seed", range(12))
def test_a_state_and_later_rows_equal_the_whole_history(seed):
    rng = np.random.default_rng(seed)
    model = random_calendar_model(rng, dynamic=True, zone=(None, "Europe/Berlin")[seed % 2])
    log = logged(rng, model, 100)
    past, plan, state = log[:30] + log[33:74] + log[76:90], log[90:], None
    for rows in (past[:20], past[20:30], past[30:60], past[60:71], past[71:]):
        pieces = predict(model, **ahead(model, plan), history=History(rows, rows), state=state)
        state = pieces.state_before
    whole = predict(model, plan, history=History(past, past))
    assert_allclose(pieces.outputs, whole.outputs, atol=1e-9)


def test_the_calendar_follows_the_local_clock():
    model = random_calendar_model(np.random.default_rng(0), dynamic=False, zone="Europe/Berlin")
    (record,) = without_times(logged(np.random.default_rng(0), model, 1))

    def signals(time):
        return predict(model, [record | {"time": time}], signals=True).signals[0].values[0, -1]

    for local, utc in (("2024-01-10T12:00", "11:00"), ("2024-07-10T12:00", "10:00")):
        seconds = Times.parse([local], "", are_dates=True).values
        assert signals(local) == signals(f"{local[:11]}{utc}Z") == model.calendar.signals(seconds)


@pytest.mark.parametrize("dynamic", [False, True])
def test_rows_with_no_time_are_refused(dynamic):
    rng = np.random.default_rng(1)
    model = random_calendar_model(rng, dynamic=dynamic)
    bare = without_times(logged(rng, model, 10))
    for start in ({"history": History(bare, bare)}, {"initial": "zero"}) if dynamic else ({},):
        with pytest.raises(InvalidInput, match="needs to know the time") as caught:
            predict(model, **ahead(model, bare), **start)
        assert caught.value.pointer == "/start"


def test_a_jacobian_is_by_the_inputs_alone():
    rng = np.random.default_rng(2)
    model = random_calendar_model(rng, dynamic=True)
    reply = jacobian(predictor_of(model), Query(inputs=logged(rng, model, 10), warmup=8))
    assert reply["B"].shape == (2, len(reply["state_names"]), len(reply["input_names"]))
    assert (
        reply["D"].shape[2] == reply["operating_point"]["input"].shape[1] == model.input_width - 1
    )


def test_the_weight_json_keeps_and_checks_the_calendar():
    model = random_calendar_model(np.random.default_rng(3), dynamic=True, zone="Asia/Tokyo")
    content = weight_json.dump(model)
    assert weight_json.dump(weight_json.load(content)) == content
    document = json.loads(content)
    document["calendar"]["profiles"][1]["values"][0].pop()
    with pytest.raises(InvalidInput, match="/calendar/profiles/1/values: Each signal needs 84"):
        weight_json.load(json.dumps(document).encode())
