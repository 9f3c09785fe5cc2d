"""The service's messages in the command line's terms: options for fields, and an exit status."""

import re
from collections.abc import Callable
from functools import wraps

from netfit import NetfitError, ServiceError
from netfit_cli.exits import Exit, fail
from netfit_engine.base.errors import InvalidInput

READING_OPTIONS = (
    "blank_rows", "date_order", "decimal", "encoding", "header_row", "missing", "real",
    "separator", "sheet", "short_rows", "tag_column", "text", "transpose", "value_column",
    "variables",
)  # fmt: skip
_READING_ADVICE = re.compile(rf"\b(?:{'|'.join(READING_OPTIONS)})=[^\s&]*[^\s&.,;`]")
_SAME_NAMED_FIELDS = (
    "algorithm", "history", "horizon", "initial", "initial_model", "input_delays", "inputs",
    "max_seconds", "name", "output_delays", "sequence_column", "steps", "targets", "time_column",
    "max_hold", "start", "step", "time_zone", "warmup", "weight_column",
    "bounds", "fixed", "limits", "max_change", "maximize", "minimize", "move_penalty",
)  # fmt: skip
_OPTIONS = {f"`{field}`": "--" + field.replace("_", "-") for field in _SAME_NAMED_FIELDS} | {
    '`"initial": "steady"`': "--initial steady",
    '`"initial": "zero"`': "--initial zero",
    'set `"within_data": false`': "give --extrapolate",
    "`setpoints`": "--setpoint",
    "`network.type`": "--network",
}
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


def in_command_line_terms(message: str) -> str:
    for field, option in _OPTIONS.items():
        message = message.replace(field, option)
    if advice := _READING_ADVICE.search(message):
        message += f"\nGive a reading option like this: --read {advice[0]}"
    return message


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
