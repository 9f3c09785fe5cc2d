"""Runs the shell commands of the README and the tutorial against a real service."""

from pathlib import Path

import pytest

from tests.support.manual import Manual

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_on_the_page_work(page, service, tmp_path):
    Manual(ROOT, service, tmp_path).run_shell(page)


@pytest.mark.parametrize(
    "guide", ["plant-log", "soft-sensor", "forecast", "design", "control", "fit-equations"]
)
def test_the_guide_runs(guide, service, tmp_path):
    manual = Manual(ROOT, service, tmp_path)
    assert manual.run_python(manual.blocks(f"docs/how-to/{guide}.md", "python"))
