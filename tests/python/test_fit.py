"""Training in the caller's process."""

import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import netfit
from netfit import local_job, trial_process
from tests.support.processes import Process, environment, is_alive, wait_for

pytestmark = pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")
SEARCH = {"search": {"network.hidden": [[2], [3], [4]]}, "max_iterations": 15}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    x, kind = rng.uniform(-2, 2, 60), rng.choice(["a", "b"], 60)
    y = np.sin(x) + (kind == "a") + 0.1 * rng.normal(size=60)
    return pd.DataFrame({"x": x, "kind": kind, "y": y})


@pytest.mark.parametrize(
    "keywords",
    [{"network": {"hidden": [3]}, "seed": 4}, SEARCH, {"max_seconds": 600, "error_goal": 0.05}],
    ids=["one network", "a listed search", "auto"],
)
def test_it_gives_the_model_that_the_service_gives(table, remote, keywords):
    here, there = (fit(table, ["y"], **keywords) for fit in (netfit.fit, remote.fit))

    assert here.stop_reason == there.stop_reason != "max_seconds"
    assert here.export() == there.export()
    assert (here.metrics, here.notes, here.choice) == (there.metrics, there.notes, there.choice)


def test_recordings_and_an_initial_model_mean_the_same_on_the_service(train, local_tank, remote):
    here, there = (
        fit([train[:200], train[200:]], initial_model=local_tank, training={"k_max": 3})
        for fit in (netfit.fit, remote.fit)
    )
    assert here.export() == there.export() != local_tank.export()


def test_another_process_gives_a_trials_own_result_and_its_loss_changes_nothing(table, monkeypatch):
    monkeypatch.setenv("NETFIT_CORES", "1")
    alone = netfit.fit(table, "y", **SEARCH)
    there, run = [], trial_process.TrialProcess.run

    def run_once_and_die(process, *arguments):
        if there:
            process._process.kill()
        there.append(None)
        there[-1] = run(process, *arguments)
        return there[-1]

    def run_after_that(*arguments):
        wait_for(lambda: len(there) > 1, seconds=120)
        return trial_process.run_here(*arguments)

    monkeypatch.setenv("NETFIT_CORES", "2")
    monkeypatch.setattr(trial_process.TrialProcess, "run", run_once_and_die)
    monkeypatch.setattr("netfit.trial_pool.run_here", run_after_that)

    assert netfit.fit(table, "y", **SEARCH).export() == alone.export()
    assert there[0].folds


def test_a_searchs_processes_start_before_its_samples_are_made(table, monkeypatch):
    idle, seen, training_samples = [], [], local_job.training_samples

    def counting(*arguments):
        seen.append(len(idle))
        return training_samples(*arguments)

    monkeypatch.setenv("NETFIT_CORES", "2")
    monkeypatch.setattr(trial_process, "_idle", idle)
    monkeypatch.setattr(local_job, "training_samples", counting)
    netfit.fit(table, "y", network={"hidden": []})
    netfit.fit(table, "y", **SEARCH)

    assert seen == [0, 1]


@pytest.mark.parametrize(
    "keywords",
    [
        {"targets": ["z"]},
        {"targets": "y", "max_seconds": -1},
        {"targets": "y", "max_second": 1},
        {"targets": "y", "network": {"hidden": [10**5, 10**5]}},
    ],
)
def test_a_refusal_has_the_services_text(table, remote, keywords):
    texts = []
    for fit in (netfit.fit, remote.fit):
        with pytest.raises(netfit.NetfitError) as caught:
            fit(table, **keywords)
        texts.append(str(caught.value))
    assert texts[0] == texts[1]


@pytest.mark.parametrize(
    ("keywords", "text"),
    [
        ({"dynamic": True, "network": "mlp"}, "does not go with"),
        ({"seed": 1, "training": {"seed": 2}}, "either as a keyword or in `training`"),
        ({"max_seconds": float("nan")}, "finite"),
    ],
)
def test_keywords_that_make_no_sense_are_refused(table, keywords, text):
    with pytest.raises(netfit.NetfitError, match=text):
        netfit.fit(table, "y", **keywords)


