"""The commands that use a model: predict, evaluate, export, import and promote."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from netfit_cli.client import files
from netfit_cli.client.options import (
    AsJson,
    Horizon,
    Missing,
    ModelRef,
    Name,
    Output,
    Read,
    SequenceColumn,
    Sheet,
    TimeColumn,
    Warmup,
    given,
    reading,
)
from netfit_cli.client.wording import in_command_line_terms
from netfit_cli.exits import Exit, fail, say

FORMAT_BY_SUFFIX = {".csv": "pyrenn", ".onnx": "onnx", ".c": "c", ".h": "c"}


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
    time_column: TimeColumn = None,
    sequence_column: SequenceColumn = None,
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
    from netfit_cli.client.connection import route, send

    if steps and not history:
        file, history = None, file
    if history:
        body = files.as_form(**given(file=file, history=history))
    elif file:
        body = files.as_body(file)
    else:
        fail("Give a FILE of inputs or, with --steps, of the measured past.", Exit.BAD_INPUT)
    query = reading(missing, sheet, read) | given(
        format="json" if as_json else "csv",
        warmup=warmup,
        initial=initial,
        steps=steps,
        interval=interval,
        time_column=time_column,
        sequence_column=sequence_column,
    )
    reply = send("POST", route("models", model, "predict"), params=query, **body)
    for notice in json.loads(reply.headers.get("Netfit-Notices", "[]")):
        say(in_command_line_terms(notice))
    files.write(reply.content + b"\n" if as_json else reply.content, output)


def evaluate(
    model: ModelRef,
    file: Annotated[Path, Argument(help="A table with the model's inputs and targets, or -.")],
    warmup: Warmup = None,
    horizon: Horizon = None,
    time_column: TimeColumn = None,
    sequence_column: SequenceColumn = None,
    missing: Missing = None,
    sheet: Sheet = None,
    read: Read = None,
    as_json: AsJson = False,
) -> None:
    """Print a model's errors on a file, in the targets' units."""
    from netfit_cli.client import display
    from netfit_cli.client.connection import call, route

    query = reading(missing, sheet, read) | given(
        warmup=warmup, horizon=horizon, time_column=time_column, sequence_column=sequence_column
    )
    metrics = call("POST", route("models", model, "evaluate"), params=query, **files.as_body(file))
    (display.print_json if as_json else display.print_metrics)(metrics)


def export(
    model: ModelRef,
    form: Annotated[
        Literal["json", "pyrenn", "onnx", "c"] | None,
        Option("--format", show_default="by the output's suffix, or json"),
    ] = None,
    output: Output = None,
) -> None:
    """Write a model as weight JSON, pyrenn CSV, ONNX or C."""
    from netfit_cli.client.connection import route, send

    chosen = form or FORMAT_BY_SUFFIX.get(output.suffix.lower() if output else "", "json")
    if chosen == "onnx" and output is None and sys.stdout.isatty():
        fail("ONNX is binary. Name a file for it with --output.", Exit.BAD_INPUT)
    reply = send("GET", route("models", model, "export"), params={"format": chosen})
    files.write(reply.content, output)


def import_(
    file: Annotated[Path, Argument(help="Weight JSON or a pyrenn CSV, or -.")],
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Store an exported model, and print its id."""
    from netfit_cli.client.connection import call, route
    from netfit_cli.client.display import print_result

    model = call("POST", route("models"), params=given(name=name), **files.as_body(file))
    print_result(model, model["id"], as_json=as_json)


def promote(
    model: ModelRef,
    alias: Annotated[str, Option(help="The bare name follows production.")] = "production",
    expected: Annotated[
        int | None, Option(metavar="VERSION", help="Only if the alias is at this version now.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Point an alias at a version, such as tank:3."""
    from netfit_cli.client.connection import call, route
    from netfit_cli.client.display import print_result

    found = call("GET", route("models", model))
    name, version = found["name"], found["version"]
    if version is None:
        fail("Only a model that was trained or imported with --name has aliases.", Exit.BAD_INPUT)
    if model == name:
        fail(f"Say which version to promote, such as {name}:{version}.", Exit.BAD_INPUT)
    path = route("models", name, "aliases", alias)
    moved = call("PUT", path, json=given(version=version, expected=expected))
    print_result(moved, f"{name}@{alias} is now {name}:{version}", as_json=as_json)
