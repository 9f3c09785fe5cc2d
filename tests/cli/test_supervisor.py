"""The supervisor, over small programs that misbehave on purpose."""

import signal
import sys

import pytest

from tests.support.processes import Process, environment, is_alive, wait_for

SUPERVISE = """
import sys
from pathlib import Path
from netfit_cli.hosting.data_folder import DataFolder
from netfit_cli.hosting import supervisor

supervisor.STOP_SECONDS = 1
with supervisor.Supervisor(DataFolder.create(Path("data")).lock()) as running:
    for script in sys.argv[1:]:
        running.start("child", ["sh", "-c", script])
    running.wait_until(Path("started").exists, "Look above.")
    print("watching", flush=True)
    running.watch()
"""
WITH_GRANDCHILD = "sleep 100 & touch started; wait"


def supervise(launcher, *scripts):
    command = [sys.executable, "-c", SUPERVISE, *scripts]
    return launcher.run(Process(command, environment(), launcher.new_folder()))


def watching(launcher, *scripts):
    process = supervise(launcher, *scripts)
    wait_for(lambda: "watching" in process.log)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_supervisor(launcher, number):
    process = watching(launcher, WITH_GRANDCHILD)
    family = process.descendants()
    assert "sleep" in {member.name() for member in family}

    status = process.stop(number)

    assert status == (-number if number == signal.SIGKILL else 0)
    wait_for(lambda: not any(map(is_alive, family)))


def test_a_child_that_ignores_the_request_to_stop_is_killed(launcher):
    process = watching(launcher, "trap '' TERM; touch started; sleep 100")
    family = process.descendants()

    assert process.stop() == 0
    wait_for(lambda: not any(map(is_alive, family)))


def test_the_first_child_is_stopped_last(launcher):
    first = "trap 'echo first; exit' TERM; touch up; sleep 100 & wait"
    second = (
        "trap 'sleep 0.2; echo second; exit' TERM; until [ -e up ]; do sleep 0.01; done;"
        + WITH_GRANDCHILD
    )
    process = watching(launcher, first, second)

    process.stop()

    assert process.log.split() == ["watching", "second", "first"]


def test_a_dead_child_is_replaced_and_its_orphans_are_ended(launcher):
    process = watching(launcher, WITH_GRANDCHILD)
    grandchild = next(member for member in process.descendants() if member.name() == "sleep")
    (process.folder / "started").unlink()

    grandchild.parent().kill()

    wait_for((process.folder / "started").exists)
    wait_for(lambda: not is_alive(grandchild))
    assert "The child was killed by signal 9. Restarting it." in process.log


def test_a_child_that_dies_while_starting_fails_the_start(launcher):
    process = supervise(launcher, "sleep 100", "sleep 0.2; exit 7")

    assert process.popen.wait(30) == 1
    assert "ended with status 7 while starting. Look above." in process.log
