"""Storing a file as a dataset."""

from pathlib import Path

from rich.console import Console
from rich.text import Text

from netfit.documents import Document
from netfit_cli.client.connection import client
from netfit_cli.client.files import source
from netfit_cli.client.options import Query
from netfit_cli.exits import printable, say


def upload_file(path: Path, options: Query) -> Document:
    name = printable(path.name)
    with Console(stderr=True).status(Text(f"Uploading {name}")):
        dataset = client().store(source(path), **{"name": name} | options)
    say(f"Read {name}: {dataset['rows']:,} rows, {len(dataset['columns']):,} columns.")
    for note in dataset["understood"]["notes"]:
        say(note)
    return dataset
