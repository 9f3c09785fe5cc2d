"""Loads the engine's kernels, one process at a time: a race to compile corrupts numba's cache."""

import hashlib
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock


@cache
def load_kernels() -> None:
    user = hashlib.sha256(bytes(Path.home())).hexdigest()[:16]
    with FileLock(Path(gettempdir(), f"netfit-kernels-{user}.lock")):
        import_module("netfit_engine.training.fit")
