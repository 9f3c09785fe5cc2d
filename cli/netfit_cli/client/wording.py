"""The service's messages speak of request fields. This adds how to give them as options."""

import re

READING_OPTIONS = (
    "blank_rows",
    "date_order",
    "decimal",
    "encoding",
    "header_row",
    "missing",
    "real",
    "separator",
    "sheet",
    "short_rows",
    "text",
    "transpose",
    "variables",
)
_READING_ADVICE = re.compile(rf"\b(?:{'|'.join(READING_OPTIONS)})=[^\s&]*[^\s&.,;`]")
_OPTIONS = {
    "`algorithm`": "--algorithm",
    "`history`": "--history",
    "`horizon`": "--horizon",
    "`initial_model`": "--initial-model",
    "`initial`": "--initial",
    '`"initial": "steady"`': "--initial steady",
    '`"initial": "zero"`': "--initial zero",
    "`input_delays`": "--input-delays",
    "`inputs`": "--inputs",
    "`max_seconds`": "--max-seconds",
    "`name`": "--name",
    "`network.type`": "--network",
    "`output_delays`": "--output-delays",
    "`sequence_column`": "--sequence-column",
    "`steps`": "--steps",
    "`targets`": "--targets",
    "`time_column`": "--time-column",
    "`warmup`": "--warmup",
    "`weight_column`": "--weight-column",
}


def in_command_line_terms(message: str) -> str:
    for field, option in _OPTIONS.items():
        message = message.replace(field, option)
    if advice := _READING_ADVICE.search(message):
        message += f"\nGive a reading option like this: --read {advice[0]}"
    return message
