"""The weight JSON: round trips, the stored version, its documentation and damaged files."""

import json
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netfit_engine.base.errors import Diverged, InvalidInput, LimitExceeded
from netfit_engine.base.limits import Limits
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.narx import Narx
from netfit_engine.families.state_space import StateSpace
from netfit_engine.formats import weight_json
from netfit_engine.formats.describe import describe
from netfit_engine.formats.registry import import_model
from netfit_engine.model.model import Member, Model
from netfit_engine.model.query import History
from tests.engine.formats import documented_reader
from tests.support.models import future, number, predict, random_model, random_rows

STORED = Path(__file__).with_name("weights-v1.json").read_bytes()


def edited(pointer, value):
    document = json.loads(STORED)
    *path, last = (int(step) if step.isdigit() else step for step in pointer.split("/")[1:])
    reduce(getitem, path, document)[last] = value
    return json.dumps(document).encode()


def pointers(value, pointer=""):
    children = enumerate(value) if isinstance(value, list) else ()
    for key, child in value.items() if isinstance(value, dict) else children:
        yield f"{pointer}/{key}"
        yield from pointers(child, f"{pointer}/{key}")


def assert_round_trips(model):
    loaded = import_model(weight_json.dump(model), Limits())
    assert describe(loaded) == describe(model)
    assert np.array_equal(loaded.held_out_errors, model.held_out_errors)
    for new, old in zip(loaded.members, model.members, strict=True):
        assert new.weights.tobytes() == old.weights.tobytes()
        assert new.graph == old.graph
        rest = {"dynamics": None, "weights": None}
        assert replace(new, **rest) == replace(old, **rest)


@pytest.mark.parametrize("seed", range(30))
def test_a_round_trip_keeps_every_bit(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, dynamic=seed % 2, classifier=seed % 3 == 0)
    for member in model.members:
        member.weights[:] *= 10.0 ** rng.integers(-320, 300, len(member.weights))
    errors = np.sort(rng.random((5, len(model.targets))), axis=0)
    assert_round_trips(replace(model, held_out_errors=errors))


@pytest.mark.parametrize(
    "network",
    [
        Mlp(hidden=[3, 2], activation=["relu", "sigmoid"], output_bias=False),
        Narx(input_delays=[2], output_delays=[1, 2, 3]),
        Narx(hidden=[2] * 9, internal_delays=[2, 1], bypass=False),
        Narx(hidden=[], internal_delays=[1], output_delays=[1]),
        StateSpace(),
    ],
)
@pytest.mark.parametrize("inputs", [(), (number('a "b"\n,é'),)])
def test_every_network_type_round_trips(network, inputs):
    graph = network.graph(len(inputs), 1)
    member = Member(GraphDynamics(graph), np.arange(graph.weight_count) / 7, network=network)
    assert_round_trips(Model(inputs, (number("y"),), (member,)))


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf\r\n"])
def test_the_stored_version_1_opens(prefix):
    model = import_model(prefix + STORED, Limits())
    prediction = predict(model, [[5, "shut"], [1, "open"]], history=History([[0, "open"]], [[9]]))
    assert prediction.outputs.tolist() == [[10.0], [4.875]]


def test_the_documented_example_is_the_stored_version():
    page = (Path(__file__).parents[3] / "docs/reference/weight-json.md").read_text()
    assert json.loads(page.split("```json")[1].split("```")[0]) == json.loads(STORED)


@pytest.mark.parametrize("seed", range(30))
def test_a_reader_that_knows_only_the_docs_predicts_the_same(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, dynamic=seed % 2, classifier=seed % 3 == 0, modes=["replay", "zero"])
    rows, u, y = (random_rows(rng, part, 8) for part in (model.inputs, model.inputs, model.targets))
    document = json.loads(weight_json.dump(model))
    np.testing.assert_allclose(
        documented_reader.predict(document, rows, list(zip(u, y, strict=True))),
        predict(model, **future(model, rows), history=History(u, y)).outputs,
        atol=1e-11,
    )


@pytest.mark.parametrize(
    ("pointer", "value", "named"),
    [
        ("/version", 3, None),
        ("/format", "other", ""),
        ("/surplus", 1, None),
        ("/inputs/0/scale", 0, None),
        ("/inputs/0/min", 7, None),
        ("/inputs/0/name", "level", "/inputs"),
        ("/inputs/1/categories", ["open", "open"], None),
        ("/inputs/1/categories", [], None),
        ("/inputs/1/categories", ["open", 1], "/inputs/1/categories/1"),
        ("/members", [], None),
        ("/members/0/network/hidden", [3], "/members/0/network"),
        ("/members/0/layers/0/bias", [1], None),
        ("/members/0/layers/0/bias/0", float("nan"), None),
        ("/members/0/layers/0/bias/0", "1", None),
        ("/members/0/layers/0/activation", "exec", None),
        ("/members/0/layers/1/size", 2, "/members/0/layers"),
        ("/members/0/connections/1/delays", [0], "/members/0/connections"),
        ("/members/0/connections/1/delays", [1, 1], "/members/0/connections"),
        ("/members/0/connections/1/source", 2, "/members/0/connections"),
        ("/members/0/connections/1/source", "x", None),
        ("/members/0/connections/1/matrices", [[[1]]], None),
        ("/members/0/connections/1/matrices", [], None),
        ("/held_out_errors", [[2], [1]], None),
        ("/held_out_errors", [], None),
    ],
)
def test_a_fault_is_named(pointer, value, named):
    with pytest.raises(InvalidInput) as caught:
        import_model(edited(pointer, value), Limits())
    assert caught.value.pointer == (pointer if named is None else named)


@pytest.mark.parametrize("data", [b"", b"[]", b"{}", b"u,y\n1,2", STORED[:99], b'{"a":' * 9999])
def test_other_files_are_refused(data):
    with pytest.raises(InvalidInput, match="weight JSON"):
        import_model(data, Limits())


@pytest.mark.parametrize(
    "limit", [{"max_weights": 12}, {"max_columns": 2}, {"max_categories": 1}], ids=str
)
def test_limits_are_kept(limit):
    with pytest.raises(LimitExceeded, match=next(iter(limit))):
        import_model(STORED, Limits(**limit))


@pytest.mark.parametrize(("size", "delay"), [(10**15, 1), (1, 10**15), (10**5, 10**4)])
def test_a_small_file_cannot_ask_for_much_memory(size, delay):
    document = json.loads(edited("/members/0/network", None))
    document["members"][0]["layers"][0] = {"size": size, "activation": "tanh", "bias": None}
    document["members"][0]["connections"] = [
        {"source": 1, "target": 1, "delays": [delay], "matrices": [[[1]]]}
    ]
    with pytest.raises(LimitExceeded):
        import_model(json.dumps(document).encode(), Limits())


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.integers(-1, 3) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(pointers(json.loads(STORED)))), JSON_VALUES)
def test_a_damaged_file_is_refused_or_gives_a_working_model(pointer, value):
    try:
        model = import_model(edited(pointer, value), Limits())
        rows = [[getattr(coding, "categories", [1.0])[0] for coding in model.inputs]]
        outputs = predict(model, rows, initial="zero").outputs
    except (InvalidInput, Diverged):
        return
    assert np.isfinite(outputs).all()
    assert_round_trips(model)
