"""How `history`, `state` and `initial` start a dynamic model."""

from dataclasses import replace

import numpy as np
import orjson
import pytest

from netfit_engine.base.errors import InvalidInput, StateMismatch
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.state_space import StateSpace
from netfit_engine.model.model import Member, Model
from netfit_engine.model.query import History, State
from tests.support.models import (
    future,
    linear_model,
    median_with_a_runaway,
    number,
    predict,
    random_model,
    random_rows,
)

CENTRED = {"u": number("u", 3.0, 2.0), "y": number("y", -5.0, 4.0)}
LAG = linear_model({1: 1.0}, {1: 0.5, 2: 0.25}, **CENTRED)


def outputs(model, inputs=None, **options):
    return predict(model, inputs, **options).outputs.ravel()


def test_zero_is_in_the_users_units():
    delay = linear_model({2: 1.0}, **CENTRED)
    assert outputs(delay, [[1], [0], [0], [0]], initial="zero") == pytest.approx([0, 0, 1, 0])
    assert outputs(LAG, [[1], [0], [0]], initial="zero") == pytest.approx([0, 1, 0.5])


def test_zero_brings_a_fitted_state_to_rest():
    graph = StateSpace(states=1, hidden=[]).graph(1, 1)
    # x' = u + 0.5 x and y = x, where zero in the user's units is u = -1 and y = -2.
    member = Member(GraphDynamics(graph), np.array([1.0, 0.5, 0, 0, 1, 0]), "fit", None, 1e-6, 20)
    model = Model((number("u", 1),), (number("y", 2),), (member,), 5)
    assert outputs(model, [[1], [0], [0]], initial="zero") == pytest.approx([0, 1, 0.5], abs=1e-9)


def test_a_series_continues_from_its_history():
    model = linear_model({}, {1: 0.5}, y=CENTRED["y"])
    assert outputs(model, steps=3, history=History(None, [[16], [8]])) == pytest.approx([4, 2, 1])
    records = [{"y": 16}, {"y": 8}, {}, {}]
    assert outputs(model, records, warmup=2) == pytest.approx([4, 2])


def test_an_unmeasured_output_is_replaced_by_its_prediction():
    history = History([[0], [0], [0]], [[4], [8], [None]])
    assert outputs(LAG, [[0]], history=history) == pytest.approx([0.5 * 5 + 0.25 * 8])


def test_a_model_that_reads_no_outputs_needs_none():
    assert outputs(linear_model({1: 2.0}), [[0]], history=History([[3]])) == [6]


def test_warm_up_records_are_history():
    records = [{"u": 1, "y": 4}, {"u": 2, "y": 8}, {"u": 0}]
    assert outputs(LAG, records, warmup=2) == pytest.approx([7])
    with pytest.raises(InvalidInput, match="at /inputs/3/u"):
        predict(LAG, [*records, {"u": "high"}], warmup=2)


@pytest.mark.parametrize("seed", range(30))
def test_two_halves_equal_the_whole(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, dynamic=True, classifier=seed % 5 == 0)
    rows = random_rows(rng, model.inputs, 12)
    history = History(*(random_rows(rng, part, 9) for part in (model.inputs, model.targets)))
    whole = predict(model, **future(model, rows), history=history)
    first = predict(model, **future(model, rows[:5]), history=history)
    reply = orjson.loads(orjson.dumps(first.reply(), option=orjson.OPT_SERIALIZE_NUMPY))
    second = predict(model, **future(model, rows[5:]), state=State(**reply["state"]))
    again = predict(model, **future(model, rows), state=State(**reply["state_before"]))
    assert np.array_equal(np.vstack([first.outputs, second.outputs]), whole.outputs)
    assert np.array_equal(again.outputs, whole.outputs)


@pytest.mark.parametrize("seed", range(10))
def test_a_state_and_the_history_since_equal_the_whole_history(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, dynamic=True, modes=["replay"])
    u, y = (random_rows(rng, part, 9) for part in (model.inputs, model.targets))
    ahead = future(model, random_rows(rng, model.inputs, 4))
    before = predict(model, **ahead, history=History(u[:8], y[:8])).state_before
    corrected = predict(model, **ahead, state=before, history=History(u[8:], y[8:]))
    assert np.array_equal(corrected.outputs, predict(model, **ahead, history=History(u, y)).outputs)


