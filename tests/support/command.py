"""The `netfit` command, run as a user runs it."""

import subprocess

from tests.support.processes import NETFIT, START_SECONDS, environment


def netfit(*arguments, cwd=None, stdin="", variables=None, **settings):
    """Run it to its end. Keywords are settings: `netfit("list", "jobs", url=service.url)`."""
    return subprocess.run(
        [*NETFIT, *map(str, arguments)],
        env=environment(**settings) | (variables or {}),
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=START_SECONDS,
    )
