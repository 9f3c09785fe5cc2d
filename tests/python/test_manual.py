"""Runs the Python examples of the README and the notebook, and those of the reference pages."""

import json
import re
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import netfit

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")
@pytest.mark.parametrize("page", ["README.md", "docs/reference/python.md"])
def test_the_examples_on_the_page_work(page, service, tmp_path, monkeypatch):
    code = "".join(BLOCK.findall((ROOT / page).read_text()))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {}

    exec(code.replace("http://127.0.0.1:8000", service.url), names)

    assert len(names["predicted"]) == 500


@pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")
def test_the_equations_and_the_requests_to_act_work():
    def documents(page):
        text = (ROOT / f"docs/reference/{page}.md").read_text().replace("[…]", "[]")
        return map(json.loads, re.findall(r"^```json\n(.*?)^```", text, re.MULTILINE | re.DOTALL))

    [network], (optimize, control) = documents("equations"), documents("acting")
    brief = {"max_iterations": 5, "restarts": 1}
    log = np.genfromtxt(ROOT / "examples/tank_test.csv", delimiter=",", names=True)
    past = {"pump": log["pump"], "level": log["level"] / 5}
    tank = netfit.fit(past, network=network, **brief)
    age, cement = np.random.default_rng(0).uniform([1, 50], [60, 500], (200, 2)).T
    mixes = {"age": age, "cement": cement, "strength": age + cement, "slump": 20 - cement / 20}
    concrete = netfit.fit(mixes, ["strength", "slump"], network={"hidden": []}, **brief)

    assert len(tank.control(**control | {"history": past})["inputs"]) == 20
    assert concrete.optimize(**optimize)["inputs"]["cement"] == pytest.approx(300, abs=1)


def test_the_page_has_every_export_and_every_method_of_a_model():
    page = (ROOT / "docs/reference/python.md").read_text()
    names = [*netfit.__all__, *(name for name in vars(netfit.Model) if name[0] != "_")]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", page)] == []


@pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")
def test_the_notebook_holds_its_oven_at_the_setpoint(tmp_path, monkeypatch):
    cells = json.loads((ROOT / "examples/log_to_controller.ipynb").read_text())["cells"]
    shutil.copy(ROOT / "examples/oven_log.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {}

    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)

    assert names["controlled"]["temperature"][-20:].mean() == pytest.approx(128, abs=0.5)
