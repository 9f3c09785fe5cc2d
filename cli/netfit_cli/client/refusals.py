"""A refusal ends a command with its reason and a fitting status."""

from collections.abc import Callable
from functools import wraps

from netfit import NetfitError, ServiceError
from netfit_cli.client.wording import in_command_line_terms
from netfit_cli.exits import Exit, fail
from netfit_engine.base.errors import InvalidInput

_EXITS = {
    None: Exit.UNAVAILABLE,
    400: Exit.BAD_INPUT,
    401: Exit.DENIED,
    403: Exit.DENIED,
    404: Exit.NOT_FOUND,
    413: Exit.BAD_INPUT,
    422: Exit.BAD_INPUT,
    429: Exit.UNAVAILABLE,
    502: Exit.UNAVAILABLE,
    503: Exit.UNAVAILABLE,
    504: Exit.UNAVAILABLE,
}


def exiting_on_refusal(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: object) -> None:
        try:
            command(**options)
        except NetfitError as error:
            fail(in_command_line_terms(str(error)), _exit_for(error))

    return run


def _exit_for(error: NetfitError) -> Exit:
    if isinstance(error, ServiceError):
        return _EXITS.get(error.status, Exit.FAILED)
    return Exit.BAD_INPUT if isinstance(error, InvalidInput) else Exit.FAILED
