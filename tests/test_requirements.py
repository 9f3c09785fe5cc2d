"""The pinned versions follow pyproject.toml. `make lock` brings them up to date."""

import json
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
WANTED = {
    "run": PROJECT["dependencies"],
    "test": PROJECT["dependencies"] + PROJECT["optional-dependencies"]["test"],
}


@pytest.mark.parametrize("purpose", WANTED)
def test_every_dependency_is_pinned_by_name_and_version_alone(purpose):
    pins = {}
    for line in (ROOT / "requirements" / f"{purpose}.txt").read_text().splitlines():
        pin = Requirement(line)
        (exact,) = pin.specifier
        assert exact.operator == "=="
        pins.setdefault(canonicalize_name(pin.name), []).append(exact.version)

    for wanted in map(Requirement, WANTED[purpose]):
        versions = pins.get(canonicalize_name(wanted.name))
        assert versions and all(map(wanted.specifier.contains, versions)), "Run `make lock`."


def test_the_page_tools_are_pinned_with_no_registry_and_the_types_match_the_vendored_plots():
    packages = json.loads((ROOT / "package-lock.json").read_text())["packages"]
    assert not [name for name, package in packages.items() if "resolved" in package]
    script = ROOT / "service/netfit_service/web/static/vendor/uplot/uPlot.iife.min.js"
    assert f"(v{packages['node_modules/uplot']['version']})" in script.read_text()
