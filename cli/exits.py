"""How a command ends when it cannot do its work."""

import sys
from enum import IntEnum
from typing import NoReturn


class Exit(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    UNAVAILABLE = 3
    NOT_FOUND = 4
    DENIED = 5
    INTERRUPTED = 130


def say(message: str) -> None:
    """Tell the user something, on standard error, which carries no results."""
    print(message, file=sys.stderr, flush=True)


def fail(message: str, code: Exit = Exit.FAILED) -> NoReturn:
    say(f"Error: {message}")
    raise SystemExit(code)
