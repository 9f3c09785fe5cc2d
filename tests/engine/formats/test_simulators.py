"""The CasADi and FMU exports, run by CasADi, do-mpc and FMPy, against `predict`."""

import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import casadi
import fmpy
import numpy as np
import pytest
from fmpy.validation import validate_fmu

import netfit
from netfit_engine.activations import formula
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.data.times import Times
from netfit_engine.formats.casadi import OPERATIONS
from netfit_engine.formats.registry import export_model
from netfit_engine.model.query import State
from tests.support.acting import trained_model
from tests.support.models import (
    as_numbers,
    future,
    linear_model,
    median_with_a_runaway,
    number,
    predict,
    random_calendar_model,
    random_model,
    random_observed_model,
    random_rows,
)
from tests.support.processes import environment

FMI_HEADERS = Path(fmpy.__file__).parent / "c-code"
LAG = linear_model(
    {1: 0.6}, {1: 0.8}, u=number("u", 3, 2, unit="V"), y=number("y", 9, 5, unit="cm")
)
LAG = replace(LAG, clock=Clock(step=0.1, dates=True))


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


def drawn_case(seed):
    """A model of any kind, its rows as numbers, a first state, and the prediction."""
    rng, fields = np.random.default_rng(seed), {}
    if seed % 5 == 4:
        zone = (None, "Europe/Berlin", "-03:30")[seed % 3]
        model = random_calendar_model(rng, dynamic=seed % 2, zone=zone)
        first = -36_000 if zone is None else 1_711_810_800  # 1970 begins; Berlin's clocks change
        fields["times"] = Times(first + 3600.0 * np.arange(20), are_dates=True, zone=zone)
    elif seed % 5 == 3:
        model = random_observed_model(rng)
    else:
        model = random_model(rng, dynamic=seed % 3 > 0, classifier=seed % 4 == 0)
    rows, state = random_rows(rng, model.inputs, 20), rng.normal(0, 0.1, model.state_size)
    if model.is_dynamic:
        fields["state"] = State("m1", state)
    numbers = as_numbers(model, rows)
    if model.calendar:
        numbers = np.column_stack([numbers, fields["times"].values])
    return model, numbers, state, predict(model, **future(model, rows), **fields)


def loaded(model, folder):
    (folder / "model.casadi").write_bytes(export_model(model, "casadi").content)
    return casadi.Function.load(str(folder / "model.casadi"))


@pytest.mark.parametrize("seed", range(40))
def test_casadi_matches_predict_as_it_is_and_expanded(seed, tmp_path):
    model, rows, first, expected = drawn_case(seed)
    function = loaded(model, tmp_path)
    for step in (function, function.expand()):
        given = {"state": first} if model.is_dynamic else {}
        for row, wanted in zip(rows, expected.outputs, strict=True):
            results = step(inputs=row, **given)
            given = {"state": results["next_state"]} if given else {}
            assert_same(results["outputs"].full().ravel(), wanted)
        if given:
            assert_same(given["state"].full().ravel(), expected.state.values)


def test_casadi_has_every_operation():
    known = {x.name for x in vars(formula).values() if isinstance(x, formula.Operation)}
    assert set(OPERATIONS) == known


def test_casadi_outlives_a_runaway_member_and_refuses_an_unknown_category(tmp_path):
    model = median_with_a_runaway()
    step, state = loaded(model, tmp_path), np.zeros(3)
    for (expected,) in predict(model, [[1]] * 30, initial="zero").outputs:
        outputs, state = step(1, state)
        assert_same(float(outputs), expected)
    geared = replace(linear_model({0: 1.0}), inputs=(CategoryCoding(name="g", categories=[3.0]),))
    assert np.isnan(float(loaded(geared, tmp_path)(4.0)))


@pytest.mark.filterwarnings("ignore::netfit.NetfitWarning", "ignore::FutureWarning")
def test_do_mpc_closes_a_loop_around_a_tank(tmp_path):
    with warnings.catch_warnings(action="ignore"):  # of its optional parts
        import do_mpc

    rng = np.random.default_rng(0)
    pump, level = np.repeat(rng.uniform(1, 5, 40), 15), [4.0]
    for flow in pump:
        level.append(level[-1] + 0.5 * (flow - np.sqrt(level[-1])))
    network = {"hidden": [3], "input_delays": [1], "output_delays": [1]}
    log = {"pump": pump, "level": level[:-1]}
    trained = netfit.fit(log, "level", network=network, max_iterations=50, restarts=2)
    trained.save(tmp_path / "tank.casadi")
    step = casadi.Function.load(str(tmp_path / "tank.casadi"))

    model = do_mpc.model.Model("discrete")
    state = model.set_variable("_x", "x", (step.size1_in("state"), 1))
    flow = model.set_variable("_u", "u")
    outputs, following = step(flow, state)
    model.set_rhs("x", following)
    model.set_expression("level", outputs)
    model.setup()
    controller = do_mpc.controller.MPC(model)
    controller.settings.n_horizon, controller.settings.t_step = 10, 1.0
    controller.settings.supress_ipopt_output()
    controller.set_objective(lterm=(model.aux["level"] - 9) ** 2, mterm=casadi.DM(0))
    controller.set_rterm(u=1.0)
    controller.bounds["lower", "_u", "u"], controller.bounds["upper", "_u", "u"] = 1, 5
    controller.setup()
    controller.u0 = 2.0
    controller.set_initial_guess()

    rows = [{"pump": 2.0, "level": 4.0}] * 60
    true = 4.0
    for _ in range(25):
        now = trained.ask("predict", inputs=rows[-1:], history=rows)["state_before"]["values"]
        rows.append({"pump": controller.make_step(np.array(now)).item(), "level": true})
        true += 0.5 * (rows[-1]["pump"] - np.sqrt(true))
    assert true == pytest.approx(9, abs=0.05)


