"""Runs the examples of a manual's pages against a real service."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.processes import environment

# Shell blocks that set the machine up, start the service or need the internet.
NOT_RUN = re.compile(r"^(make|git|cd|pipx?|uvx?|docker|source|netfit serve)\b", re.MULTILINE)
DEFAULT_ADDRESS = re.compile(r"(127\.0\.0\.1|localhost):8000")
# curl succeeds on an error reply unless it is told otherwise.
STRICT = 'set -euo pipefail\ncurl() { command curl --fail-with-body "$@"; }\n'


class Manual:
    """The pages under `root`. Their examples run in `folder`, as if that were the checkout."""

    def __init__(self, root, service, folder):
        self.root, self.service, self.folder = root, service, folder
        shutil.copytree(root / "examples", folder / "examples")
        (folder / ".venv").symlink_to(sys.prefix)

    def blocks(self, page, language):
        text = (self.root / page).read_text()
        return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)

    def run_shell(self, page):
        """Runs the page's `sh` blocks in order as one script, and returns what it printed."""
        blocks = [block for block in self.blocks(page, "sh") if not NOT_RUN.search(block)]
        assert blocks
        return self._run("bash", [STRICT, *blocks], {})

    def run_python(self, blocks, **settings):
        assert blocks
        return self._run(sys.executable, blocks, settings)

    def _run(self, program, blocks, settings):
        script = DEFAULT_ADDRESS.sub(self.service.url.removeprefix("http://"), "\n".join(blocks))
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        variables = {"PATH": path, "no_proxy": "127.0.0.1"}
        result = subprocess.run(
            [program, "-c", script],
            cwd=self.folder,
            env=environment(url=self.service.url, **settings) | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr
        assert not re.search(r'"status": ?"(failed|cancelled)"', result.stdout)
        return result.stdout
