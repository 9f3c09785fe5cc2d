"""Real netfit and Redis processes, for tests and benchmarks."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

from netfit_cli.hosting import redis_server
from netfit_cli.hosting.address import free_port
from netfit_cli.hosting.data_folder import DataFolder, kept_secret

NETFIT = (sys.executable, "-P", "-m", "netfit_cli")
START_SECONDS = 300  # the first start compiles the kernels


def wait_for(condition, seconds=60.0, what="the condition"):
    """Poll until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.02)
    return result


def environment(**settings):
    """This process's variables, with `max_rows=5` as NETFIT_MAX_ROWS and no other setting."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("NETFIT_")}
    return inherited | {f"NETFIT_{name.upper()}": str(value) for name, value in settings.items()}


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Process:
    """A program in its own process group. `start` runs it again after `stop` or `kill`."""

    def __init__(self, command, env, folder):
        self.command = [str(word) for word in command]
        self.env = env
        self.folder = folder
        self.popen = None

    @property
    def pid(self):
        return self.popen.pid

    @property
    def log(self):
        """All that it has written so far."""
        return (self.folder / "output.log").read_text(errors="replace")

    def start(self, *, wait=True):
        with (self.folder / "output.log").open("a") as log:
            self.popen = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if wait:
            self.wait_until_ready()
        return self

    def is_ready(self):
        return True

    def wait_until_ready(self):
        wait_for(lambda: self.popen.poll() is not None or self.is_ready(), START_SECONDS, "a start")
        if self.popen.poll() is not None:
            raise RuntimeError(f"{self.command} ended while starting:\n{self.log}")

    def descendants(self):
        """Its children and theirs, as psutil processes."""
        return psutil.Process(self.pid).children(recursive=True)

    def signal_group(self, number):
        """Signal it with its children: SIGSTOP freezes a worker, and SIGCONT thaws it."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def kill(self):
        """End it outright, as a power cut would."""
        self.signal_group(signal.SIGKILL)
        self.popen.wait()

    def stop(self, number=signal.SIGTERM):
        """Ask it to stop, and return its exit status."""
        if self.popen.poll() is None:
            self.signal_group(signal.SIGCONT)
            self.popen.send_signal(number)
            with suppress(subprocess.TimeoutExpired):
                self.popen.wait(40)
            self.kill()
        return self.popen.returncode


class Redis(Process):
    """A Redis configured as `netfit serve` does it. Its data survives `kill` and `start`."""

    def __init__(self, server, folder):
        super().__init__(server.command, environment(), folder)
        self.url = server.url

    def is_ready(self):
        return redis_server.answers(self.url)


class Service(Process):
    """`netfit serve` or `netfit api`. `client` sends the API key, if one was set."""

    def __init__(self, command, env, folder, port):
        super().__init__(command, env, folder)
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.data_dir = folder / env.get("NETFIT_DATA_DIR", "netfit-data")
        key = env.get("NETFIT_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=180, trust_env=False)

    @property
    def redis_url(self):
        return self.env.get("NETFIT_REDIS_URL") or DataFolder(self.data_dir).redis_url.read_text()

    def is_ready(self):
        try:
            return self.client.get("/health/ready", timeout=5).is_success
        except httpx.TransportError:
            return False


class Launcher(ExitStack):
    """Starts processes, and ends them all on leaving its `with` block.

    Words are command-line arguments and keywords are settings:
    `launcher.api(redis.url, "--processes", 2, api_key="secret")`.
    """

    def redis(self):
        folder = DataFolder.create(self.new_folder())
        server = self.enter_context(
            redis_server.on_socket(folder, kept_secret(folder.redis_password))
        )
        return self.run(Redis(server, folder.path))

    def serve(self, *arguments, wait=True, **settings):
        return self._service("serve", arguments, settings, wait)

    def api(self, redis_url, *arguments, wait=True, **settings):
        return self._service("api", arguments, settings | {"redis_url": redis_url}, wait)

    def worker(self, redis_url, *arguments, workers=1, **settings):
        """Returns at once. Jobs wait in the queue until the worker is up."""
        command = [*NETFIT, "worker", "--workers", workers, *arguments]
        env = environment(redis_url=redis_url, **settings)
        return self.run(Process(command, env, self.new_folder()))

    def run(self, process, *, wait=True):
        process.start(wait=False)
        self.callback(self._end, process)
        if wait:
            process.wait_until_ready()
        return process

    def new_folder(self):
        folder = Path(tempfile.mkdtemp(prefix="netfit-test-")).resolve()
        self.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def _service(self, name, arguments, settings, wait):
        port = free_port("127.0.0.1", 0)
        command = [*NETFIT, name, "--port", port, *arguments]
        service = Service(command, environment(**settings), self.new_folder(), port)
        self.callback(service.client.close)
        return self.run(service, wait=wait)

    @staticmethod
    def _end(process):
        if process.popen.poll() is None:
            family = process.descendants()
            process.kill()
            wait_for(lambda: not any(map(is_alive, family)), what="its children to end")
