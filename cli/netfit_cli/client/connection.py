"""The service that commands call."""

from functools import cache

import netfit


@cache
def client() -> "netfit.Client":
    """With no retries: the exit status tells a script when to try again."""
    return netfit.Client(retry_seconds=0)
