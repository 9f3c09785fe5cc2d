"""Linear forms, against python-control and against the model's own small responses."""

from dataclasses import replace

import control
import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput, LimitExceeded
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import NumberCoding
from tests.support.acting import linearize
from tests.support.models import (
    linear_model,
    median_with_a_runaway,
    number,
    predict,
    random_model,
    random_observed_model,
    random_rows,
)


def test_a_lag_has_its_pole_gain_and_response_in_the_columns_units():
    model = linear_model({2: 0.6}, {1: 0.8}, 1.0, u=number("u", 3, 2), y=number("y", -4, 7))
    model = replace(model, clock=Clock(step=10.0, dates=True))
    linear = linearize(model, at={"u": 5}, frequencies=[0.001, 0.01])

    z = np.exp(2j * np.pi * 10 * np.array([0.001, 0.01]))
    expected = 0.6 * z**-2 / (1 - 0.8 / z)
    assert (linear["step"], linear["time_unit"]) == (10, "s")
    assert linear["outputs"] == pytest.approx({"y": 20})
    assert linear["poles"][0] == pytest.approx([0.8, 0])
    assert linear["steady_gain"]["y"]["u"]["value"] == pytest.approx(3)
    assert linear["frequency_response"]["magnitude"][0, 0] == pytest.approx(abs(expected))
    assert linear["frequency_response"]["phase"][0, 0] == pytest.approx(np.angle(expected, True))


def model_with_a_number(rng, seed):
    smooth = {"activations": ["tanh", "linear", "sigmoid"]}
    while True:
        if seed % 2:
            model = random_observed_model(rng, **smooth)
        else:
            model = random_model(rng, dynamic=seed % 3 > 0, classifier=seed % 8 == 0, **smooth)
        if numbers := [n for n, x in enumerate(model.inputs) if isinstance(x, NumberCoding)]:
            return model, numbers


@pytest.mark.parametrize("seed", range(30))
def test_python_control_finds_the_same_and_follows_a_small_signal(seed):
    rng = np.random.default_rng(seed)
    model, numbers = model_with_a_number(rng, seed)
    (row,) = random_rows(rng, model.inputs, 1)
    at = {coding.name: value for coding, value in zip(model.inputs, row, strict=True)}
    linear = linearize(model, at=at, frequencies=[0.01, 0.1, 0.5])
    system = control.ss(*(linear[name] for name in "ABCD"), linear["step"])
    wiggle = 1e-6 * rng.normal(size=(8, len(numbers)))
    rows = np.array([row] * 8, object)
    rows[:, numbers] += wiggle
    state = predict(model, [row], initial="steady").state_before
    moved = predict(model, rows.tolist(), state=state).outputs - list(linear["outputs"].values())
    followed = control.forced_response(system, np.arange(8), wiggle.T, squeeze=False).outputs
    np.testing.assert_allclose(followed.T, moved, atol=1e-9)

    gains = [[gain["value"] for gain in own.values()] for own in linear["steady_gain"].values()]
    np.testing.assert_allclose(system(1, squeeze=False).real, gains, atol=1e-8)
    response = linear["frequency_response"]
    expected = system(np.exp(2j * np.pi * response["frequencies"]), squeeze=False)
    found = response["magnitude"] * np.exp(1j * np.radians(response["phase"]))
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_an_integrator_has_matrices_but_no_gain():
    linear = linearize(linear_model({1: 0.5}, {1: 1.0}))
    assert linear["steady_gain"] == {"y": None}
    assert linear["poles"][0] == pytest.approx([1, 0])
    assert "no single rest point" in linear["notices"][0]
    assert np.isfinite(linear["frequency_response"]["magnitude"]).all()


def test_a_median_has_only_the_poles_of_its_middle_member():
    assert linearize(median_with_a_runaway(), at={"u": 1})["poles"].tolist() == [[0.25, 0]]


def test_what_cannot_be_linearised_is_refused():
    with pytest.raises(InvalidInput, match="'v' is not an input") as refusal:
        linearize(linear_model({1: 1.0}), at={"v": 1})
    assert refusal.value.pointer == "/at/v"
    with pytest.raises(InvalidInput, match="highest frequency"):
        linearize(linear_model({1: 1.0}), frequencies=[0.6])
    with pytest.raises(LimitExceeded, match="2,500 states"):
        linearize(linear_model({2500: 1.0}))
