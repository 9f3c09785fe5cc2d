"""Loads the engine's kernels, one process at a time: a race to compile corrupts numba's cache."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock

import netfit_engine


@cache
def load_kernels() -> None:
    with FileLock(_lock_folder() / "netfit-kernels.lock"):
        from netfit_engine.training.fit import fit  # noqa: F401


def _lock_folder() -> Path:
    """The first that can be written, in the order in which numba chooses its cache."""
    beside_source = str(Path(netfit_engine.__file__).parent / "__pycache__")
    for choice in filter(None, (os.environ.get("NUMBA_CACHE_DIR"), beside_source, "~/.cache")):
        with suppress(OSError, RuntimeError):
            folder = Path(choice).expanduser()
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return Path(gettempdir())
