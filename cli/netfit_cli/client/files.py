"""The user's files, on their way to and from the service. `-` is standard input."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from netfit_cli.exits import Exit, fail

CHUNK_BYTES = 2**20
STANDARD_INPUT = Path("-")


def as_body(path: Path) -> dict[str, Any]:
    """httpx's arguments for streaming a file, with its size if known so that a refusal is quick."""
    headers = {"Content-Type": "application/octet-stream"}
    file = _open(path)
    if _is_on_disk(path):
        headers["Content-Length"] = str(path.stat().st_size)
    return {"content": _chunks(file), "headers": headers}


def as_form(**paths: Path) -> dict[str, Any]:
    """httpx's arguments for a multipart form. It needs sizes, so a pipe is read first."""
    parts = {
        name: (name, _open(path) if _is_on_disk(path) else _open(path).read())
        for name, path in paths.items()
    }
    return {"files": parts}


def write(content: bytes, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
        return
    try:
        output.write_bytes(content)
    except OSError as error:
        fail(f"Cannot write {output}: {error.strerror}.")


def _open(path: Path) -> BinaryIO:
    try:
        return sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb")
    except OSError as error:
        fail(f"Cannot read {path}: {error.strerror}.", Exit.BAD_INPUT)


def _is_on_disk(path: Path) -> bool:
    return path != STANDARD_INPUT and path.is_file()


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, CHUNK_BYTES), b"")
