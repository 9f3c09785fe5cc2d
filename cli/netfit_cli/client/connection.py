"""The service that commands call."""

import sys
from functools import cache

import netfit


@cache
def client() -> "netfit.Client":
    """With no retries: the exit status tells a script when to try again."""
    # httpx does without its own command line, whose imports take half of its time to load.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    return netfit.Client(retry_seconds=0)
