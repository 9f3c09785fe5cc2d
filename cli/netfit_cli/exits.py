"""What a command tells its user, and how it ends when it cannot do its work."""

import re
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


def printable(text: str) -> str:
    """Escape control characters, with which a column's name could command the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda c: ascii(c[0])[1:-1], text)


def say(message: str) -> None:
    """Tell the user something, on standard error, which carries no results."""
    print(printable(message), file=sys.stderr, flush=True)


def fail(message: str, code: Exit = Exit.FAILED) -> NoReturn:
    say(f"Error: {message}")
    raise SystemExit(code)
