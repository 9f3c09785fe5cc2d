"""Runs the Python examples of the README, the reference page and the notebook."""

import json
import re
import shutil
from pathlib import Path

import matplotlib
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
