"""A text file as blocks of whole lines in UTF-8."""

import re
from collections.abc import Iterator
from functools import partial
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import IO, AnyStr

from charset_normalizer import from_bytes

from netfit_engine.errors import InvalidInput
from netfit_reading.task import Task

BLOCK_BYTES = 2**21
"""Large enough for Polars to use every core, small enough that no step holds the GIL for long."""

_LONGEST_LINE = 2**24
_SAMPLE_BYTES = 2**16
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_OTHER_SCRIPTS = ["cp1251", "cp1250", "cp932", "gb18030", "cp949"]


def find_encoding(path: Path, task: Task) -> str:
    encoding = task.options.encoding
    if not encoding:
        sample, candidates = _telling_sample(path)
        matches = from_bytes(sample, cp_isolation=candidates, threshold=9)
        # Other text is hardly ever valid UTF-8, however odd the valid text may look.
        match = min(matches, key=lambda m: "utf_8" not in m.could_be_from_charset, default=None)
        if match is None or _is_binary(path, match.encoding):
            raise InvalidInput(
                "The file is not text, xlsx, Parquet, JSON, .npy, .npz or .mat. "
                "Save it in one of these formats or, if it is text, give its encoding."
            )
        encoding = "utf_8" if "utf_8" in match.could_be_from_charset else match.encoding
        if not encoding.startswith("utf"):
            task.notes.append(f"Read the text as {encoding}. If letters look wrong, set encoding.")
    task.found["encoding"] = encoding = encoding.replace("_", "-")
    return encoding


def _is_binary(path: Path, encoding: str) -> bool:
    with path.open(encoding=encoding, errors="replace") as file:
        return bool(re.search(r"^\x00|[\x01-\x08]", file.read(4096)))


def _telling_sample(path: Path) -> tuple[bytes, list[str]]:
    """The first lines that are not plain ASCII, and the encodings worth trying on them."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
        if sample.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in sample[:4]:
            return sample, _WIDE
        file.seek(0)
        while block := file.read(BLOCK_BYTES):
            if not block.isascii():
                lines = (block + file.readline(_LONGEST_LINE)).splitlines()
                sample = b"\n".join([line for line in lines if not line.isascii()][:500])
                break
    # A lone ° or é fits nearly every code page, so the others compete only for whole words.
    has_foreign_word = re.search(rb"[\x80-\xff]{4}", sample)
    return sample, ["utf_8", "cp1252", *(_OTHER_SCRIPTS if has_foreign_word else [])]


def read_blocks(file: BufferedReader, encoding: str, size: int) -> Iterator[bytes]:
    """Blocks of about `size` bytes. A line may still end in CRLF."""
    head = file.read(_SAMPLE_BYTES)
    if encoding == "utf-8" and b"\r" not in head[:-1].replace(b"\r\n", b""):
        file.seek(3 if head.startswith("\ufeff".encode()) else 0)
        yield from _whole_lines(file, size, b'"')
        return
    file.seek(0)
    with TextIOWrapper(file, encoding) as text:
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
