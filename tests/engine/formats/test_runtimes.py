"""The ONNX and C exports, run by ONNX Runtime and a C compiler, against `predict`."""

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.data.times import Times
from netfit_engine.formats.registry import export_model
from netfit_engine.model.query import History, State
from tests.support.compiled import Compiled
from tests.support.models import (
    as_numbers,
    future,
    gappy_measurements,
    linear_model,
    median_with_a_runaway,
    number,
    predict,
    random_calendar_model,
    random_model,
    random_observed_model,
    random_rows,
    with_random_observers,
)


def drawn_case(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, dynamic=seed % 3 > 0, classifier=seed % 4 == 0)
    rows = random_rows(rng, model.inputs, 20)
    initial = "zero" if model.needs_start else None
    return model, as_numbers(model, rows), predict(model, **future(model, rows), initial=initial)


def session_of(model):
    content = export_model(model, "onnx").content
    onnx.checker.check_model(content, full_check=True)
    # ONNX Runtime 1.15 fuses these with their neighbours into kernels that have no float64.
    assert not {"Gemm", "Sigmoid"} & {
        node.op_type for node in onnx.load_from_string(content).graph.node
    }
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options)


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_onnx_matches_predict(seed):
    model, inputs, expected = drawn_case(seed)
    session = session_of(model)
    if not model.is_dynamic:
        assert [(x.name, x.shape) for x in session.get_inputs()] == [
            ("inputs", ["rows", len(model.inputs)])
        ]
        assert_same(session.run(None, {"inputs": inputs})[0], expected.outputs)
        return
    state = np.array([json.loads(session.get_modelmeta().custom_metadata_map["initial_state"])])
    for row, wanted in zip(inputs, expected.outputs, strict=True):
        feed = {"inputs": row[None]} if model.inputs else {}
        outputs, state = session.run(None, {**feed, "state": state})
        assert_same(outputs[0], wanted)
    assert_same(state[0], expected.state.values)


@pytest.mark.parametrize("seed", range(24))
def test_c_matches_predict(seed, tmp_path):
    model, inputs, expected = drawn_case(seed)
    compiled = Compiled(model, tmp_path)
    assert_same([compiled.step(row) for row in inputs], expected.outputs)
    if model.is_dynamic:
        assert_same(compiled.state, expected.state.values)


@pytest.mark.parametrize("seed", range(6))
def test_the_time_is_the_last_input_of_a_model_that_reads_the_calendar(seed, tmp_path):
    rng, zone = np.random.default_rng(seed), (None, "Europe/Berlin", "-03:30")[seed % 3]
    model = random_calendar_model(rng, dynamic=seed < 4, zone=zone)
    first = -36_000 if zone is None else 1_711_810_800  # 1970 begins; Berlin's clocks change
    rows, seconds = random_rows(rng, model.inputs, 30), first + 3600.0 * np.arange(30)
    start = {"initial": "zero"} if model.is_dynamic else {}
    times = Times(seconds, are_dates=True, zone=zone)
    expected = predict(model, **future(model, rows), **start, times=times).outputs
    inputs = np.column_stack([as_numbers(model, rows), seconds])

    compiled = Compiled(model, tmp_path)
    assert_same([compiled.step(row) for row in inputs], expected)
    compiled.step([*inputs[0, :-1], np.nan], status=1)
    session = session_of(model)
    if not model.is_dynamic:
        assert_same(session.run(None, {"inputs": inputs})[0], expected)
        return
    state = np.array([json.loads(session.get_modelmeta().custom_metadata_map["initial_state"])])
    for row, wanted in zip(inputs, expected, strict=True):
        outputs, state = session.run(None, {"inputs": row[None], "state": state})
        assert_same(outputs[0], wanted)


def test_a_median_outlives_a_member_that_overflows(tmp_path):
    model, row = median_with_a_runaway(), np.ones((1, 1))
    compiled, session, state = Compiled(model, tmp_path), session_of(model), np.zeros((1, 3))
    for expected in predict(model, [[1]] * 30, initial="zero").outputs:
        outputs, state = session.run(None, {"inputs": row, "state": state})
        assert_same([outputs[0], compiled.step(row)], [expected] * 2)


def test_onnx_keeps_float64_for_one_scaled_input():
    model = linear_model({0: 1e6 / 3}, u=number("u", 0.0, 0.1), y=number("y", 0.0, 0.7))
    (outputs,) = session_of(model).run(None, {"inputs": np.array([[0.3]])})
    assert outputs[0, 0] == pytest.approx(1e5, rel=1e-14)


def test_c_feeds_back_measurements_as_history_does(tmp_path):
    model = linear_model({1: 2.0}, {1: 0.5, 2: 0.2}, y=number("y", 3.0, 2.0))
    compiled = Compiled(model, tmp_path)
    start = State("m1", compiled.state.copy())
    for u, y in [(1.0, 4.0), (2.0, 5.0), (3.0, np.nan)]:
        compiled.step([u])
        compiled.library.netfit_correct(compiled.state.ctypes, np.array([y]).ctypes)
    history = History([[1], [2], [3]], [[4], [5], [None]])
    assert_same(compiled.step([0]), predict(model, [[0]], state=start, history=history).outputs[0])


