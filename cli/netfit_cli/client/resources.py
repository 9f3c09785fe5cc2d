"""The commands that upload, list, show and delete datasets, jobs and models."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from netfit_cli.client import display, views
from netfit_cli.client.connection import client
from netfit_cli.client.files import upload_file
from netfit_cli.client.options import AsJson, Missing, Read, Sheet, reading
from netfit_cli.exits import say


def upload(
    file: Annotated[Path, Argument(help="A table of measurements, or -.")],
    missing: Missing = None,
    sheet: Sheet = None,
    read: Read = None,
    as_json: AsJson = False,
) -> None:
    """Store a file as a dataset, and show how it was read."""
    views.show("dataset", upload_file(file, reading(missing, sheet, read)), as_json=as_json)


def list_(
    kind: Annotated[Literal["models", "jobs", "datasets"], Argument()] = "models",
    name: Annotated[str | None, Option(help="Only the models of this name.")] = None,
    status: Annotated[str | None, Option(help="Only the jobs with this status.")] = None,
    limit: Annotated[int, Option(min=0, metavar="COUNT", help="0 lists all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List models, jobs or datasets, newest first."""
    items = client().list(kind, limit or None, name=name, status=status)
    if as_json:
        display.print_json(items)
    elif items:
        views.print_list(kind, items)
    else:
        say(f"There are no {kind}.")
    if limit and len(items) == limit:
        say(f"These are the newest {limit}. --limit 0 lists all.")


def show(
    kind: Literal["model", "job", "dataset"],
    reference: Annotated[str, Argument(metavar="ID", help="An id, or a model's name.")],
    as_json: AsJson = False,
) -> None:
    """Describe a model, a job or a dataset."""
    views.show(kind, client().get(kind, reference), as_json=as_json)


def delete(
    kind: Literal["model", "job", "dataset", "alias"],
    references: Annotated[
        list[str], Argument(metavar="ID...", help="Ids, NAME:VERSION or NAME@ALIAS.")
    ],
) -> None:
    """Delete models, jobs, datasets or aliases."""

    for reference in references:
        target = reference
        if kind == "model":  # a bare name is one version, and the user should learn which
            model = client().get("model", reference)
            target = model["id"]
            reference = f"{model['name']}:{model['version']}" if model["version"] else target
        client().delete(kind, target)
        say(f"Deleted {kind} {reference}.")
