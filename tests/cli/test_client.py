"""The commands that talk to a service, against a real one."""

import csv
import json
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import netfit
from tests.support.processes import NETFIT, Process, environment, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"
TRAIN, TEST = EXAMPLES / "tank_train.csv", EXAMPLES / "tank_test.csv"
NARX = ("--targets=level", "--hidden=4", "--input-delays=1-3", "--output-delays=1-3")
ENDLESS = ("--algorithm=backprop", "--max-iterations=1000000", "--set=training.min_change=0")


@pytest.fixture(scope="module")
def run(service):
    return partial(netfit, url=service.url)


@pytest.fixture(scope="module")
def output(run):
    """What a command that must succeed prints."""

    def output(*arguments, **options):
        result = run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return output


@pytest.fixture(scope="module")
def tank(run):
    result = run("train", TRAIN, *NARX, "--name", "cli-tank")
    assert result.returncode == 0, result.stderr
    return result


def numbers(text):
    """A CSV's first column, with NaN for an empty cell."""
    return np.array([float(row[0] or "nan") for row in list(csv.reader(text.splitlines()))[1:]])


def test_training_prints_its_result_apart_from_its_progress(tank):
    assert tank.stdout.startswith("Model cli-tank:1, id ")
    assert "One-step RMSE" in tank.stdout
    assert "level from pump" in tank.stderr
    assert "Left out column time" in tank.stderr


def test_predictions_line_up_with_the_file_and_agree_with_evaluate(tank, output):
    text = output("predict", "cli-tank", TEST, "--warmup", 50)
    scores = json.loads(output("evaluate", "cli-tank", TEST, "--warmup", 50, "--json"))

    errors = numbers(text) - np.loadtxt(TEST, delimiter=",", skiprows=1)[:, 2]
    assert text.startswith("level\n")
    assert np.isnan(errors[:50]).all()
    assert np.sqrt(np.mean(errors[50:] ** 2)) == pytest.approx(scores["targets"]["level"]["rmse"])


def test_a_history_file_does_what_a_warm_up_does(tank, output, tmp_path):
    header, *lines = TEST.read_text().splitlines()
    (tmp_path / "past.csv").write_text("\n".join([header, *lines[:50]]))
    plan = "\n".join(line.rpartition(",")[0] for line in [header, *lines[50:]])

    continued = output("predict", "cli-tank", "-", "--history", tmp_path / "past.csv", stdin=plan)

    whole = output("predict", "cli-tank", TEST, "--warmup", 50)
    np.testing.assert_allclose(numbers(continued), numbers(whole)[50:], rtol=1e-9)


def test_inputs_alone_need_a_start_and_the_error_names_the_option(tank, run, output):
    refused = run("predict", "cli-tank", "-", stdin="pump\n5\n5\n")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "--initial" in refused.stderr

    at_rest = numbers(output("predict", "cli-tank", "-", "--initial=steady", stdin="pump\n5\n5\n"))
    assert at_rest == pytest.approx([(0.15 * 5 / 0.18) ** 2] * 2, rel=0.05)


def test_a_series_is_forecast_from_its_file(output, tmp_path):
    file = tmp_path / "series.csv"
    np.savetxt(file, np.sin(0.3 * np.arange(100)), header="y", comments="")
    linear = ("--inputs=", "--hidden=", "--output-delays=1,2")
    job = json.loads(output("train", file, "--targets=y", *linear, "--json"))

    forecast = numbers(output("predict", job["model"], file, "--steps", 3))

    np.testing.assert_allclose(forecast, np.sin(0.3 * np.arange(100, 103)), atol=1e-3)


def test_a_model_is_exported_imported_promoted_and_deleted(tank, run, output, tmp_path):
    output("export", "cli-tank", "-o", tmp_path / "tank.json")
    first, second = (
        output("import", tmp_path / "tank.json", "--name", "cli-copy").strip() for _ in range(2)
    )
    assert output("predict", "cli-copy", TEST) == output("predict", "cli-tank", TEST)

    output("promote", "cli-copy:1")
    assert first in output("show", "model", "cli-copy")
    assert second in output("list", "models", "--name", "cli-copy")

    output("delete", "alias", "cli-copy@production")
    output("delete", "model", first, "cli-copy:2")
    assert run("show", "model", "cli-copy").returncode == 4


def test_the_suffix_chooses_the_export(tank, output, tmp_path):
    output("export", "cli-tank", "-o", tmp_path / "tank.c")
    assert "#include" in (tmp_path / "tank.c").read_text()


