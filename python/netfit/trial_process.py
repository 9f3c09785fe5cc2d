"""A process that runs trials: both ends of its pipes, which carry pickles.

It is a plain subprocess. `multiprocessing` would fork a process that has threads, or else run the
user's script again, and so need a `__main__` guard. It ends when its input closes, so it never
outlives its parent.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

from netfit.monitor import LocalMonitor
from netfit_engine.data.samples import Samples
from netfit_engine.equations.loading import compile_kernels
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan
from netfit_engine.search.running import run_trial
from netfit_engine.search.trials import Trial, TrialResult

Materials = tuple[Plan, Samples, Model | None]

_IDLE_SECONDS = 60.0
"""A process waits this long for another job, since starting one takes a second or two."""
_CHECK_SECONDS = 0.05

_idle: list["TrialProcess"] = []


class ProcessLost(Exception):
    pass


def run_here(
    materials: Materials, trial: Trial, elapsed: float, cores: int, cancelled: threading.Event
) -> TrialResult:
    monitor = LocalMonitor(cores, cancelled)
    monitor.set_clock(elapsed)
    return run_trial(*materials, trial, monitor)


class TrialProcess:
    def __init__(self) -> None:
        if getattr(sys, "frozen", False):  # the executable is the user's program, not Python
            raise ProcessLost
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # a trial that fails there fails again in the parent
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                # Ctrl-C in a terminal must reach only the parent.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise ProcessLost from error
        self._parent = os.getpid()
        self._replies: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, name="netfit", daemon=True).start()

    @classmethod
    @contextmanager
    def working_on(cls, materials: Materials) -> Iterator["TrialProcess"]:
        """An idle process or a new one, once it is ready."""
        process = _take_idle() or cls()
        try:
            process._send("job", materials)
            process._reply(timeout=None)
            yield process
            process._send("rest", None)
        except BaseException:
            process._process.kill()
            raise
        _idle.append(process)

    def run(
        self, trial: Trial, elapsed: float, cores: int, cancelled: threading.Event
    ) -> TrialResult:
        self._send("trial", (trial, elapsed, cores))
        while True:
            if cancelled.is_set():
                self._send("cancel", None)
            with suppress(Empty):
                result: TrialResult = self._reply(_CHECK_SECONDS)
                return result

    def _send(self, order: str, content: object) -> None:
        assert self._process.stdin
        try:
            _write((order, content), self._process.stdin)
        except (OSError, ValueError) as error:
            raise ProcessLost from error

    def _reply(self, timeout: float | None) -> Any:
        if (reply := self._replies.get(timeout=timeout)) is None:
            raise ProcessLost
        return reply

    def _listen(self) -> None:
        assert self._process.stdout
        with suppress(Exception), self._process:  # which closes the pipes and reaps the process
            while True:
                self._replies.put(pickle.load(self._process.stdout))
        self._replies.put(None)


def start_ahead(count: int) -> None:
    """So that this many processes are idle, or on their way to it."""
    processes: list[TrialProcess] = []
    with suppress(ProcessLost):
        while len(processes) < count:
            processes.append(_take_idle() or TrialProcess())
    _idle.extend(reversed(processes))


def _take_idle() -> TrialProcess | None:
    with suppress(IndexError):
        while True:
            process = _idle.pop()
            if process._parent == os.getpid() and process._process.returncode is None:
                return process
    return None


def _write(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing else writes to the pipe
    compile_kernels()  # so that no trial spends its time on that
    orders: SimpleQueue[tuple[str, Any]] = SimpleQueue()
    cancelled = threading.Event()

    def listen() -> None:
        try:
            while True:
                order, content = pickle.load(sys.stdin.buffer)
                if order == "cancel":
                    cancelled.set()
                else:
                    orders.put((order, content))
                del content
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    materials = None
    try:
        while True:
            order, content = orders.get(timeout=None if materials else _IDLE_SECONDS)
            if order == "job":
                materials = content
                cancelled.clear()
                _write("ready", replies)
            elif order == "trial" and materials:
                trial, elapsed, cores = content
                _write(run_here(materials, trial, elapsed, cores, cancelled), replies)
            else:
                materials = None
    finally:
        os._exit(0)  # an orderly exit would wait for the thread that reads the input


if __name__ == "__main__":
    _serve()
