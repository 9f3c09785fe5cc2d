"""The examples in the manual of netfit 0.1.0 still run, word for word.

The pages are frozen with `git archive RELEASE README.md 'docs/*.md' examples | xz`. Left out are
the examples that need MATLAB, pyrenn, Docker, systemd or the internet.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.command import netfit
from tests.support.jobs import submit, upload
from tests.support.manual import Manual

ARCHIVE = Path(__file__).parent / "0.1.0" / "manual.tar.xz"
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="jq is not on PATH")

pytestmark = pytest.mark.filterwarnings("ignore:Python 3.14 will, by default, filter")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    shutil.unpack_archive(ARCHIVE, folder)
    return folder


@pytest.fixture(scope="module")
def own_service(module_launcher):
    """The pages count on the version numbers of their models."""
    return module_launcher.serve("--workers", 2)


@pytest.fixture
def manual(root, own_service, tmp_path):
    yield Manual(root, own_service, tmp_path)
    assert not own_service.client.get("/v1/jobs?status=failed").json()["items"]


@pytest.fixture
def tank(root, own_service):
    """A client of a service that has the model `tank`, as several pages assume."""
    client = own_service.client
    request = {
        "name": "tank",
        "data": {"dataset": upload(client, (root / "examples/tank_train.csv").read_bytes())},
        "targets": ["level"],
        "network": {"hidden": [], "input_delays": [0, 1], "output_delays": [1, 2]},
    }
    client.post("/v1/jobs", json=request, headers={"Prefer": "wait=60"}).raise_for_status()
    return client


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text)]


@needs_jq
def test_retrain_and_promote(root, launcher, tmp_path):
    manual = Manual(root, launcher.serve("--workers", 1), tmp_path)

    printed = manual.run_shell("docs/how-to/retrain-and-promote.md")

    assert '{"version":1,"aliases":["production"],"data":["data-' in printed


def test_the_readme(manual):
    assert '"outputs":[[' in manual.run_shell("README.md")


def test_the_tutorial(manual):
    manual.run_shell("docs/tutorial.md")

    assert len((manual.folder / "predicted.csv").read_text().splitlines()) == 501
    assert "netfit_step" in (manual.folder / "tanks.c").read_text()


@needs_jq
def test_identify_a_dynamic_system(manual):
    printed = manual.run_shell("docs/how-to/identify-a-dynamic-system.md")

    assert '"succeeded"' in printed and ": null" not in printed
    assert (manual.folder / "simulated.csv").read_text().startswith("level,level_lower,level_upper")


def test_forecast(manual):
    printed = manual.run_python(manual.blocks("docs/how-to/forecast.md", "python"))

    assert len(numbers(printed)) == 3 + 10 + 2 * 10


def test_from_pyrenn(manual):
    data = "import numpy as np; P = P_test = np.sin(np.arange(60) / 3); Y = P**2"
    _, with_netfit = manual.blocks("docs/how-to/from-pyrenn-or-matlab.md", "python")

    assert manual.run_python([data, with_netfit, "print(np.shape(y))"]) == "(60, 1)\n"


@pytest.mark.usefixtures("tank")
def test_call_from_a_service(root, own_service, launcher, tmp_path):
    keys = {"api_key": "a" * 64, "predict_key": "b" * 64}
    manual = Manual(root, launcher.api(own_service.redis_url, **keys), tmp_path)

    printed = manual.run_python(
        manual.blocks("docs/how-to/call-from-a-service.md", "python"), **keys
    )

    first, *_, last = numbers(printed)
    assert last == pytest.approx(first)  # Both are the level at rest under the same voltage.


@pytest.mark.skipif(not shutil.which("cc"), reason="cc is not on PATH")
def test_exports(manual, tank):
    page = "docs/reference/exports.md"
    for suffix in ("onnx", "c"):
        export = tank.get("/v1/models/tank/export", params={"format": suffix})
        (manual.folder / f"model.{suffix}").write_bytes(export.raise_for_status().content)
    (manual.folder / "main.c").write_text(*manual.blocks(page, "c"))

    manual.run_shell(page)
    from_c = numbers(manual.run_python(["import os; os.execl('a.out', 'a.out')"]))

    assert len(from_c) == 3
    assert numbers(manual.run_python(manual.blocks(page, "python"))) == pytest.approx(from_c)


def test_reading_options(manual):
    (manual.folder / "log.csv").write_text("x\n1\n-200\n3\n")

    dataset = json.loads(manual.run_shell("docs/reference/data.md"))

    assert dataset["columns"][0]["missing"] == 1


def test_the_documents_in_the_reference(manual, tank):
    def documents(page):
        return manual.blocks(f"docs/reference/{page}.md", "json")

    _, job, prediction, _ = documents("api")
    table = "pump,level,y\n" + "".join(f"{row % 7},{row % 5},{row % 3}\n" for row in range(50))
    dataset = upload(tank, table)
    for text in (job, *documents("auto"), *documents("training")):
        request = json.loads(text.replace("…", dataset))
        accepted = submit(tank, {"data": {"dataset": dataset}, "targets": ["y"], **request})
        tank.post(f"/v1/jobs/{accepted['id']}/cancel")

    assert len(tank.post("/v1/models/tank/predict", content=prediction).json()["outputs"]) == 2
    assert tank.post("/v1/models", content=documents("weight-json")[0]).status_code == 201


def test_the_commands_for_deploying_keep_their_options(manual):
    """They name fixed ports and folders, so they are parsed and not run."""
    script = "".join(manual.blocks("docs/how-to/deploy.md", "sh"))
    commands = re.findall(r"\bnetfit ((?:serve|redis|worker|api|backup|restore)\b.*)", script)

    assert len(commands) == 8
    for command in commands:
        result = netfit(*shlex.split(command), "--help")
        assert result.returncode == 0, result.stderr
