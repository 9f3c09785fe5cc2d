"""The commands that look into a model: diagnose and response."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from netfit.documents import Document, given
from netfit_cli.client import display, files
from netfit_cli.client.connection import client
from netfit_cli.client.options import (
    AsJson,
    MaxHold,
    Missing,
    ModelRef,
    Read,
    SequenceColumn,
    Sheet,
    TimeColumn,
    Warmup,
    assignments,
    reading,
)
from netfit_cli.client.wording import in_command_line_terms
from netfit_cli.exits import say

_MOST_ROWS = 21
_FIGURES = ("gain", "rise_time", "settling_time", "overshoot")


def diagnose(
    model: ModelRef,
    file: Annotated[Path, Argument(help="A table with the model's inputs and targets, or -.")],
    target: Annotated[str | None, Option(metavar="COLUMN", show_default="the first")] = None,
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="COLUMN", show_default="the first 3")
    ] = None,
    warmup: Warmup = None,
    time_column: TimeColumn = None,
    sequence_column: SequenceColumn = None,
    max_hold: MaxHold = None,
    missing: Missing = None,
    sheet: Sheet = None,
    read: Read = None,
    as_json: AsJson = False,
) -> None:
    """Check whether a model's residuals on a file look like noise.

    A correlation beyond that of chance is an effect that the model missed.
    """
    query = reading(missing, sheet, read) | given(
        target=target,
        inputs=inputs,
        warmup=warmup,
        max_hold=max_hold,
        time_column=time_column,
        sequence_column=sequence_column,
    )
    found = _answer(model, "diagnose", as_json, params=query, file=files.source(file))
    if as_json:
        return
    checks = [("their own past", found["autocorrelation"])]
    checks += [(name, part["correlation"]) for name, part in found["inputs"].items()]
    rows = []
    for name, check in checks:
        pairs = zip(check["values"], check["lags"], strict=True)
        rows.append([name, *max(pairs, key=lambda pair: abs(pair[0])), check["bound"]])
    errors = "One-step errors" if found["one_step"] else "Residuals"
    header = [f"{errors} of {found['target']} against", "Largest correlation", "At lag", "Chance"]
    display.print_table(header, rows)


def response(
    model: ModelRef,
    name: Annotated[
        str | None, Option("--input", metavar="COLUMN", show_default="the first")
    ] = None,
    between: Annotated[
        tuple[str, str] | None, Option(metavar="FROM TO", help="The input's two levels.")
    ] = None,
    at: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="In place of its usual value.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the response to a step in one input or, for a static model, the curve along it."""
    request = given(input=name, between=between and list(map(_value, between)))
    request["at"] = {column: _value(text) for column, text in assignments("--at", at)}
    found = _answer(model, "response", as_json, json=request)
    if as_json:
        return
    described = client().get("model", found["model"])
    names = described["classes"] or [target["name"] for target in described["targets"]]
    places = found["values"] or found["times"]
    rows = [[place, *row] for place, row in zip(places, found["outputs"], strict=True)]
    is_continuous = not isinstance(places[0], str)
    stride = -(-len(rows) // _MOST_ROWS) if is_continuous else 1
    display.print_table([found["input"] if found["values"] else "Time", *names], rows[::stride])
    if found["figures"]:
        first, second = map(display.cell, found["between"])
        display.print_line(f"For a step in {found['input']} from {first} to {second}:")
        display.print_table(
            ["Target", "Gain", "Rise time", "Settling time", "Overshoot"],
            ([key, *map((own or {}).get, _FIGURES)] for key, own in found["figures"].items()),
        )


def _answer(model: str, operation: str, as_json: bool, **options: object) -> Document:
    """Prints the reply as JSON, or else says its notices."""
    reply = client().connection.document(client().post(model, operation, **options))
    if as_json:
        display.print_json(reply)
    for notice in () if as_json else reply["notices"]:
        say(in_command_line_terms(notice))
    return reply


def _value(text: str) -> str | float:
    with suppress(ValueError):
        return float(text)
    return text
