"""Child processes that are restarted when they die and never outlive their parent."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FrameType
from typing import Self

from netfit_cli.exits import fail, say

POLL_SECONDS = 0.05
STOP_SECONDS = 15.0
STEADY_SECONDS = 10.0
MAX_RESTART_DELAY_SECONDS = 5.0

# Waits for the end of a pipe that only the supervisor holds, so it acts even after SIGKILL.
TETHER = 'read -r _; kill -s KILL -- "-$0" 2>/dev/null'


class Child:
    """A program in its own process group, which a Ctrl-C in the terminal does not reach."""

    def __init__(self, name: str, command: Sequence[str], lock: int, log: int | None) -> None:
        self.name = name
        self._command = command
        self._lock = lock
        self._log = log
        self._restart_delay = 0.0
        self._restart_at: float | None = None
        self._spawn()

    def _spawn(self) -> None:
        self._started = time.monotonic()
        self.process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            pass_fds=[self._lock],
            start_new_session=True,
        )
        self._tether = subprocess.Popen(
            ["/bin/sh", "-c", TETHER, str(self.process.pid)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def kill(self) -> None:
        """End the whole group, with whatever the program left behind."""
        if self._tether.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter
                os.killpg(self.process.pid, signal.SIGKILL)
            self._tether.kill()
            self._tether.communicate()
        self.process.wait()

    def revive(self) -> None:
        """Restart the program if it has died, more slowly each time that it dies young."""
        now = time.monotonic()
        if self._restart_at is None and self.process.poll() is not None:
            self.kill()
            if now - self._started > STEADY_SECONDS:
                self._restart_delay = 0.0
            self._restart_at = now + self._restart_delay
            self._restart_delay = min(2 * self._restart_delay + 0.25, MAX_RESTART_DELAY_SECONDS)
            say(f"The {self.name} {self.ending}. Restarting it.")
        if self._restart_at is not None and now >= self._restart_at:
            self._restart_at = None
            self._spawn()

    @property
    def ending(self) -> str:
        code = self.process.returncode
        return f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"


class Supervisor:
    """Runs children until a signal asks it to stop. Each child inherits `lock`."""

    def __init__(self, lock: int) -> None:
        self._lock = lock
        self._children: list[Child] = []
        self._stopping = False

    def __enter__(self) -> Self:
        signal.signal(signal.SIGINT, self._request_stop)
        signal.signal(signal.SIGTERM, self._request_stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._request_stop)
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the first child last, since the others depend on it."""
        self._stop(self._children[1:])
        self._stop(self._children[:1])

    def start(self, name: str, command: Sequence[str], *, log: int | None = None) -> None:
        self._children.append(Child(name, command, self._lock, log))

    def wait_until(self, ready: Callable[[], bool], advice: str) -> None:
        """Wait for the start-up to get this far. A child that dies now would only die again."""
        while not ready():
            if self._stopping:
                raise SystemExit(0)
            for child in self._children:
                if child.process.poll() is not None:
                    fail(f"The {child.name} {child.ending} while starting. {advice}")
            time.sleep(POLL_SECONDS)

    def watch(self) -> None:
        while not self._stopping:
            for child in self._children:
                child.revive()
            time.sleep(POLL_SECONDS)

    def _request_stop(self, _signal: int, _frame: FrameType | None) -> None:
        self._stopping = True

    def _stop(self, children: Sequence[Child]) -> None:
        for child in children:
            child.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline and any(c.process.poll() is None for c in children):
            time.sleep(POLL_SECONDS)
        for child in children:
            child.kill()
