"""The commands that start, follow and stop jobs."""

from math import isfinite
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from netfit.documents import given
from netfit_cli.client import display, following, job_request
from netfit_cli.client.connection import client
from netfit_cli.client.files import STANDARD_INPUT, upload_file
from netfit_cli.client.job_request import column_names, integers
from netfit_cli.client.options import (
    AsJson,
    Horizon,
    MaxHold,
    Missing,
    Name,
    Read,
    SequenceColumn,
    Sheet,
    TimeColumn,
    reading,
)
from netfit_cli.exits import Exit, fail, say

JobId = Annotated[str, Argument(metavar="JOB", help="A job's id.")]
Delays = Annotated[str | None, Option(metavar="LIST", help="For narx, such as 1,2,3 or 1-3.")]


def train(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Tables of measurements; each is a sequence.")
    ],
    targets: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="What to predict, such as y or y1,y2.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="'' for none.", show_default="the other columns"),
    ] = None,
    dynamic: Annotated[
        bool | None, Option("--dynamic/--static", help="Whether rows are time steps.")
    ] = None,
    name: Name = None,
    max_seconds: Annotated[
        float | None, Option(min=0, metavar="SECONDS", show_default="60 for auto")
    ] = None,
    classify: Annotated[bool, Option("--classify", help="Numeric targets are classes.")] = False,
    horizon: Horizon = None,
    time_column: TimeColumn = None,
    sequence_column: SequenceColumn = None,
    weight_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Holds each row's weight.")
    ] = None,
    step: Annotated[
        str | None,
        Option(
            metavar="SIZE", help="The time step, such as 60 or month.", show_default="the usual one"
        ),
    ] = None,
    time_zone: Annotated[
        str | None, Option(metavar="ZONE", help="Of the timestamps, such as Europe/Berlin.")
    ] = None,
    max_hold: MaxHold = None,
    network: Annotated[
        Literal["auto", "mlp", "fourier", "narx", "state_space", "seasonal"] | None,
        Option(show_default="auto, or what the next four imply"),
    ] = None,
    hidden: Annotated[
        str | None, Option(metavar="LIST", help="Layer sizes, such as 20,10.")
    ] = None,
    input_delays: Delays = None,
    output_delays: Delays = None,
    states: Annotated[int | None, Option(help="For state_space.")] = None,
    equations: Annotated[
        Path | None, Option(metavar="FILE", help="Fit the equations in this JSON file.")
    ] = None,
    algorithm: Annotated[
        Literal["lm", "bfgs", "lbfgs", "backprop", "adam"] | None, Option()
    ] = None,
    max_iterations: int | None = None,
    seed: int | None = None,
    initial_model: Annotated[
        str | None, Option(metavar="MODEL", help="Continue from this model.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="PATH=VALUE", help="Any other field, as in training.restarts=3."),
    ] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    read: Read = None,
    wait: Annotated[bool, Option(help="Follow the job, or only print its id.")] = True,
    as_json: AsJson = False,
) -> None:
    """Upload measurements and train a model on them.

    Ctrl-C ends the job early and keeps its best model so far.
    """
    _check_files(files)
    if max_seconds is not None and not isfinite(max_seconds):
        fail("--max-seconds takes a finite number.", Exit.BAD_INPUT)
    structure = job_request.network(
        network,
        dynamic,
        job_request.equations_in(equations) if equations else None,
        hidden=integers("--hidden", hidden),
        input_delays=integers("--input-delays", input_delays),
        output_delays=integers("--output-delays", output_delays),
        states=states,
    )
    training = given(
        algorithm=algorithm,
        max_iterations=max_iterations,
        max_seconds=max_seconds,
        horizon=horizon,
        seed=seed,
    )
    datasets = [upload_file(file, reading(missing, sheet, read)) for file in files]
    known = {column["name"] for column in datasets[0]["columns"]}
    request = given(
        data=given(
            datasets=[dataset["id"] for dataset in datasets],
            time_column=time_column,
            sequence_column=sequence_column,
            weight_column=weight_column,
            step=step and job_request.json_or_text(step),
            time_zone=time_zone,
            max_hold=max_hold,
        ),
        name=name,
        inputs=column_names(inputs, known),
        targets=column_names(targets, known),
        task="classification" if classify else None,
        network=structure or None,
        training=training or None,
        initial_model=initial_model,
    )
    job_request.apply_settings(request, settings)
    job = client().submit(request)
    following.announce(job)
    if not wait:
        display.print_result(job, job["id"], as_json=as_json)
        return
    try:
        ended = following.follow(job)
    except KeyboardInterrupt:
        say("Cancelling the job.")
        following.cancel(job["id"], as_json=as_json)
        raise SystemExit(Exit.INTERRUPTED) from None
    following.conclude(ended, as_json=as_json, announced=len(job["left_out"]))


def watch(job_id: JobId, as_json: AsJson = False) -> None:
    """Follow a job to its end. Ctrl-C leaves it running."""
    job = following.follow(client().get("job", job_id))
    following.conclude(job, as_json=as_json)


def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job, and keep its best model so far."""
    following.cancel(job_id, as_json=as_json)


def _check_files(files: list[Path]) -> None:
    """Before any upload. A second name after --inputs arrives here as a file."""
    for position, file in enumerate(files):
        if file != STANDARD_INPUT and not file.exists():
            hint = " Join several columns with commas: --inputs a,b" if position else ""
            fail(f"There is no file {file}.{hint}", Exit.BAD_INPUT)
