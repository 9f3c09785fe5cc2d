"""The settings that numerical work runs under. They hold only while netfit is at work."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the limit covers it)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_process_settings = ExitStack()
_users = 0


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the libraries takes milliseconds."""
    return ThreadpoolController()


@contextmanager
def numerics() -> Iterator[None]:
    """BLAS runs on one thread, and an overflow or a failed line search gives no warning, since
    callers check their results. The last thread to leave puts the process's settings back."""
    global _users
    with _lock:
        if not _users:
            _process_settings.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            _process_settings.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "The line search algorithm|Rounding errors prevent")
        _users += 1
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _process_settings.close()
