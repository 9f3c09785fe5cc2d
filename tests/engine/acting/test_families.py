"""Acting on models that are not plain networks: equations, sine embeddings and calendars."""

import numpy as np
import pytest

from netfit.local import local_model
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.formats.registry import export_model
from tests.support.acting import control, linearize, optimize, trained_model
from tests.support.loops import closed_loop
from tests.support.models import future, predict, random_calendar_model, random_rows
from tests.support.plants import Plant

NOON = "2024-05-01T12:00:00"


@pytest.mark.parametrize("family", ["curve", "fourier"])
def test_a_static_family_has_its_top_and_its_slope(family):
    model = trained_model(family)
    assert optimize(model, maximize="y")["inputs"]["u"] == pytest.approx(0.3, abs=0.1)
    (low,), (high,) = predict(model, [[-0.5], [-0.5 + 1e-7]]).outputs
    assert linearize(model, at={"u": -0.5})["D"] == pytest.approx((high - low) / 1e-7, rel=1e-4)


@pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")
def test_a_differential_equation_rests_responds_and_controls():
    model, pole = trained_model("differential"), np.exp(-1 / 5)
    assert optimize(model, setpoints={"y": 1})["inputs"]["u"] == pytest.approx(0.5, abs=0.01)
    linear = linearize(model)
    assert linear["poles"][0] == pytest.approx([pole, 0], abs=0.01)
    assert linear["steady_gain"]["y"]["u"]["value"] == pytest.approx(2, abs=0.03)

    def advance(x, u, load):
        return pole * x + (1 - pole) * 2 * (u + load)

    plant = Plant(advance, lambda x: x, (0,), (0,), (-1, 1), 0, 0, 1, 0.01, 0)
    loop = closed_loop(local_model(export_model(model, "json").content, {}), plant)
    assert loop.overshoot < 0.1
    assert max(loop.offset, loop.swing) < 0.005


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_calendar_is_read_at_the_given_time(dynamic):
    rng, numbers = np.random.default_rng(0), []
    while not numbers:
        model = random_calendar_model(rng, dynamic=dynamic)
        numbers = [x.name for x in model.inputs if isinstance(x, NumberCoding)]
    start = {"initial": "steady"} if dynamic else {}
    best = optimize(model, maximize="y0", bounds=dict.fromkeys(numbers, (0, 1)), start=NOON)
    there = predict(model, [best["inputs"] | {model.clock.time_column: NOON}], **start).outputs[0]
    assert list(best["outputs"].values()) == pytest.approx(there)
    assert linearize(model, at=best["inputs"], start=NOON)["outputs"] == best["outputs"]
    assert "taken at its mean" in linearize(model)["notices"][0]


def test_a_plan_knows_the_time_of_each_step():
    rng, model = np.random.default_rng(0), None
    while not (model and any(isinstance(x, NumberCoding) for x in model.inputs)):
        model = random_calendar_model(rng, dynamic=True)
    rows = random_rows(rng, model.inputs, 60)
    past = predict(model, **future(model, rows), initial="zero", start=NOON)
    plan = control(model, setpoints={"y0": 0}, state=past.state, horizon=30)
    predicted = predict(model, np.array(plan["inputs"], object).tolist(), state=past.state)
    np.testing.assert_allclose(plan["outputs"], predicted.outputs, atol=1e-9)
    assert plan["times"][0] == "2024-05-04T00:00:00"
    with pytest.raises(InvalidInput, match="not the step after"):
        control(model, setpoints={"y0": 0}, state=past.state, start="2024-05-04T01:00:00")
    past.state.time = None
    with pytest.raises(InvalidInput, match="needs to know the time"):
        control(model, setpoints={"y0": 0}, state=past.state)
