"""Training under each preset, against what its source computes."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from netfit_engine.base.cores import Cores
from netfit_engine.base.limits import Limits
from netfit_engine.dynamics.forward import simulate
from netfit_engine.fitting.fit import fit
from netfit_engine.fitting.runs import schedules_for
from netfit_engine.formats.registry import import_model
from netfit_engine.training.split import Split
from tests.support.plans import planned_samples
from tests.support.tables import table
from tests.support.training import Host

CASES = [
    "static",
    "static_deep",
    "input_delays",
    "narx",
    "narx_two_outputs",
    "internal",
    "internal_two_delays",
]


def from_matrices(p, y, **request):
    inputs = {f"x{number}": np.array(row, float) for number, row in enumerate(p, 1)}
    targets = {f"y{number}": np.array(row, float) for number, row in enumerate(y, 1)}
    data = table(**inputs, **targets)
    return planned_samples(data, inputs=list(inputs), targets=list(targets), **request)


def saved_case(folder, name, **training):
    case = json.loads((folder / f"{name}.json").read_text())
    model = import_model((folder / f"{name}.csv").read_bytes(), Limits())
    request = {"initial": model, "preset": "pyrenn", "training": training}
    return case, model, *from_matrices(case["P"], case["Y"], **request)


def trained_outputs(plan, samples):
    (member,) = fit(plan, samples, None, Host()).model.members
    return simulate(member.graph, member.weights, samples.inputs).outputs


@pytest.mark.parametrize("name", CASES)
def test_the_gradient_is_pyrenns(shared_cases, name):
    case, model, plan, samples = saved_case(shared_cases, name, algorithm="bfgs")
    schedule = schedules_for(plan.method.network, plan.method.training, Split(samples), model)[0]
    stage, point = schedule.resume(model.members[0].weights)
    half_error, half_gradient = schedule.loss(stage).gradient(point, Cores())
    assert_allclose(2 * half_error, case["sse_scaled"], rtol=1e-9)
    assert_allclose(2 * half_gradient, case["gradient_of_sse_scaled"], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_the_lm_errors_are_pyrenns(shared_cases, name):
    case, model, plan, samples = saved_case(shared_cases, name, k_max=5)
    monitor = Host()
    fit(plan, samples, model, monitor)
    errors = [entry.error for entry in monitor.history]
    assert_allclose(errors, case["lm_sse_scaled_by_iteration"], rtol=1e-6)


# pyrenn 0.1's `train_LM` ran on the training rows after `numpy.random.seed` of 0 to 9. The last
# figure is the ninth lowest of its sums of squared scaled errors, which bounds its median with 99%
# confidence. Medians of ten cannot be compared directly, since netfit draws other first weights.
EXAMPLES = {
    "friction": ({"nn": [1, 3, 3, 1]}, 100, 1e-5, 9.79e-6),
    "pt2": ({"nn": [1, 2, 2, 1], "dIntern": [1], "dOut": [1, 2]}, 100, 1e-3, 5.71e-3),
    "narendra4": ({"nn": [1, 3, 3, 1], "dIn": [1, 2], "dOut": [1, 2, 3]}, 200, 1e-3, 0.121),
    "compressed_air": ({"nn": [3, 5, 5, 2], "dOut": [1]}, 500, 1e-5, 0.240),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_pyrenns_examples_train_as_well_as_under_pyrenn(shared_data, name):
    network, k_max, e_stop, reference = EXAMPLES[name]
    rows = np.loadtxt(shared_data / f"pyrenn_{name}" / "train.csv", delimiter=",", skiprows=1)
    p, y = np.split(rows.T, network["nn"][:1])
    errors = []
    for seed in range(10):
        training = {"k_max": k_max, "E_stop": e_stop, "seed": seed}
        plan, samples = from_matrices(p, y, preset="pyrenn", network=network, training=training)
        errors.append(np.sum((trained_outputs(plan, samples) - samples.targets) ** 2))
    assert np.median(errors) <= reference


@pytest.mark.parametrize("seed", range(3))
def test_the_books_xor(seed):
    plan, samples = from_matrices(
        [[0, 0, 1, 1], [0, 1, 0, 1]],
        [[0, 1, 1, 0]],
        preset="textbook",
        network={"hidden": [2]},
        training={"steps": 1000, "seed": seed},
    )
    assert_allclose(trained_outputs(plan, samples).ravel(), [0, 1, 1, 0], atol=0.2)
