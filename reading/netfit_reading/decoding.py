"""A text file's encoding and its lines."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from netfit_engine.base.errors import InvalidInput
from netfit_reading.task import Task

_LONGEST_LINE = 2**24
_BLOCK_BYTES = 2**20
_SAMPLE_BYTES = 2**16
_SAMPLE_LINES = 500
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_WESTERN = ["utf_8", "cp1252"]
_OTHER_SCRIPTS = ["cp1251", "cp1250", "cp932", "gb18030", "cp949"]


def find_encoding(path: Path, task: Task) -> str:
    sample, candidates = _telling_sample(path)
    matches = from_bytes(sample, cp_isolation=candidates, threshold=9)
    # Other text is hardly ever valid UTF-8, however odd the valid text may look.
    is_utf8 = any("utf_8" in match.could_be_from_charset for match in matches)
    best = matches.best()
    if best is None or _is_binary(path, best.encoding):
        raise InvalidInput(
            "The file is not text, a workbook, Parquet, JSON, .npy, .npz, .mat or TDMS. "
            "Save it in one of these formats or, if it is text, give its encoding."
        )
    encoding = "utf-8" if is_utf8 else best.encoding.replace("_", "-")
    if not encoding.startswith("utf"):
        task.notes.append(f"Read the text as {encoding}. If letters look wrong, set encoding.")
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
        while block := file.read(_BLOCK_BYTES):
            if not block.isascii():
                lines = (block + file.readline(_LONGEST_LINE)).splitlines()
                sample = b"\n".join([line for line in lines if not line.isascii()][:_SAMPLE_LINES])
                break
    # A lone ° or é fits nearly every code page, so the others compete only for whole words.
    has_foreign_word = re.search(rb"[\x80-\xff]{4}", sample)
    return sample, _WESTERN + _OTHER_SCRIPTS if has_foreign_word else _WESTERN


def read_block(file: TextIO, columns: int = 1) -> str:
    """Some whole lines, each with its end; empty after the last."""
    # Each column of a block has a cost of its own, so a wide table needs larger blocks.
    block = file.read(_BLOCK_BYTES * min(1 + columns // 8, 32))
    rest_of_line = file.readline(_LONGEST_LINE)
    if len(rest_of_line) >= _LONGEST_LINE:
        raise InvalidInput(
            f"A line is longer than {_LONGEST_LINE:,} bytes. Put each row on its own line."
        )
    block = (block + rest_of_line).removeprefix("\ufeff")
    return block + "\n" if block and not block.endswith("\n") else block


def read_lines(file: TextIO) -> Iterator[str]:
    """Without their ends."""
    while block := read_block(file):
        yield from block[:-1].split("\n")
