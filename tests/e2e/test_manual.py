"""Runs the manual's examples against a real service, and checks that none is left out."""

import re
import tarfile
from pathlib import Path

import pytest

from tests.support.manual import NOT_RUN, Manual

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    "CHANGELOG.md",
    *(str(p.relative_to(ROOT)) for p in ROOT.glob("docs/**/*.md")),
]
SHELL_PAGES = ["README.md", "docs/tutorial.md"]
GUIDES = [
    f"docs/how-to/{name}.md"
    for name in ("plant-log", "soft-sensor", "design", "control", "fit-equations")
]
RUN_ELSEWHERE = [
    "docs/how-to/forecast.md",
    *(f"docs/reference/{name}.md" for name in ("python", "exports", "equations", "acting")),
]
EXAMPLE = re.compile(r"^```(?:python|sh|c|json)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SETS_UP_MACHINES = "docs/how-to/deploy.md"


@pytest.mark.parametrize("page", SHELL_PAGES)
def test_the_commands_on_the_page_work(page, service, tmp_path):
    Manual(ROOT, service, tmp_path).run_shell(page)


@pytest.mark.parametrize("guide", GUIDES)
def test_the_guide_runs(guide, service, tmp_path):
    manual = Manual(ROOT, service, tmp_path)
    assert manual.run_python(manual.blocks(guide, "python"))
    if manual.blocks(guide, "sh"):
        assert manual.run_shell(guide)


def test_every_other_example_is_run_as_part_of_the_released_manual():
    with tarfile.open(ROOT / "tests/released/0.1.0/manual.tar.xz") as archive:
        released = {
            each.name: archive.extractfile(each).read().decode()
            for each in archive
            if each.name.endswith(".md")
        }
    for page in set(PAGES) - {*SHELL_PAGES, *GUIDES, *RUN_ELSEWHERE, SETS_UP_MACHINES}:
        text = (ROOT / page).read_text()
        for block in EXAMPLE.findall(text):
            assert block in released.get(page, "") or NOT_RUN.search(block), page


def test_every_link_leads_somewhere():
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in PAGES:
        for file, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()
        ):
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {file}#{anchor}")
    assert broken == []