def test_the_limits_are_the_services(table, monkeypatch):
    monkeypatch.setenv("NETFIT_MAX_WEIGHTS", "5")
    with pytest.raises(netfit.NetfitError, match="NETFIT_MAX_WEIGHTS"):
        netfit.fit(table, "y", network="mlp")


SCRIPT = """
import numpy as np, netfit, netfit.monitor

def check(monitor, original=netfit.monitor.LocalMonitor.wants_checkpoint):
    print("iteration", flush=True)
    return original(monitor)

netfit.monitor.LocalMonitor.wants_checkpoint = check
print("script", flush=True)
rows = np.arange(2000.0)
model = netfit.fit(
    {"x": np.sin(rows), "y": np.sin(rows**2)}, "y",
    max_iterations=10**8, min_change=0, regularization=0, %s
)
print("stopped by", model.stop_reason, model.predict({"x": 0.0}))
"""


@pytest.mark.parametrize(
    "keywords", ["network={'hidden': [40, 10]}", "search={'network.hidden': [[40, 10], [40, 9]]}"]
)
def test_ctrl_c_keeps_the_best_model_in_a_script_with_no_guard(launcher, keywords):
    folder = launcher.new_folder()
    (folder / "script.py").write_text(SCRIPT % keywords)
    script = launcher.run(Process([sys.executable, "script.py"], environment(cores=2), folder))
    wait_for(lambda: "iteration" in script.log or script.popen.poll() is not None, seconds=300)
    helpers = script.descendants()

    script.signal_group(signal.SIGINT)

    assert script.popen.wait(120) == 0, script.log[-2000:]
    assert "stopped by cancelled {'y': " in script.log
    assert script.log.count("script\n") == 1
    wait_for(lambda: not any(map(is_alive, helpers)), what="its other processes to end")


def loaded_by(code):
    command = [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not result.stderr
    return set(result.stdout.split())


def test_importing_loads_no_heavy_library():
    assert not loaded_by("import netfit") & {"httpx", "numba", "numpy", "polars", "pydantic"}


def test_fitting_is_quiet_and_needs_no_server_and_no_optional_library():
    absent = ["celery", "fastapi", "matplotlib", "pandas", "redis", "sklearn"]
    code = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
from netfit import *
model = fit({{"x": [1, 2, 3, 5, 8], "y": [2, 4, 6, 10, 16]}}, "y", network={{"hidden": []}})
assert abs(model.predict({{"x": 4}})["y"] - 8) < 1e-3
for optional in (Regressor, lambda: model.plot({{"x": [1], "y": [2]}})):
    try:
        optional()
    except NetfitError as error:
        print(error)
"""
    assert {"Matplotlib.", "scikit-learn."} <= loaded_by(code)


def test_an_interval_comes_with_the_unfamiliar_rows():
    x = np.array([x / 10 for x in range(-100, 100) if abs(x) > 40])
    model = netfit.fit({"x": x, "y": x}, targets=["y"], network={"hidden": []}, validation=0.2)
    with pytest.warns(netfit.NetfitWarning, match="Unfamiliar rows, counted from 0: 1 "):
        predicted = model.predict({"x": [7.0, 0.0, -7.0]}, interval=0.9)
    assert predicted["unfamiliar"].tolist() == [False, True, False]


def test_spikes_are_left_out_of_the_fit_but_not_of_an_evaluation():
    x = np.linspace(0, 10, 300)
    truth = 5 * np.exp(-x / 3)
    y = truth + np.random.default_rng(0).normal(0, 0.05, 300)
    y[[40, 130, 131, 250]] += [42, -31, 30, 25]
    model = netfit.fit({"x": x, "y": y}, targets=["y"], network={"hidden": [3]})
    assert [(part["column"], part["rows"]) for part in model.left_out] == [("y", 4)]
    assert model.evaluate({"x": x, "y": truth})["targets"]["y"]["rmse"] < 0.02
    assert model.evaluate({"x": x, "y": y})["rows_scored"] == 300