def compiled(model, folder):
    """The unit, checked by FMPy and unpacked, with a binary from a strict compiler."""
    path, unit = folder / "model.fmu", folder / "unit"
    path.write_bytes(export_model(model, "fmu").content)
    assert validate_fmu(str(path)) == []
    ZipFile(path).extractall(unit)
    name = fmpy.read_model_description(unit).coSimulation.modelIdentifier
    (binaries := unit / "binaries" / fmpy.platform).mkdir(parents=True)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    library = binaries / f"{name}{fmpy.sharedLibraryExtension}"
    command = ["cc", *strict, "-I", FMI_HEADERS, *unit.glob("sources/*.c"), "-o", library, "-lm"]
    subprocess.run(command, check=True)
    return str(unit)


def simulated(unit, rows, step, **options):
    """The outputs at each row's time, and at one time more."""
    variables = fmpy.read_model_description(unit).modelVariables
    inputs, outputs = ([x.name for x in variables if x.causality == c] for c in ("input", "output"))
    times = step * np.arange(len(rows) + 1)
    held = np.column_stack([times.repeat(2)[1:-1], rows.repeat(2, axis=0)])
    signals = np.array(list(map(tuple, held)), [(name, float) for name in ("time", *inputs)])
    result = fmpy.simulate_fmu(
        unit, input=signals if inputs else None, stop_time=times[-1], **options
    )
    return np.column_stack([result[name] for name in outputs])


@pytest.mark.parametrize("seed", range(10))
def test_an_fmu_matches_predict(seed, tmp_path):
    model, rows, state, expected = drawn_case(seed)
    unit, start = compiled(model, tmp_path), {f"state_{n + 1}": x for n, x in enumerate(state)}
    start |= {"at_rest": False} if model.is_dynamic else {}
    step = model.clock.step or 1.0
    outputs = simulated(unit, rows, step, output_interval=step / 2, start_values=start)
    assert_same(outputs[1::2], expected.outputs)


@pytest.mark.parametrize("family", ["differential", "curve", "fourier"])
def test_both_match_predict_for_the_other_families(family, tmp_path):
    model = trained_model(family)
    rows = np.random.default_rng(0).uniform(-1, 1, (20, 1))
    expected = predict(model, rows, initial="steady")
    step, outputs = loaded(model, tmp_path), simulated(compiled(model, tmp_path), rows, 1.0)
    if model.is_dynamic:
        run = step.mapaccum("run", 20, [1], [1])(rows.T, expected.state_before.values)[0]
    assert_same((run if model.is_dynamic else step(rows.T)).full().T, expected.outputs)
    assert_same(outputs[:-1] if model.is_dynamic else outputs[1:], expected.outputs)


@pytest.mark.parametrize("feedthrough", [0.0, 0.3])
def test_only_outputs_that_wait_for_their_inputs_come_a_step_late(feedthrough, tmp_path):
    model = replace(linear_model({0: feedthrough, 1: 0.6}, {1: 0.8}), clock=LAG.clock)
    rows = np.random.default_rng(0).normal(size=(30, 1))
    outputs = simulated(compiled(model, tmp_path), rows, 0.1)
    expected = predict(model, rows, initial="steady").outputs
    assert_same(outputs[1:] if feedthrough else outputs[:-1], expected)


def test_the_documented_command_compiles_a_unit_with_names_units_and_step(tmp_path):
    path = tmp_path / "model.fmu"
    path.write_bytes(export_model(LAG, "fmu").content)
    tools = {"PATH": f"{Path(sys.executable).parent}:{environment()['PATH']}"}
    subprocess.run(["fmpy", "compile", path], env=environment() | tools, check=True)

    description = fmpy.read_model_description(path)
    named = [(x.name, x.unit) for x in description.modelVariables]
    assert named[:3] == [("u", "V"), ("y", "cm"), ("time", "s")]
    assert float(description.defaultExperiment.stepSize) == 0.1
    rows = np.array([[2.0], [4.0], [1.0]])
    outputs = simulated(str(path), rows, 0.5, output_interval=0.5)  # five steps at a time
    assert_same(outputs[:-1], predict(LAG, rows.repeat(5, axis=0), initial="steady").outputs[::5])


def test_an_integrator_starts_from_its_state_with_a_warning(tmp_path):
    messages = []
    outputs = simulated(
        compiled(linear_model({1: 0.5}, {1: 1.0}), tmp_path),
        np.ones((4, 1)),
        1.0,
        logger=lambda *entry: messages.append(entry),
    )
    assert_same(outputs[:, 0], [0, 0.5, 1, 1.5, 2])
    assert len(messages) == 1


@pytest.mark.parametrize("name", ['"><a b="', "a\n\t\0\ufffe", "time", "*/ $guid", "温度 °C"])
def test_names_stay_text_in_an_fmu(name, tmp_path):
    model = linear_model({0: 2.0}, y=number(name, unit=name))
    model = replace(model, inputs=(CategoryCoding(name=name, categories=[name]),))
    result = fmpy.simulate_fmu(compiled(model, tmp_path), stop_time=1)
    assert result[-1][1] == 2
