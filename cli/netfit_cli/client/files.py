"""The user's files. `-` is standard input, and results go to standard output by default."""

import sys
from pathlib import Path
from typing import BinaryIO

from netfit.documents import Document
from netfit.files import write_file
from netfit_cli.client.connection import client
from netfit_cli.client.options import Query
from netfit_cli.exits import printable, say

STANDARD_INPUT = Path("-")


def source(path: Path) -> Path | BinaryIO:
    return sys.stdin.buffer if path == STANDARD_INPUT else path


def write(content: bytes, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    else:
        write_file(output, content)


def upload_file(path: Path, options: Query) -> Document:
    from rich.console import Console
    from rich.text import Text

    name = printable(path.name)
    with Console(stderr=True).status(Text(f"Uploading {name}")):
        dataset = client().store(source(path), **{"name": name} | options)
    say(f"Read {name}: {dataset['rows']:,} rows, {len(dataset['columns']):,} columns.")
    for note in dataset["understood"]["notes"]:
        say(note)
    return dataset
