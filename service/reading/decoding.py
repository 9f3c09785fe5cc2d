"""A text file as blocks of whole lines in UTF-8."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, AnyStr

from charset_normalizer import from_bytes

from engine.errors import InvalidInput
from service.reading.task import Task

BLOCK_BYTES = 2**22
"""Large enough for Polars to use every core, small enough that no step holds the GIL for long."""

_LONGEST_LINE = 2**24
_SAMPLE_BYTES = 2**16
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp932", "gb18030", "cp949"]


def find_encoding(path: Path, task: Task) -> str:
    encoding = task.options.encoding
    if not encoding:
        sample = _telling_sample(path)
        # A lone ° or é fits nearly every code page, so the others compete only for whole words.
        pages = _OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{4}", sample) else []
        match = from_bytes(sample, cp_isolation=[*_UNICODE, "cp1252", *pages], threshold=9).best()
        if match is None or re.search("[\0-\x08].?[\0-\x08]|[\1-\x08]", str(match).rstrip("\0")):
            raise InvalidInput(
                "The file is not text, xlsx, Parquet, JSON, .npy, .npz or .mat. "
                "Save it in one of these formats or, if it is text, give its encoding."
            )
        encoding = match.encoding
        if not encoding.startswith("utf"):
            task.notes.append(f"Read the text as {encoding}. If letters look wrong, set encoding.")
    task.found["encoding"] = encoding = encoding.replace("_", "-")
    return encoding


def _telling_sample(path: Path) -> bytes:
    """The first lines that are not plain ASCII."""
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        if head.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in head[:4]:
            return head
        file.seek(0)
        while block := file.read(BLOCK_BYTES):
            if not block.isascii():
                lines = (block + file.readline(_LONGEST_LINE)).splitlines()
                return b"\n".join([line for line in lines if not line.isascii()][:500])
    return head


def read_blocks(path: Path, encoding: str, size: int) -> Iterator[bytes]:
    """Blocks of about `size` bytes. A line may still end in CRLF."""
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        if encoding == "utf-8" and b"\r" not in head[:-1].replace(b"\r\n", b""):
            file.seek(3 if head.startswith("\ufeff".encode()) else 0)
            yield from _whole_lines(file, size, b'"')
            return
    with path.open(encoding=encoding) as text:
        for block in _whole_lines(text, size, '"'):
            yield block.removeprefix("\ufeff").encode()


def _whole_lines(file: IO[AnyStr], size: int, quote: AnyStr) -> Iterator[AnyStr]:
    read_line = partial(file.readline, _LONGEST_LINE)
    while block := file.read(size):
        lines = [block, read_line()]
        # A quoted cell may span lines. A stray quote never closes, so the search is bounded.
        quotes = block.count(quote) if quote in block else 0
        while (quotes := quotes + lines[-1].count(quote)) % 2 and len(lines) < 1000:
            lines.append(read_line())
        if max(map(len, lines[1:])) >= _LONGEST_LINE:
            raise InvalidInput(
                f"A line is longer than {_LONGEST_LINE:,} bytes. Put each row on its own line."
            )
        yield block[:0].join(lines)