def test_names_are_shown_as_text(run, tmp_path):
    file = tmp_path / "[red]odd.csv"
    rows = "".join(f"{x},{2 * x}\n" for x in np.linspace(0, 1, 30))
    file.write_text(f"[/bold]x,flow [l/s] :smile: \x1b[2J\n{rows}")
    name = json.loads(run("upload", file, "--json").stdout)["columns"][1]["name"]

    trained = run("train", file, "--targets", name, "--hidden=")

    assert trained.returncode == 0, trained.stderr
    assert "flow [l/s] :smile:" in trained.stdout
    assert "[red]odd.csv" in trained.stderr
    assert "[/bold]x" in run("upload", file).stdout
    assert "\x1b" not in trained.stdout + trained.stderr


def test_reading_options_reach_the_service(output):
    table = "a;b\n1,5;-200\n2,5;3\n"
    reply = output("upload", "-", "--missing=-200", "--read=decimal=comma", "--json", stdin=table)

    a, b = json.loads(reply)["columns"]
    assert (a["mean"], b["missing"]) == (2, 1)


def test_a_log_in_long_form_becomes_columns(run, output):
    log = "time,tag,value\n0,a,1\n0,b,2\n1,a,3\n1,b,4\n"
    assert "tag_column=tag" in run("upload", "-", stdin=log).stderr
    options = ("--read=tag_column=tag", "--read=value_column=value")
    reply = json.loads(output("upload", "-", *options, "--json", stdin=log))
    assert [column["name"] for column in reply["columns"]] == ["time", "a", "b"]


def test_a_failed_job_fails_the_command(run):
    unstable = ("--algorithm=backprop", "--set=training.learning_rate=1e6")
    result = run("train", TRAIN, "--targets=level", "--hidden=3", *unstable, "--json")

    assert result.returncode == 1
    assert json.loads(result.stdout)["status"] == "failed"


def test_a_job_is_left_to_run_and_then_cancelled(run, output):
    job_id = output("train", TRAIN, *NARX, *ENDLESS, "--no-wait").strip()
    try:
        assert job_id in output("list", "jobs")
    finally:
        cancelled = json.loads(output("cancel", job_id, "--json"))

    assert cancelled["status"] == "cancelled"
    assert run("watch", job_id).returncode == 1


def test_ctrl_c_cancels_the_job_and_keeps_its_model(service, launcher):
    command = [*NETFIT, "train", TRAIN, *NARX, *ENDLESS, "--max-seconds=60"]
    process = launcher.run(Process(command, environment(url=service.url), launcher.new_folder()))
    wait_for(lambda: "Iteration" in process.log, seconds=60)

    assert process.stop(signal.SIGINT) == 130
    assert "(stopped by cancelled)" in process.log


def test_a_reference_cannot_reach_another_route(run):
    for reference in ("..", "a/../../jobs", "x?limit=1"):
        assert run("show", "model", reference).returncode in (2, 4)


def test_with_no_service_it_says_how_to_start_one():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = netfit("list", url=f"http://127.0.0.1:{silent.getsockname()[1]}")

    assert result.returncode == 3
    assert "netfit serve" in result.stderr


def test_the_key_is_sent_and_a_wrong_one_is_named(launcher, redis_url):
    api = launcher.api(redis_url, api_key="right")

    assert netfit("list", "--json", url=api.url, api_key="right").stdout == "[]\n"
    refused = netfit("list", url=api.url, api_key="wrong")
    assert refused.returncode == 5
    assert "NETFIT_API_KEY" in refused.stderr


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "netfit_cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)

    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"httpx", "numpy", "pydantic", "redis", "rich.console", "uvicorn"}


def test_residuals_are_checked_and_a_step_response_is_printed(output, tank):
    checks = output("diagnose", "cli-tank", TEST, "--warmup=50")
    assert "their own past" in checks and "pump" in checks
    step = ("response", "cli-tank", "--input=pump", "--between", 3, 4)
    gain = json.loads(output(*step, "--json"))["figures"]["level"]["gain"]
    assert f"{gain:.5g}" in output(*step)


def test_equations_are_fitted_from_a_file(run, output, tmp_path):
    (data := tmp_path / "line.csv").write_text("x,y\n1,3.1\n2,4.9\n3,7.2\n4,8.8\n")
    equations = {"parameters": {"slope": 1, "offset": 0}, "outputs": {"y": "slope * x + offset"}}
    (file := tmp_path / "line.json").write_text(json.dumps(equations))
    rows = [line.split() for line in output("train", data, "--equations", file).splitlines()]
    assert ["slope", "1.94"] in [row[:2] for row in rows]
    file.write_text(json.dumps(equations).replace("slope *", "slop *"))
    assert "Did you mean `slope`?" in run("train", data, "--equations", file).stderr