def test_an_unknown_category_gives_no_number(tmp_path):
    model = linear_model({0: 1.0})
    model = replace(model, inputs=(CategoryCoding(name="gear", categories=[3.0]),))
    assert np.isnan(session_of(model).run(None, {"inputs": np.array([[4.0]])})[0]).all()
    Compiled(model, tmp_path).step([4.0], status=1)


def test_c_reports_bad_inputs_and_overflow(tmp_path):
    compiled = Compiled(linear_model({0: 1e300}), tmp_path)
    compiled.step([np.nan], status=1)
    compiled.step([1e300], status=2)


@pytest.mark.parametrize(
    "name",
    ["*/ #error x /*", "a\n#error x", "a *\\\n/ x", "a ??/", "$members \0 \u202e", "温度 °C"],
)
def test_names_stay_inside_the_c_comment(name, tmp_path):
    model = linear_model({0: 2.0}, y=number(name))
    model = replace(model, inputs=(CategoryCoding(name=f"{name}2", categories=[name]),))
    assert_same(Compiled(model, tmp_path).step([0]), [2.0])
    plain = replace(
        model, inputs=(CategoryCoding(name="u", categories=["a"]),), targets=(number("y"),)
    )
    code, plain_code = (export_model(m, "c").content.split(b"*/", 1)[1] for m in (model, plain))
    assert code == plain_code


def corrected_case(seed):
    """A model, its rows and measurements, a start, and each row's prediction from those before."""
    rng = np.random.default_rng(seed)
    model = random_observed_model(rng)
    if seed % 2:  # a member with no observer replays the measurements
        last = model.members[-1]
        model = replace(
            model, members=(*model.members, replace(last, dynamics=last.plant, history="replay"))
        )
    rows, measured = random_rows(rng, model.inputs, 300), gappy_measurements(rng, model, 300)
    start = state = State("m1", np.zeros(model.state_size))
    expected = []
    for step in range(len(rows)):
        row = rows[step : step + 1]
        expected.append(predict(model, **future(model, row), state=state).outputs[0])
        history = History(row if model.inputs else None, measured[step : step + 1])
        state = predict(model, **future(model, row), state=state, history=history).state_before
    return model, as_numbers(model, rows), measured, start.values, np.array(expected)


@pytest.mark.parametrize("seed", range(6))
def test_both_exports_correct_as_predict_does(seed, tmp_path):
    model, rows, measured, state, expected = corrected_case(seed)
    compiled, session = Compiled(model, tmp_path), session_of(model)
    compiled.state[:], state = state, state[None]
    for row, values, wanted in zip(rows, measured, expected, strict=True):
        compiled.library.netfit_step(compiled.state.ctypes, row.ctypes, compiled.outputs.ctypes)
        compiled.library.netfit_correct(compiled.state.ctypes, values.ctypes)
        given = {"inputs": row[None]} if model.inputs else {}
        outputs, state = session.run(None, given | {"state": state, "measured": values[None]})
        np.testing.assert_allclose([compiled.outputs, outputs[0]], [wanted] * 2, atol=1e-9)


@pytest.mark.parametrize("pole", [0.5, -0.9, 0.995, 1.0])
def test_both_exports_start_at_rest_or_say_that_they_cannot(pole, tmp_path):
    model = linear_model({1: 0.3}, {1: pole}, u=number("u", 1, 2), y=number("y", 3, 4))
    model = with_random_observers(np.random.default_rng(0), model)
    compiled, row = Compiled(model, tmp_path), np.array([2.0])
    status = compiled.library.netfit_rest(compiled.state.ctypes, row.ctypes)
    given = {
        "inputs": row[None],
        "state": np.ones((1, model.state_size)),
        "at_rest": np.array(True),
    }
    outputs, state = session_of(model).run(None, given)
    if pole == 1.0:
        assert (status, np.isnan(outputs).all()) == (3, True)
        return
    rest = predict(model, [row.tolist()], initial="steady")
    assert (status, outputs[0, 0]) == (0, pytest.approx(0.6 / (1 - pole), abs=1e-9))
    np.testing.assert_allclose([compiled.state, state[0]], [rest.state.values] * 2, atol=1e-9)


def test_onnx_asks_only_for_inputs_and_state():
    model, rows, *_ = corrected_case(1)
    session = session_of(model)
    assert [given.name for given in session.get_inputs()] == ["inputs", "state"]
    outputs, _ = session.run(None, {"inputs": rows[:3], "state": np.zeros((3, model.state_size))})
    zero = State("m1", np.zeros(model.state_size))
    wanted = [predict(model, rows[[n]], state=zero, category_indices=True) for n in range(3)]
    np.testing.assert_allclose(outputs, [each.outputs[0] for each in wanted], atol=1e-9)
