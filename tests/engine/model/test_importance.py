"""Each input's share, against shares that can be worked out."""

import numpy as np
import pytest

from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.narx import Narx
from netfit_engine.model.model import Member, Model
from netfit_engine.operations.answers import evaluate_on
from netfit_engine.operations.requests import EvaluateOptions
from tests.support.models import linear_model, number, random_model, random_rows
from tests.support.tables import table


def shares(model, columns):
    metrics = evaluate_on(model, [table(**columns)], EvaluateOptions(importance=True))
    return [target.importance for target in metrics.targets.values()]


def three_inputs(weights, **delays):
    graph = Narx(hidden=[], **delays).graph(3, 1)
    member = Member(GraphDynamics(graph), np.array(weights, float))
    return Model(tuple(map(number, "abc")), (number("y"),), (member,), graph.memory)


@pytest.mark.parametrize("rows", [1500, 30_000])
def test_a_line_shares_by_variance_whatever_the_order_of_rows(rows):
    a, b, c = np.random.default_rng(0).normal(size=(3, rows))
    model = three_inputs([1, 1, 0, 5], input_delays=[0], output_delays=[])
    (found,) = shares(model, {"a": np.sort(a), "b": 2 * b, "c": c, "y": a})
    assert found == pytest.approx({"a": 0.2, "b": 0.8, "c": 0.0}, abs=0.03)


def test_a_slow_plant_heeds_a_slow_input_and_not_a_fast_one():
    rng = np.random.default_rng(0)
    slow, fast = np.repeat(rng.normal(size=60), 100), rng.normal(size=6000)
    model = three_inputs([0.05, 0.05, 0, 0.95, 0], input_delays=[1], output_delays=[1])
    (found,) = shares(model, {"a": slow, "b": fast, "c": fast, "y": slow})
    assert found == pytest.approx({"a": 0.97, "b": 0.03, "c": 0.0}, abs=0.02)


def test_a_run_that_overflows_has_no_shares():
    u = np.random.default_rng(0).normal(size=500)
    assert shares(linear_model({0: 1.0}, {1: 1e30}), {"u": u, "y": u}) == [{"u": None}]


@pytest.mark.parametrize("seed", range(12))
def test_the_shares_of_any_model_sum_to_one(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, dynamic=seed % 2, classifier=seed % 3 == 0)
    codings = model.inputs + model.targets
    cells = zip(*random_rows(rng, codings, 40), strict=True)
    for found in shares(model, {c.name: list(x) for c, x in zip(codings, cells, strict=True)}):
        assert list(found) == [coding.name for coding in model.inputs]
        assert round(sum(found.values()), 9) in (0, 1)
