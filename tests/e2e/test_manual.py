"""Runs the shell commands of the README and the tutorial against a real service.

A page's `sh` blocks run in order as one script. Blocks that set the machine up or start the
service, which are those with a line that begins as in NOT_RUN, are left out.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import environment

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(?:sh|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NOT_RUN = re.compile(r"^(make|git|cd|pipx?|uv|docker|source|netfit serve)\b", re.MULTILINE)
DEFAULT_ADDRESS = re.compile(r"(http://)?(127\.0\.0\.1|localhost):8000")
# curl succeeds on an error reply unless it is told otherwise.
STRICT = 'set -euo pipefail\ncurl() { command curl --fail-with-body "$@"; }\n'


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_on_the_page_work(page, service, tmp_path):
    blocks = [text for text in BLOCK.findall((ROOT / page).read_text()) if not NOT_RUN.search(text)]
    assert blocks
    script = DEFAULT_ADDRESS.sub(service.url, "".join(blocks))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    result = subprocess.run(
        ["bash", "-c", STRICT + script],
        cwd=tmp_path,
        env=environment(url=service.url) | {"PATH": path, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
        timeout=300,
    )

    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    assert not re.search(r'"status": ?"(failed|cancelled)"', result.stdout)
