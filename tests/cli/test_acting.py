"""The commands that act on a model, against a real service."""

import csv
import json

import pytest

from tests.support.api import add_filter
from tests.support.command import netfit


@pytest.fixture(scope="module")
def run(service):
    """On a model whose steady gain is 6."""
    model = add_filter(service.client)
    return lambda command, *words: netfit(command, model, *words, url=service.url)


def test_optimize_prints_its_answer_or_names_the_limit(run):
    words = ("--maximize", "y1", "--bounds", "x1=-1:4")
    assert run("optimize", *words, "--limits", "y1=:18").stdout.split()[3:5] == ["x1", "3"]
    refused = run("optimize", *words, "--limits", "y1=30:")
    assert refused.returncode == 2
    assert "'y1' comes no nearer to 30 than 24. Widen --limits" in refused.stderr


def test_control_prints_a_plan_and_keeps_its_state_in_a_file(run, tmp_path):
    past, state = tmp_path / "past.csv", tmp_path / "state.json"
    words = (past, "--setpoint", "y1=12", "--max-change", "x1=0.25", "--state", state)
    past.write_text("x1,y1\n" + "1,6\n" * 40)
    header, first, *rest = csv.reader(run("control", *words).stdout.splitlines())
    assert (header, len(rest)) == (["x1", "y1"], 19)
    assert list(map(float, first)) == pytest.approx([1.25, 6.25])
    past.write_text("x1,y1\n1.25,6.25\n")
    assert json.loads(run("control", *words, "--json").stdout)["inputs"][0] == pytest.approx([1.5])


def test_linearize_prints_gains_and_poles(run):
    lines = [line.split() for line in run("linearize", "--at", "x1=2").stdout.splitlines()]
    assert ["y1", "12"] in lines and ["y1", "x1", "6"] in lines and ["0.5", "0", "0.5"] in lines
