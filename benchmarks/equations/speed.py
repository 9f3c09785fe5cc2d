"""Whole fits, compiling included: beside the peers, and through each of netfit's interfaces."""

import json
import math
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.equations.problems import PROBLEMS
from benchmarks.harness import running_service, timed, train, upload
from tests.support.command import netfit

PEERS = ("jax", "casadi", "scipy")
_MOST_RATIO = 50
_IMPORTING_SECONDS = 5


def cpu_seconds(python: str, folder: Path, problem: str, tool: str, most: float = 600) -> float:
    """On one core. Infinite if it takes more than `most`."""

    def confine() -> None:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(most) + _IMPORTING_SECONDS,) * 2)

    command = [python, "-m", "benchmarks.equations.peers", folder, problem, tool]
    run = subprocess.run(command, stdout=subprocess.PIPE, preexec_fn=confine)
    if run.returncode in (-signal.SIGXCPU, -signal.SIGKILL):
        return math.inf
    run.check_returncode()
    return json.loads(run.stdout)["seconds"]


def beside_peers(folder: Path, python: str) -> Iterator[list[object]]:
    for problem in PROBLEMS:
        own = cpu_seconds(sys.executable, folder, problem, "netfit")
        most = _MOST_RATIO * own
        others = (cpu_seconds(python, folder, problem, peer, most) for peer in PEERS)
        shown = (f"{each:.3g}" if each < math.inf else f"over {most:.0f}" for each in others)
        yield [problem, f"{own:.3g}", *shown]


def through_interfaces(folder: Path) -> Iterator[list[object]]:
    """From the upload to the result. Other guesses make the command compile anew."""
    with running_service() as service, tempfile.TemporaryDirectory() as scratch:

        def over_http(request: dict, roles: dict) -> None:
            dataset = upload(service.client, data.read_bytes())
            train(service.client, request | {"data": {"dataset": dataset, **roles}})

        def by_command(options: list[str]) -> None:
            arguments = "train", data, "--equations", equations, *options
            netfit(*arguments, url=service.url).check_returncode()

        data, equations = Path(scratch, "data.csv"), Path(scratch, "equations.json")
        for name, problem in PROBLEMS.items():
            problem.frame(folder).to_csv(data, index=False)
            equations.write_text(json.dumps(problem.network(1.001)))
            roles = {role: column for role, column in problem.options().items() if column}
            request = {"network": {"type": "equations", **problem.network()}}
            options = [f"--{role.replace('_', '-')}={column}" for role, column in roles.items()]
            seconds = timed(over_http, request, roles), timed(by_command, options)
            yield [name, *(f"{each:.2f}" for each in seconds)]
