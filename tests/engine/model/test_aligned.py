"""Predictions on tables with gaps and several sequences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.model.aligned import predict_table
from netfit_engine.model.query import History, Query
from tests.support.models import linear_model, predictor_of, random_model
from tests.support.tables import table

HALVING = linear_model({0: 1.0}, {1: 0.5})


def on_table(model, columns, roles=None, **options):
    query = Query(table(**columns), **options)
    return predict_table(predictor_of(model), query, ColumnRoles(**roles or {}))


def test_a_static_row_with_a_gap_has_no_prediction():
    model = replace(linear_model({0: 2.0}), held_out_errors=np.ones((9, 1)))
    prediction = on_table(model, {"u": [1, nan, 3]}, interval=0.5, signals=True)
    assert_allclose(prediction.outputs.ravel(), [2, nan, 6])
    assert_allclose(prediction.upper.ravel(), [3, nan, 7])
    assert_allclose(prediction.signals[0].values.ravel(), [1, nan, 3])
    assert "missing input" in prediction.notices[0]


def test_labels_line_up_with_rows():
    model = random_model(np.random.default_rng(1), dynamic=False, classifier=True, categories=False)
    labels = on_table(model, {coding.name: [1, nan, 1] for coding in model.inputs}).labels
    assert labels[1] is None
    assert labels[0] == labels[2] in model.classes


def test_a_dynamic_model_warms_up_again_after_a_gap():
    columns = {"u": [0, 0, 0, nan, 0, 0, 0], "y": [8, 99, 99, 99, nan, 40, 99]}
    split = on_table(HALVING, columns, max_hold=0)
    assert_allclose(split.outputs.ravel(), [nan, 4, 2, nan, nan, nan, 20])
    held = on_table(HALVING, columns)
    assert_allclose(held.outputs.ravel(), [nan, 4, 2, 1, 0.5, 0.25, 0.125])
    assert "'u' in 1 of 7 steps" in held.notices[0]


def test_sequences_and_times_order_the_steps():
    columns = {"run": [1, 2, 1, 2], "t": [1, 0, 0, 1], "u": [0] * 4, "y": [nan, 40, 8, nan]}
    roles = {"sequence_column": "run", "time_column": "t"}
    assert_allclose(on_table(HALVING, columns, roles).outputs.ravel(), [4, nan, nan, 20])


def test_initial_starts_every_run():
    prediction = on_table(HALVING, {"u": [1, 1, nan, 3]}, initial="steady", max_hold=0)
    assert_allclose(prediction.outputs.ravel(), [2, 2, nan, 6])


def test_history_leads_into_the_first_row():
    history = History([[0]], [[8]])
    assert_allclose(on_table(HALVING, {"u": [0, 0]}, history=history).outputs.ravel(), [4, 2])
    with pytest.raises(InvalidInput, match="no value at row 1"):
        on_table(HALVING, {"u": [nan, 0, 0]}, history=history, max_hold=0)


def test_a_series_with_no_input_is_continued():
    prediction = on_table(linear_model({}, {1: 0.5}), {"y": [0, 8, nan, nan]}, warmup=2)
    assert_allclose(prediction.outputs.ravel(), [nan, nan, 4, 2])


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"u": [1, 2]}, {}, "lacks the targets"),
        ({"u": [1, 2], "y": [1, 2]}, {"warmup": 5}, "No row is left"),
        ({"u": [1, 2], "y": [1, 2]}, {"warmup": 0}, "at least 1"),
        ({"u": [nan, nan]}, {}, "every input"),
    ],
)
def test_a_table_that_cannot_be_predicted_says_why(columns, options, words):
    with pytest.raises(InvalidInput, match=words):
        on_table(HALVING, columns, **options)
