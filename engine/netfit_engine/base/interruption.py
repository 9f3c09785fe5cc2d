"""Lets a host stop the engine's work from within, however deep that work lies.

The few general loops call `check` between pieces of work that take a fraction of a second.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


def check() -> None:
    """Raises whatever the host raises to abandon the work."""
    _check.get()()


@contextmanager
def interruptible(host_check: Callable[[], None]) -> Iterator[None]:
    """Within the block, and on the threads that help with it, `check` calls `host_check`."""
    token = _check.set(host_check)
    try:
        yield
    finally:
        _check.reset(token)
