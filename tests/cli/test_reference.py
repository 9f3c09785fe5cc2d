"""The reference pages leave nothing out."""

import re
from pathlib import Path

import pytest
import typer
from pydantic import ByteSize, TypeAdapter

from netfit_cli.main import app
from netfit_service.settings import ServiceSettings

ROOT = Path(__file__).parents[2]
COMMANDS = typer.main.get_command(app).commands
VARIABLE = re.compile(r"\bNETFIT_[A-Z_]*[A-Z]\b")


@pytest.fixture(scope="module")
def documented():
    """Each setting's default, as its table row gives it."""
    page = (ROOT / "docs/reference/settings.md").read_text()
    return dict(re.findall(r"^\| `(NETFIT_\w+)` \| (.*?) \|", page, re.MULTILINE))


def test_the_settings_page_has_every_variable_and_no_other(documented):
    packages = ("cli", "python", "reading", "service", "store", "worker")
    sources = [path for name in packages for path in (ROOT / name).rglob("*.py")]
    sources += [ROOT / "docker-compose.yml", ROOT / "tests/conftest.py"]
    mentioned = {name for path in sources for name in VARIABLE.findall(path.read_text())}
    fields = {f"NETFIT_{name.upper()}" for name in ServiceSettings.model_fields}

    assert set(documented) == fields | mentioned


def test_the_settings_page_has_the_true_defaults(documented):
    number = TypeAdapter(ByteSize).validate_python
    defaults = {
        f"NETFIT_{name.upper()}": field.default
        for name, field in ServiceSettings.model_fields.items()
        if isinstance(field.default, int | float)
    }

    assert {name: number(documented[name].replace(",", "")) for name in defaults} == defaults


def test_the_command_line_page_has_every_command_and_option():
    page = (ROOT / "docs/reference/cli.md").read_text()
    options = {
        (parameter.secondary_opts or parameter.opts)[0]
        for command in COMMANDS.values()
        for parameter in command.params
        if parameter.opts[0].startswith("--")
    }

    assert [name for name in COMMANDS if f"`netfit {name}" not in page] == []
    assert options - set(re.findall(r"--[a-z-]+", page)) == set()
