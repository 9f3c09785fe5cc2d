"""The user's files. `-` is standard input, and results go to standard output by default."""

import sys
from pathlib import Path
from typing import BinaryIO

from netfit.files import write_file

STANDARD_INPUT = Path("-")


def source(path: Path) -> Path | BinaryIO:
    return sys.stdin.buffer if path == STANDARD_INPUT else path


def write(content: bytes, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    else:
        write_file(output, content)
