"""Compiles the engine's kernels ahead of a start. A stamp lets later starts skip this."""

import fcntl
import hashlib
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path

from llvmlite.binding import get_host_cpu_features

import netfit_engine
from netfit_cli.exits import fail, say
from netfit_cli.hosting.data_folder import DataFolder
from netfit_engine.base.machine import usable_cores

ENGINE = Path(netfit_engine.__file__).parent
_IMPORT = "from netfit_engine.equations.loading import compile_kernels"
LOAD_KERNELS = f"{_IMPORT}; compile_kernels()"
HELP_LOADING = f"{_IMPORT}; compile_kernels(backwards=True)"


def compile_kernels(data_dir: Path) -> None:
    """Fill numba's disk cache, unless this code was already compiled for this machine."""
    fingerprint = _fingerprint()
    with (_cache_folder(data_dir) / "netfit-kernels").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() == fingerprint:
            return
        say("Compiling the numerical kernels. This happens once, and can take half a minute.")
        _compile()
        stamp.truncate(0)
        stamp.write(fingerprint)


def _compile() -> None:
    """Ctrl-C or SIGTERM raises here only, and `run` then ends the compiler with no traceback."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    python = [sys.executable, "-P", "-c"]
    with ExitStack() as helping:
        if usable_cores() > 1:
            helper = subprocess.Popen(
                [*python, HELP_LOADING], start_new_session=True, stderr=subprocess.DEVNULL
            )
            helping.enter_context(helper)
            helping.callback(helper.kill)
        compiler = subprocess.run([*python, LOAD_KERNELS], start_new_session=True)
    signal.signal(signal.SIGTERM, previous)
    if compiler.returncode:
        fail("The kernels did not compile. The cause is shown above.")


def _cache_folder(data_dir: Path) -> Path:
    """Where numba caches: NUMBA_CACHE_DIR, beside the source, or else in the data folder."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or ENGINE / "__pycache__")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        folder = DataFolder.create(data_dir).path / "kernels"
        folder.mkdir(exist_ok=True)
        os.environ["NUMBA_CACHE_DIR"] = str(folder)
    return folder


def _fingerprint() -> str:
    """What numba's cache depends on."""
    sources = [(str(path), path.stat().st_mtime_ns) for path in sorted(ENGINE.rglob("*.py"))]
    facts = (sys.version, version("numba"), get_host_cpu_features().flatten(), sources)
    return hashlib.sha256(repr(facts).encode()).hexdigest()
