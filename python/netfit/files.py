"""The user's files."""

from pathlib import Path
from typing import BinaryIO

from netfit_engine.base.errors import InvalidInput, NetfitError


def open_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None


def write_file(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise NetfitError(f"Cannot write {path}: {error.strerror}.") from None


def export_format(path: Path | None) -> str:
    """The format that a file's suffix implies."""
    by_suffix = {".csv": "pyrenn", ".onnx": "onnx", ".c": "c", ".h": "c"}
    by_suffix |= {".casadi": "casadi", ".fmu": "fmu"}
    return by_suffix.get(path.suffix.lower() if path else "", "json")
