"""pyrenn's CSV: hand-worked files, results saved by pyrenn, exports and damaged files."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from netfit_engine.base.errors import InvalidInput, LimitExceeded
from netfit_engine.base.limits import Limits
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.narx import Narx
from netfit_engine.families.state_space import StateSpace
from netfit_engine.formats.registry import export_model, import_model
from netfit_engine.model.model import Member, Model
from netfit_engine.model.query import History
from tests.support.graphs import random_weights
from tests.support.models import number, predict, random_model, random_number

FILE = "nn\n1,1\ndIn\n0,1\ndIntern\n,\ndOut\n1\nnormP\n1.0\nnormY\n1.0\nw\n1.0\n2.0\n0.5\n0.0\n"


def load(text, **limits):
    return import_model(text.encode(), Limits(**limits))


def through_pyrenn(model):
    return import_model(export_model(model, "pyrenn").content, Limits())


def model_of(network, history="replay", *, centred=True, members=1):
    rng = np.random.default_rng(0)
    codings = [random_number(rng, name) if centred else number(name, 0, 3) for name in "abyz"]
    graph = network.graph(2, 2)
    drawn = (
        Member(GraphDynamics(graph), random_weights(rng, graph), history, network)
        for _ in range(members)
    )
    return Model(tuple(codings[:2]), tuple(codings[2:]), tuple(drawn), graph.memory)


@pytest.mark.parametrize(
    "text",
    [FILE, FILE.replace("\n", "\r\n", 7), f"\ufeff{FILE}\n\n", FILE.replace("\n", ",,\r\n")],
    ids=["plain", "mixed line ends", "byte-order mark", "padded by a spreadsheet"],
)
def test_a_hand_worked_file(text):
    model, impulse = load(text), [[1], [0], [0]]
    assert predict(model, impulse).outputs.ravel().tolist() == [1, 2.5, 1.25]
    after = predict(model, impulse, history=History([[3]], [[4]]))
    assert after.outputs.ravel().tolist() == [9, 6.5, 3.25]
    assert export_model(model, "pyrenn").content.decode() == FILE


def test_saved_networks_predict_what_pyrenn_did(shared_cases):
    paths = sorted(shared_cases.glob("*.csv"))
    assert paths
    for path in paths:
        case = json.loads(path.with_suffix(".json").read_text())
        imported = import_model(path.read_bytes(), Limits())
        inputs = np.array(case["P"]).T
        for model in (imported, through_pyrenn(imported)):
            assert np.array_equal(model.members[0].weights, imported.members[0].weights)
            assert_allclose(predict(model, inputs).outputs.T, case["outputs"], atol=1e-12)
            if case.get("P0"):
                history = History(np.array(case["P0"]).T, np.array(case["Y0"]).T)
                outputs = predict(model, inputs, history=history).outputs
                assert_allclose(outputs.T, case["outputs_after_history"], atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        model_of(Mlp(hidden=[3, 2], bypass=False, output_bias=False)),
        model_of(Mlp(hidden=[3, 2], bypass=False), members=3),
        model_of(Mlp(hidden=[]), members=2),
        model_of(Narx(input_delays=[2], output_delays=[1, 2, 3], bypass=False)),
        model_of(Narx(hidden=[], input_delays=[1, 0], output_delays=[2])),
        model_of(Narx(hidden=[2, 3], internal_delays=[2, 1], bypass=False), "zero", centred=False),
    ],
)
def test_an_export_predicts_the_same(model):
    inputs, u, y = np.random.default_rng(1).normal(size=(3, 9, 2))
    exported = through_pyrenn(model)
    for start, same in [({"initial": "zero"}, {}), ({"history": History(u, y)},) * 2]:
        expected = predict(model, inputs, **start).outputs
        assert_allclose(predict(exported, inputs, **same).outputs, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (model_of(Mlp()), "bypass"),
        (model_of(Mlp(activation="relu", bypass=False)), "only tanh"),
        (model_of(Mlp(output_activation="tanh", bypass=False)), "linear output"),
        (model_of(Narx(output_delays=[1], bypass=False), members=2), "combines 2"),
        (model_of(StateSpace(), "fit"), "fits its state"),
        (model_of(Narx(internal_delays=[1], bypass=False)), "hidden signals"),
        (model_of(Narx(output_delays=[1], bypass=False), "zero"), "means"),
        (replace(model_of(Mlp(hidden=[])), targets=(number("y", 1e12), number("z"))), "centre"),
        (random_model(np.random.default_rng(0), dynamic=False, classifier=True), "classifier"),
    ],
)
def test_what_pyrenn_cannot_hold_is_refused_with_the_reason(model, reason):
    with pytest.raises(InvalidInput, match=reason):
        export_model(model, "pyrenn")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("dOut\n1", "dOut\n0", "dOut"),
        ("0,1", "1,1", "twice"),
        ("0,1", "0,-1", "dIn"),
        ("0,1", "0,1.5", "whole"),
        ("nn\n1,1", "nn\n1", "`nn`"),
        ("normP\n1.0", "normP\n0", "normP"),
        ("normY", "scale", "line 11"),
        ("0.5\n", "", "3 weights"),
        ("0.5", "nan", "not finite"),
        ("0.5", "half", "other than numbers"),
    ],
)
def test_a_fault_is_named(old, new, words):
    with pytest.raises(InvalidInput, match=words):
        load(FILE.replace(old, new))


@pytest.mark.parametrize(("old", "new"), [("1,1", "1,99999,99999,1"), ("0,1", "0,1e12")])
def test_a_small_file_cannot_ask_for_much_memory(old, new):
    with pytest.raises(LimitExceeded):
        load(FILE.replace(old, new))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(FILE)), st.integers(0, 4), st.text("0123456789,.-e\n w", max_size=5))
def test_a_damaged_file_is_refused_or_gives_a_working_model(start, length, text):
    try:
        model = load(FILE[:start] + text + FILE[start + length :])
    except InvalidInput:
        return
    stored = import_model(export_model(model, "json").content, Limits())
    assert predict(stored, [[1]]).outputs == predict(model, [[1]]).outputs
