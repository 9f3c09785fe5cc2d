"""Predictions from rows and records: their values, forms and refusals."""

from dataclasses import replace

import numpy as np
import orjson
import pytest

from netfit_engine.base.errors import Diverged, InvalidInput, LimitExceeded
from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.formats.describe import describe
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from netfit_engine.model.model import Member, Model
from netfit_engine.model.query import History, Query
from tests.support.models import linear_model, number, predict, predictor_of, random_model


def static_model(inputs, targets, *matrices):
    rows, columns = np.shape(matrices[0])
    graph = Graph(rows, (Layer(columns, "linear", False),), (Connection(INPUT, 0),))
    return Model(
        inputs, targets, tuple(Member(GraphDynamics(graph), np.ravel(m) * 1.0) for m in matrices)
    )


PLANE = static_model((number("a", min=0, max=5), number("b")), (number("y"),), [[1], [10]])
PAINT = static_model(
    (CategoryCoding(name="colour", categories=["red", "7", "True"]), number("b")),
    (number("y"),),
    [[1], [2], [3], [10]],
)


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2], [3.0, 4.0]],
        np.array([[1.0, 2.0], [3.0, 4.0]]),
        [{"a": 1, "b": 2}, {"b": 4, "note": {"any": "thing"}, "a": 3}],
        [{"A ": 1, "b": 2}, [3, 4]],
    ],
)
def test_every_form_of_rows_gives_the_same(rows):
    assert predict(PLANE, rows).reply().keys() == {"model", "outputs"}
    assert predict(PLANE, rows).outputs.tolist() == [[21], [43]]


@pytest.mark.parametrize(
    ("rows", "pointer", "words"),
    [
        ([], "/inputs", "no row"),
        (None, "/inputs", "give `inputs`"),
        ("ab", "/inputs", "list of rows"),
        ([1, 2], "/inputs/0", "list of 2"),
        ([[1, 2, 3], [1]], "/inputs/0", "has 3 values"),
        (np.zeros((2, 3)), "/inputs/0", "has 3 values"),
        (np.zeros(2), "/inputs/0", "list of 2"),
        ([[1, 2], [1, None]], "/inputs/1/1", "'b' has no value"),
        ([[1, "2"]], "/inputs/0/1", "finite number"),
        ([[1, [2]]], "/inputs/0/1", "finite number"),
        ([[1, 10**400]], "/inputs/0/1", "finite number"),
        (np.array([[1, 2], [1, np.nan]]), "/inputs/1", "'b'"),
        (np.array([[1, np.inf]]), "/inputs/0", "'b'"),
        ([{"a": 1, "b": 2}, {"a": 1}], "/inputs/1", "no column 'b'"),
    ],
)
def test_bad_rows_are_named(rows, pointer, words):
    with pytest.raises(InvalidInput, match=words) as caught:
        predict(PLANE, rows)
    assert caught.value.pointer == pointer


def test_categories_are_matched_as_users_write_them():
    rows = [["red", 0], [" red", 0], [7, 0], ["7", 1], [True, 0], ["true", 0]]
    assert predict(PAINT, rows).outputs.ravel().tolist() == [1, 1, 2, 12, 3, 3]


@pytest.mark.parametrize("label", ["pink", 2, 0, [1]])
def test_an_unseen_category_is_named(label):
    with pytest.raises(InvalidInput, match=r"'colour' is .* has seen: 'red'"):
        predict(PAINT, [[label, 0]])


def test_an_array_gives_categories_by_place_only_on_request():
    rows = np.array([[2.0, 1.0]])
    assert predict(PAINT, rows, category_indices=True).outputs.tolist() == [[13]]
    with pytest.raises(InvalidInput, match="categories"):
        predict(PAINT, rows)


def test_inputs_outside_the_training_range_are_noticed():
    assert predict(PLANE, [[0, 1e9], [5, 0]]).notices is None
    (notice,) = predict(PLANE, [[6, 0], [1, 0], [-1, 0]]).notices
    assert "'a' lies outside its training range (0 to 5) in 2 of 3 rows" in notice


