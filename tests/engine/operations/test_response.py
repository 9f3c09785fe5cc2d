"""Step responses and curves of models whose answers are known."""

from dataclasses import replace
from math import log

import numpy as np
import pytest

import netfit
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.clock import Clock
from netfit_engine.operations.requests import ResponseRequest
from netfit_engine.operations.response import respond
from tests.support.models import linear_model, number, predict, predictor_of, random_model

U = number("u", min=0.0, max=10.0, usual=4.0)
Y = number("y", min=0.0, max=30.0, usual=12.0)


def response(model, **request):
    return respond(predictor_of(model), ResponseRequest(**request))


@pytest.mark.parametrize("pole", [0.5, 0.99, 0.9995])
@pytest.mark.parametrize("delay", [1, 400])
def test_a_lag_is_followed_until_it_settles_however_slow_it_is(pole, delay):
    model = linear_model({delay: 2 * (1 - pole)}, {1: pole}, u=U, y=Y)
    found = response(replace(model, clock=Clock(step=10.0)))

    figures = found.figures["y"]
    assert (found.between, found.from_rest) == ([4, 7], True)
    assert figures.gain == pytest.approx(2, rel=1e-4)
    assert figures.settling_time == pytest.approx(10 * (delay + log(0.02) / log(pole)), abs=20)
    assert figures.rise_time == pytest.approx(10 * log(1 / 9) / log(pole), abs=20)
    assert found.times[-1] >= 1.5 * figures.settling_time
    assert found.outputs[[0, -1], 0] == pytest.approx([8, 14], abs=0.01)


@pytest.mark.parametrize("pole", [1.0, 1 - 1e-6])
def test_a_position_starts_from_its_usual_value_and_has_no_gain(pole):
    found = response(linear_model({1: 0.1}, {1: pole}, u=U, y=Y))

    assert (found.from_rest, found.figures) == (False, {"y": None})
    assert found.outputs[0, 0] == pytest.approx(12.4, abs=1e-3)
    ramp = (found.outputs - found.without_step)[1:, 0]
    np.testing.assert_allclose(ramp, 0.3 * found.times[1:], atol=1e-2)
    assert ramp[-1] == pytest.approx(30, abs=1)


def test_an_overshoot_is_measured_for_a_step_down():
    found = response(linear_model({0: 1.5}, {1: -0.5}, u=U, y=Y), between=[6, 2])
    assert (found.figures["y"].gain, found.figures["y"].overshoot) == pytest.approx((1, 0.5))


def test_other_inputs_are_held_at_values_that_occurred():
    rng = np.random.default_rng(0)
    data = {
        "x": rng.uniform(0, 1, 200),
        "switch": (rng.random(200) < 0.3).astype(float),
        "age": rng.choice([7.0, 28, 28, 28, 365], 200),
        "mix": rng.choice(["a", "b", "b", "b"], 200),
    }
    data["y"] = 3 * data["x"] + data["switch"] + 2 * (data["mix"] == "a")
    model = netfit.fit(data, "y", network={"type": "mlp", "hidden": []}, progress=False)

    curve = model.response("x")
    assert curve["at"] == {"switch": 0, "age": 28, "mix": "b"}
    np.testing.assert_allclose(curve["outputs"][:, 0], 3 * np.array(curve["values"]), atol=1e-3)
    by_mix = model.response("mix", at={"x": 0.5})
    assert by_mix["values"] == ["a", "b"]
    np.testing.assert_allclose(by_mix["outputs"][:, 0], [3.5, 1.5], atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_a_curve_is_what_predict_gives(seed):
    model = random_model(np.random.default_rng(seed), dynamic=False, classifier=seed % 2)
    for coding in model.inputs:
        found = response(model, input=coding.name)
        rows = [found.at | {coding.name: value} for value in found.values]
        np.testing.assert_array_equal(found.outputs, predict(model, rows).outputs)


@pytest.mark.parametrize(
    ("request_", "pointer"),
    [
        ({"input": "z"}, "/input"),
        ({"at": {"z": 1}}, "/at/z"),
        ({"between": [1, "a"]}, "/between/1"),
    ],
)
def test_a_bad_field_is_pointed_at(request_, pointer):
    with pytest.raises(InvalidInput) as raised:
        response(linear_model({0: 1.0}), **request_)
    assert raised.value.pointer == pointer
