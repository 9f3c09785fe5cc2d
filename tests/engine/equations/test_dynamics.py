"""Runs of equations, against exact solutions and SciPy, and their derivatives."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from netfit_engine.equations.kernel import FLAGS, OPERATIONS, READ, Drive, Trace
from netfit_engine.equations.program import Rows
from netfit_engine.equations.symbolic import step_function
from netfit_engine.equations.tapes import assemble, executed
from netfit_engine.equations.terms import Term
from tests.support.equations import LAG, plant_of

FRICTION = {
    "parameters": {"mass": 2.0, "dry": 0.6, "wet": 0.5},
    "states": {"q": {"rate": "v"}, "v": {"rate": "(u - dry * sign(v) - wet * v) / mass"}},
    "outputs": {"position": "q", "speed": "v"},
}
SYSTEMS = {
    "curve": {"parameters": {"a": 2, "b": 0.5}, "outputs": {"y": "a * abs(u) ** b + net(u, w)"}},
    "lag": LAG,
    "tank": {
        "parameters": {"drain": 0.3, "fill": 0.9},
        "states": {"h": {"rate": "fill * u - drain * sqrt(h)", "start": 1, "min": 0, "max": 2}},
        "outputs": {"y": "h + 0.1 * u"},
    },
    "delayed": {
        "parameters": {"dead": 2.3, "k": {"start": 0.4, "per_sequence": True}},
        "states": {"x": {"rate": "delay(u, dead) - k * x + w", "initial": "k * u"}},
        "outputs": {"y": "x + delay(w, 1)"},
    },
    "map": {
        "parameters": {"a": 0.8},
        "states": {"x": {"next": "a * z + tanh(u)", "start": 1}, "z": {"next": "x"}},
        "outputs": {"y": "x * z + sin(time)"},
    },
    "sampled control": {
        "parameters": {"k": 0.3},
        "states": {"x": {"rate": "held - 3 * x", "start": 1}, "held": {"next": "k * (u - x)"}},
        "outputs": {"y": "x"},
    },
    "friction": FRICTION,
}


def drawn(name, **options):
    rng = np.random.default_rng(1)
    plant, weights = plant_of(SYSTEMS[name], **options)
    system = plant.program.system
    weights[len(system.parameters) : system.shared] = rng.normal(size=len(system.net_weights))
    return plant, weights, rng.uniform(-1.5, 1.5, (8, plant.inputs)).repeat(3, axis=0)


def test_uneven_times_give_the_exact_solution():
    rng = np.random.default_rng(0)
    spans, u, exact = 10 ** rng.uniform(-3, 2, 60), rng.normal(size=60), [0.0]
    for held, span in zip(u, spans[1:], strict=False):
        exact.append(held + (exact[-1] - held) * np.exp(-span / 3))
    plant, weights = plant_of(LAG, timed=True)
    outputs = plant.simulate(weights, np.column_stack([u, spans - 1])).outputs
    assert outputs[:, 0] == pytest.approx(exact, abs=2e-6)


def test_robertsons_stiff_reactions_match_scipy():
    network = {
        "states": {
            "a": {"rate": "-0.04 * a + 1e4 * b * c", "start": 1},
            "b": {"rate": "0.04 * a - 1e4 * b * c - 3e7 * b ** 2"},
            "c": {"rate": "3e7 * b ** 2"},
        },
        "outputs": {"A": "a", "B": "b"},
    }

    def rates(_, y):
        first, second = -0.04 * y[0] + 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
        return first, -first - second, second

    times = np.append(0, np.logspace(-3, 4, 15))
    expected = solve_ivp(rates, (0, 1e4), (1, 0, 0), "LSODA", times, rtol=1e-10, atol=1e-16).y[:2]
    plant, weights = plant_of(network, timed=True, stiff=True)
    weights[plant.program.system.sizes] = plant.scales[:] = 1, 1e-5, 1
    outputs = plant.simulate(weights, np.diff(times, prepend=0)[:, None] - 1).outputs
    assert pytest.approx(expected, rel=5e-4) == outputs.T


def test_a_run_that_cannot_be_resolved_gives_no_number():
    plant, weights = plant_of(
        {"states": {"x": {"rate": "x * x", "start": 1}}, "outputs": {"y": "x"}}, step=0.3
    )
    outputs = plant.simulate(weights, np.empty((6, 0))).outputs[:, 0]
    assert outputs[:4] == pytest.approx(1 / (1 - 0.3 * np.arange(4)), rel=1e-5)
    assert np.isnan(outputs[4:]).all()


@pytest.mark.parametrize("stiff", [False, True])
def test_a_brief_pulse_between_two_rows_is_not_missed(stiff):
    network = {
        "states": {"x": {"rate": "100 * (time > 0.7) * (time < 0.71)"}},
        "outputs": {"y": "x"},
    }
    plant, weights = plant_of(network, stiff=stiff)
    assert plant.simulate(weights, np.empty((2, 0))).outputs[1, 0] == pytest.approx(1, rel=1e-4)


def test_dry_friction_holds_still_what_is_pushed_too_weakly():
    plant, weights = plant_of(FRICTION)
    push = np.repeat([0.5, 1.6, -0.3], 10)[:, None]
    position, speed = plant.simulate(weights, push).outputs.T
    fastest = 2 * (1 - np.exp(-2.5))
    stops_after = 4 * np.log(1 + fastest / 1.8)
    distance = 20 - 4 * fastest + 4 * fastest - 1.8 * stops_after
    assert np.abs([*position[:11], *speed[:11], *speed[24:]]).max() < 1e-9
    assert speed[20] == pytest.approx(fastest, rel=1e-5)
    assert position[24:] == pytest.approx(distance, rel=1e-5)


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_run_in_parts_equals_a_whole_one(name):
    plant, weights, inputs = drawn(name)
    whole, state, parts = plant.simulate(weights, inputs), None, []
    for rows in np.split(inputs, [1, 1, 3, 11]):
        outputs, state, _ = plant.simulate(weights, rows, state)
        parts.append(outputs)
    assert np.vstack(parts) == pytest.approx(whole.outputs, abs=1e-12)
    assert state == pytest.approx(whole.state, abs=1e-12)


@pytest.mark.parametrize("stiff", [False, True])
@pytest.mark.parametrize("name", SYSTEMS)
def test_the_jacobian_matches_differences(name, stiff):
    plant, weights, inputs = drawn(name, stiff=stiff)
    program, system = plant.program, plant.program.system

    def run(weights, by=None):
        starts = np.pad(weights[system.starts], (0, plant.count - len(system.variables)))
        signals, piece = program.with_delays(weights, inputs), np.array([[0, len(inputs), 1]])
        rows = Rows(signals, np.ones(len(inputs)), piece, starts[None])
        return program.run(weights, rows, plant.method, by=by)

    weights[system.starts] += 0.3
    jacobian = run(weights, "weights").jacobian
    for column, nudge in enumerate(1e-3 * np.eye(len(weights))[: system.starts.stop]):
        change = (run(weights + nudge).outputs - run(weights - nudge).outputs) / 2e-3
        assert jacobian[:, :, column] == pytest.approx(change, abs=0.02, rel=0.01)


@pytest.mark.parametrize("name", [name for name in SYSTEMS if name != "friction"])
def test_the_linear_model_follows_a_nudge_of_the_inputs(name):
    plant, weights, inputs = drawn(name)
    nudges = np.random.default_rng(2).normal(size=inputs.shape)
    linear, moved, expected = plant.linearize(weights, inputs), np.zeros(plant.state_size), []
    for a, b, c, d, nudge in zip(*linear[2:], nudges, strict=True):
        expected.append(c @ moved + d @ nudge)
        moved = a @ moved + b @ nudge
    up, down = (plant.simulate(weights, inputs + e * nudges).outputs for e in (1e-4, -1e-4))
    assert (up - down) / 2e-4 == pytest.approx(np.array(expected), abs=5e-3)
    assert linear.states[9] == pytest.approx(plant.simulate(weights, inputs[:9]).state)


def test_machine_code_gives_the_same_bits():
    a, b = Term("slot"), Term("slot")
    results = [Term(name, *(a, b, a - b)[: 2 if name == "add" else 3]) for name in OPERATIONS]
    routine = assemble(
        [[], [], [(result, 0, 0) for result in results]],
        [a, b, *(Term("slot") for _ in range(FLAGS))],
        2,
    )
    numbers = [0.0, -0.0, 0.3, -1.7, 1e300, np.inf, np.nan]
    rows = np.array([(a, b) for a in numbers for b in numbers])

    def table():
        trace = Trace(np.empty((49, len(results))), np.empty((49, 0)), np.empty((0, 0, 0)), 0)
        piece, nothing = np.array([[0, 49, 1]]), np.empty((0, 0))
        drive = Drive(rows, np.ones(49), piece, np.empty((1, 0)), 1.0, nothing, 1, 1, False)
        executed(routine, routine, np.zeros(2), drive, trace)
        return trace.outputs

    read = table()
    for runs in (10**5, 10**9):
        before = routine.tapes.addresses[READ]
        routine.spend(runs)
        assert routine.tapes.addresses[READ] != before
        assert np.array_equal(table(), read, equal_nan=True)


def test_a_branch_that_is_not_taken_leaves_the_derivatives_alone():
    network = {"parameters": {"a": 2}, "outputs": {"y": "where(u > 0, sin(a * log(u)), a * u)"}}
    plant, weights = plant_of(network)
    run = plant.run(weights, np.array([[-3.0], [np.e]]), np.empty(0), by="weights")
    assert run.jacobian.ravel() == pytest.approx([-3, np.cos(2)])


def test_a_tank_rests_where_it_drains_what_is_filled():
    plant, weights = plant_of(SYSTEMS["tank"])
    for inflow, level in ((0.4, 1.44), (5.0, 2.0)):
        row = np.array([inflow])
        outputs = plant.simulate(weights, row[None], plant.rest_state(weights, row)).outputs
        assert outputs[0, 0] == pytest.approx(level + 0.1 * inflow)


@pytest.mark.parametrize("name", SYSTEMS)
def test_casadi_takes_the_same_steps(name):
    plant, weights, inputs = drawn(name, stiff=name == "lag")
    step, state, outputs = step_function(plant, weights), np.zeros(plant.state_size), []
    for row in inputs:
        output, state = step(row, state)
        outputs.append(output.full()[:, 0])
    assert np.array(outputs) == pytest.approx(plant.simulate(weights, inputs).outputs, abs=1e-9)
