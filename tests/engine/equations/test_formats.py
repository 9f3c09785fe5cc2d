"""Equations in the weight JSON and in C."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.formats.describe import describe
from netfit_engine.formats.registry import export_model, import_model
from netfit_engine.model.model import Member, Model
from netfit_engine.model.query import History
from tests.engine.equations.test_dynamics import SYSTEMS, drawn
from tests.support.compiled import Compiled
from tests.support.equations import LAG, lag_record
from tests.support.training import predicted, train

ODD = 'u */ "; #include <x>\\'


@pytest.fixture(scope="module")
def model():
    record = lag_record(np.random.default_rng(0))
    record[ODD] = record.pop("u")
    network = LAG | {"states": {"x": {"rate": f"(gain * `{ODD}` - x) / tau + net(x)"}}}
    options = {"training": {"restarts": 1, "max_iterations": 40}, "roles": {"time_column": "t"}}
    return train(record, network=network, **options).model


def test_a_round_trip_keeps_every_bit(model):
    content = export_model(model, "json").content
    again = import_model(content, Limits())
    assert export_model(again, "json").content == content
    rows = np.linspace(-1, 1, 20)
    assert (
        predicted(again, rows, initial="steady").outputs
        == predicted(model, rows, initial="steady").outputs
    ).all()
    assert describe(again) == describe(model)
    assert export_model(pickle.loads(pickle.dumps(model)), "json").content == content
    assert {"json", "c"} <= set(describe(model).formats)
    for format in ("onnx", "pyrenn"):
        assert format not in describe(model).formats
        with pytest.raises(InvalidInput):
            export_model(model, format)


@pytest.mark.parametrize(
    ("path", "value", "pointer"),
    [
        ("members/0/network/outputs/y", "exec('1')", "/members/0/network/outputs/y"),
        ("members/0/network/outputs/y", "x + other", "/inputs"),
        ("members/0/network/hidden", [3], "/members/0/fitted/nets"),
        ("members/0/network", {"type": "mlp"}, "/members/0"),
        ("members/0/fitted/parameters", {"gain": 1.0}, "/members/0/fitted/parameters"),
        ("members/0/fitted/sizes/x", 0.0, "/members/0/fitted/sizes/x"),
        ("members/0/observer/gains", [[[1.0]]], "/members/0/observer/gains"),
        ("targets/0/name", "z", "/targets"),
    ],
)
def test_an_imported_file_is_checked_as_a_request_is(model, path, value, pointer):
    part = document = json.loads(export_model(model, "json").content)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    for step in steps:
        part = part[step]
    part[last] = value
    with pytest.raises(InvalidInput) as caught:
        import_model(json.dumps(document).encode(), Limits())
    assert caught.value.pointer == pointer


@pytest.mark.parametrize("name", SYSTEMS)
def test_c_takes_the_same_steps(name, tmp_path):
    plant, weights, inputs = drawn(name, stiff=name == "tank")
    codings = tuple(plant.program.inputs), tuple(plant.program.targets)
    model = Model(*codings, (Member(plant, weights, "known"),))
    compiled, expected = Compiled(model, tmp_path), plant.simulate(weights, inputs)
    assert np.array([compiled.step(row) for row in inputs]) == pytest.approx(
        expected.outputs, abs=1e-9
    )
    assert compiled.state[: plant.state_size] == pytest.approx(expected.state, abs=1e-9)


def test_c_corrects_from_measurements_and_holds_no_text_of_the_equations(model, tmp_path):
    record, compiled = lag_record(np.random.default_rng(1), rows=40), Compiled(model, tmp_path)
    inputs, measured = record["u"][:, None], record["y"][:, None] + 1.0
    for row, reading in zip(inputs, measured, strict=True):
        compiled.step(row)
        compiled.library.netfit_correct(compiled.state.ctypes, reading.ctypes)
    start = predicted(model, [0.0], initial="zero").state_before
    after = predicted(model, [0.0], state=replace(start), history=History(inputs, measured))
    assert compiled.step([0.0]) == pytest.approx(after.outputs[0])
    assert after.outputs[0, 0] > measured[-1, 0] - 0.6
    source = export_model(model, "c").content.decode()
    assert "tau" not in source
    assert ODD not in source
