"""The commands that use a model: predict, evaluate, export, import and promote."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from netfit.documents import given
from netfit.files import export_format
from netfit_cli.client import display, files
from netfit_cli.client.connection import client
from netfit_cli.client.options import (
    AsJson,
    Horizon,
    MaxHold,
    Missing,
    ModelRef,
    Name,
    Output,
    Read,
    SequenceColumn,
    Sheet,
    TimeColumn,
    Warmup,
    reading,
)
from netfit_cli.client.wording import in_command_line_terms
from netfit_cli.exits import Exit, fail, say


def predict(
    model: ModelRef,
    file: Annotated[Path | None, Argument(help="A table with the model's inputs, or -.")] = None,
    warmup: Warmup = None,
    history: Annotated[
        Path | None, Option(help="A table of the measured past, which FILE continues.")
    ] = None,
    initial: Annotated[
        Literal["steady", "zero"] | None,
        Option(help="With no measured past: start at rest under the first input, or from zero."),
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, metavar="STEPS", help="How far a model with no input forecasts.")
    ] = None,
    interval: Annotated[
        float | None, Option(metavar="SHARE", help="Add lower and upper bounds, such as 0.9.")
    ] = None,
    start: Annotated[
        str | None, Option(metavar="TIME", help="The first row's time, if FILE has none.")
    ] = None,
    time_column: TimeColumn = None,
    sequence_column: SequenceColumn = None,
    max_hold: MaxHold = None,
    missing: Missing = None,
    sheet: Sheet = None,
    read: Read = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Print a model's predictions as CSV.

    There is a row for each row of FILE. A dynamic model runs free after a measured past: the
    file's first rows, whose predictions are empty, or --history. With --steps, FILE is the past.
    """

    if steps and not history:
        file, history = None, file
    if not (file or history):
        fail("Give a FILE of inputs or, with --steps, of the measured past.", Exit.BAD_INPUT)
    query = reading(missing, sheet, read) | given(
        format="json" if as_json else "csv",
        warmup=warmup,
        initial=initial,
        steps=steps,
        interval=interval,
        start=start,
        max_hold=max_hold,
        time_column=time_column,
        sequence_column=sequence_column,
    )
    parts = {"file": file, "history": history}
    tables = {name: files.source(path) for name, path in parts.items() if path}
    reply = client().post(model, "predict", params=query, **tables)
    for notice in json.loads(reply.headers.get("Netfit-Notices", "[]")):
        say(in_command_line_terms(notice))
    files.write(reply.content + b"\n" if as_json else reply.content, output)


def evaluate(
    model: ModelRef,
    file: Annotated[Path, Argument(help="A table with the model's inputs and targets, or -.")],
    warmup: Warmup = None,
    horizon: Horizon = None,
    importance: Annotated[
        bool, Option("--importance", help="Add each input's share in moving the predictions.")
    ] = False,
    time_column: TimeColumn = None,
    sequence_column: SequenceColumn = None,
    max_hold: MaxHold = None,
    missing: Missing = None,
    sheet: Sheet = None,
    read: Read = None,
    as_json: AsJson = False,
) -> None:
    """Print a model's errors on a file, in the targets' units."""
    query = reading(missing, sheet, read) | given(
        warmup=warmup,
        horizon=horizon,
        importance=importance,
        max_hold=max_hold,
        time_column=time_column,
        sequence_column=sequence_column,
    )
    reply = client().post(model, "evaluate", params=query, file=files.source(file))
    metrics = client().connection.document(reply)
    for notice in () if as_json else metrics.get("notices", ()):
        say(in_command_line_terms(notice))
    show = display.print_json if as_json else display.print_metrics
    show(metrics)


def export(
    model: ModelRef,
    form: Annotated[
        Literal["json", "pyrenn", "onnx", "c", "casadi", "fmu"] | None,
        Option("--format", show_default="by the output's suffix, or json"),
    ] = None,
    output: Output = None,
) -> None:
    """Write a model as weight JSON, pyrenn CSV, ONNX, C, a CasADi function or an FMU."""

    chosen = form or export_format(output)
    if chosen in ("onnx", "casadi", "fmu") and output is None and sys.stdout.isatty():
        fail("This format is not text. Name a file for it with --output.", Exit.BAD_INPUT)
    files.write(client().export(model, chosen), output)


def import_(
    file: Annotated[Path, Argument(help="Weight JSON or a pyrenn CSV, or -.")],
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Store an exported model, and print its id."""
    model = client().publish(files.source(file), name).details
    display.print_result(model, model["id"], as_json=as_json)


def promote(
    model: ModelRef,
    alias: Annotated[str, Option(help="The bare name follows production.")] = "production",
    expected: Annotated[
        int | None, Option(metavar="VERSION", help="Only if the alias is at this version now.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Point an alias at a version, such as tank:3."""
    moved = client().promote(model, alias, expected)
    name, version = moved["name"], moved["version"]
    display.print_result(moved, f"{name}@{alias} is now {name}:{version}", as_json=as_json)