def test_a_median_outlives_a_member_that_overflows():
    model, rows = median_with_a_runaway(), [[1]] * 30
    first = predict(model, rows, initial="zero")
    assert first.outputs[-1] == pytest.approx(2)
    assert np.isfinite(first.state.values).all()
    whole = predict(model, rows * 2, initial="zero")
    assert np.array_equal(predict(model, rows, state=first.state).outputs, whole.outputs[30:])
    measured = predict(model, [[0]], state=first.state, history=History([[1]], [[8]]))
    assert measured.outputs.tolist() == [[2]]


def test_a_median_rests_without_a_member_that_cannot():
    model = median_with_a_runaway()
    integrator = linear_model({0: 1.0}, {1: 1.0}).members[0]
    model = replace(model, members=(integrator, *model.members[::2]))
    assert outputs(model, [[1]], initial="steady") == pytest.approx([2])


def test_another_models_state_is_refused():
    with pytest.raises(StateMismatch, match="other"):
        predict(LAG, [[0]], state=State("other", [0, 0, 0]))


@pytest.mark.parametrize(
    ("options", "pointer"),
    [
        ({}, "/history"),
        ({"history": History([[1]], [[1]])}, "/history"),
        ({"history": History(None, [[1], [1]])}, "/history/inputs"),
        ({"history": History([[1], [1]])}, "/history/outputs"),
        ({"history": History([[1], [1]], [[1]])}, "/history/outputs"),
        ({"history": History([[1], [1]], [[1], [None]])}, "/history/outputs"),
        ({"history": History([[None], [1]], [[1], [1]])}, "/history/inputs/0"),
        ({"history": History([[1], [1]], [[1], [1]]), "initial": "zero"}, "/initial"),
        ({"state": State("m1", [0.0])}, "/state/values"),
        ({"state": State("m1", [0.0, 0.0, "a"])}, "/state/values"),
        ({"state": State("m1", [0.0, 0.0, None])}, "/state/values"),
        ({"state": State("m1", {"a": 1})}, "/state/values"),
        ({"warmup": 2}, "/warmup"),
        ({"steps": 2, "initial": "zero"}, "/steps"),
    ],
)
def test_a_bad_start_is_named(options, pointer):
    with pytest.raises(InvalidInput) as caught:
        predict(LAG, [[0]], **options)
    assert caught.value.pointer == pointer


@pytest.mark.parametrize("pole", [0.5, -0.9, 0.99999, 1.5, -3.0, 10.0])
def test_steady_finds_slow_and_unstable_rest_points(pole):
    model = linear_model({0: 1.0, 3: 1.0}, {2: pole}, **CENTRED)
    assert outputs(model, [[4]] * 3, initial="steady") == pytest.approx([8 / (1 - pole)] * 3)


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_an_integrator_has_no_steady_state(level):
    with pytest.raises(InvalidInput, match="integrator"):
        predict(linear_model({0: 1.0}, {1: 1.5, 2: -0.5}, **CENTRED), [[level]], initial="steady")


def test_a_rest_point_beyond_the_training_data_is_noticed():
    model = linear_model({0: 1.0}, {1: 0.9999}, y=number("y", min=0, max=10))
    assert "At rest, 'y' lies outside" in predict(model, [[1]], initial="steady").notices[0]


@pytest.mark.parametrize("seed", range(30))
def test_a_steady_model_stays_at_rest(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, dynamic=True, classifier=seed % 5 == 0)
    held = future(model, random_rows(rng, model.inputs, 1) * 12)
    prediction = predict(model, **held, initial="steady")
    assert np.ptp(prediction.outputs, axis=0).max() < 1e-9
    np.testing.assert_allclose(prediction.state.values, prediction.state_before.values, atol=1e-9)


def test_a_model_that_starts_at_zero_needs_no_start():
    model = linear_model({0: 1.0, 1: 2.0}, {1: 0.5})
    model = replace(model, members=(replace(model.members[0], history="zero"),))
    assert outputs(model, [[1], [0], [0]]).tolist() == [1, 2.5, 1.25]
    assert outputs(model, [[1], [0], [0]], history=History([[3]], [[4]])).tolist() == [9, 6.5, 3.25]