def test_an_ensemble_averages_outputs():
    model = static_model((number("u"),), (number("y", 100, 10),), [[1]], [[3]])
    assert predict(model, [[1]]).outputs.tolist() == [[120]]


@pytest.mark.parametrize(("gains", "median"), [([9, 1, 2], 2), ([9, 1, 2, 4], 3)])
def test_an_ensemble_may_take_the_median(gains, median):
    model = static_model((number("u"),), (number("y"),), *([[gain]] for gain in gains))
    assert predict(replace(model, combine="median"), [[1]]).outputs.tolist() == [[median]]


def test_a_classifier_averages_probabilities():
    target = CategoryCoding(name="gear", categories=[1.0, 2.0])
    model = static_model((number("u"),), (target,), [[0, np.log(3)]], [[0, 0]])
    prediction = predict(model, [[1], [-1], [1e6]])
    np.testing.assert_allclose(prediction.outputs[:, 1], [0.625, 0.375, 0.75])
    assert orjson.dumps([prediction.classes, prediction.labels]) == b"[[1,2],[2,1,2]]"


def test_signals_hold_every_layer():
    graph = Graph(1, (Layer(2, "tanh"), Layer(1, "linear")), (Connection(-1, 0), Connection(0, 1)))
    member = Member(GraphDynamics(graph), np.array([1.0, 2, 0, 0, 1, 1, 0]))
    model = Model((number("u", 1, 2),), (number("y"),), (member,))
    signals = {s.layer: s.values[0] for s in predict(model, [[3]], signals=True).signals}
    assert list(signals) == ["input", "hidden 1", "output"]
    expected = [1, np.tanh(1), np.tanh(2), np.tanh(1) + np.tanh(2)]
    np.testing.assert_allclose(np.concatenate(list(signals.values())), expected)


def test_intervals_are_quantiles_of_the_held_out_errors():
    model = linear_model({0: 1.0}, y=number("y", 0, 2))
    model = replace(model, held_out_errors=np.arange(1.0, 20.0)[:, None])
    prediction = predict(model, [[5]], interval=0.9)
    assert (prediction.lower, prediction.upper, prediction.notices) == ([[-31]], [[41]], None)
    assert "too few" in predict(model, [[5]], interval=0.99).notices[0]


def test_an_interval_needs_held_out_errors():
    with pytest.raises(InvalidInput, match="validation"):
        predict(PLANE, [[1, 2]], interval=0.9)


def test_an_overflow_names_its_step():
    with pytest.raises(Diverged, match="at step 1023,"):
        predict(linear_model({}, {1: 2.0}), steps=2000, history=History(None, [[1]]))
    with pytest.raises(Diverged, match="in row 1,"):
        predict(PLANE, [[1, 1], [1, 1e308]])


@pytest.mark.parametrize(
    "query", [Query(steps=10**15, initial="zero"), Query(steps=100, initial="zero", signals=True)]
)
def test_too_much_is_refused_before_it_is_run(query):
    model = linear_model({}, {1: 0.5})
    model = replace(model, members=model.members * 9)
    with pytest.raises(LimitExceeded, match="`max_predict_steps`"):
        predictor_of(model, max_predict_steps=100).predict(query)


def test_many_categories_count_towards_the_limit():
    wide = CategoryCoding(name="part", categories=list(map(float, range(100))))
    model = static_model((wide,), (number("y"),), np.ones((100, 1)))
    with pytest.raises(LimitExceeded, match="categories"):
        predictor_of(model, max_predict_steps=100).predict(Query([[1]] * 50))


def test_a_description_counts_every_member():
    model = random_model(np.random.default_rng(0), dynamic=True)
    description = describe(model).model_dump(mode="json")
    assert description["dynamic"]
    assert description["weights"] == sum(len(member.weights) for member in model.members)
    assert description["members"][0]["layers"][-1]["size"] == len(model.targets)
