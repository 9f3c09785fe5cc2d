"""Recognises a file's format from its bytes, and reads it as a table."""

import bz2
import errno
import gzip
import lzma
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from io import BufferedIOBase
from operator import call
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZipFile

import numpy as np
import polars as pl

from netfit_engine.base.errors import InvalidInput, NetfitError
from netfit_engine.base.limits import Limits
from netfit_engine.data.encoding import Coding
from netfit_engine.data.table import Column, Table
from netfit_reading.arrays import read_npy, read_npz
from netfit_reading.assemble import assemble
from netfit_reading.decoding import find_encoding
from netfit_reading.delimited import read_delimited
from netfit_reading.long_form import suggest_long_form
from netfit_reading.matlab import is_version_4, read_mat
from netfit_reading.options import ReadOptions
from netfit_reading.parquet import read_parquet
from netfit_reading.records import read_json
from netfit_reading.result import Format, Reading, Understood
from netfit_reading.task import NamedCells, RunApart, Task
from netfit_reading.tdms import read_tdms
from netfit_reading.workbook import read_workbook
from netfit_reading.workbook_size import check_workbook

_FIRST_ROWS = 5
_LONGEST_LABEL_SHOWN = 200
_MOST_NOTES = 50
_EPOCH = datetime.fromtimestamp(0, UTC).replace(tzinfo=None)

_ZIP = (b"PK\3\4", b"PK\5\6")
_COMPRESSED: dict[bytes | tuple[bytes, ...], Callable[[Path], BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.BZ2File,
    b"\xfd7zXZ\0": lzma.LZMAFile,
}
_BINARY: dict[bytes | tuple[bytes, ...], tuple[Format, Callable[[Path, Task], NamedCells]]] = {
    (b"PAR1\x15", b"PAR1\0"): ("parquet", read_parquet),
    b"\x93NUMPY": ("npy", read_npy),
    (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"): ("mat", read_mat),
    b"\xd0\xcf\x11\xe0": ("excel", read_workbook),
    b"TDSm": ("tdms", read_tdms),
}


def read_table(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    max_bytes: int | None,
    *,
    codings: Sequence[Coding] = (),
    check_disk: Callable[[], None] = lambda: None,
    run_apart: RunApart = call,
    scratch: Path | None = None,
) -> Reading:
    """`max_bytes` bounds the unpacked size. A compressed file is unpacked in `scratch` or the
    temporary folder, with a call of `check_disk` as it grows.

    `codings` are the inputs of a model that is to predict on the file. Its text categories are
    then read as text, and a file with no header and one column for each takes their names.
    """
    task = Task(
        options, limits, max_bytes, codings, options.decimal_mark, check_disk, run_apart, scratch
    )
    with _as_user_error(task):
        table = assemble(_read(path, task), task)
    understood = Understood(
        **task.found,
        long_form=suggest_long_form(table, task),
        decimal={".": "point", ",": "comma", None: None}[task.decimal],
        notes=list(dict.fromkeys(task.notes))[:_MOST_NOTES],
        first_rows=_first_rows(table),
    )
    return Reading(table, understood)


@contextmanager
def _as_user_error(task: Task) -> Iterator[None]:
    """The libraries report a damaged file with errors of every kind."""
    try:
        yield
    except NetfitError:
        raise
    except UnicodeError as error:
        raise InvalidInput(
            f"The text is not all in one encoding ({error}). Save it as UTF-8, or set encoding."
        ) from None
    except (Exception, pl.exceptions.PanicException) as error:
        is_system_failure = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
        if is_system_failure or task.found.get("format") == "text":
            raise
        reason = str(error).partition("\n")[0][:200]
        if "pickle" in reason or "Python objects" in reason:
            raise InvalidInput(
                "The array holds Python objects, which are never unpickled. "
                "Save it as numbers, with astype(float)."
            ) from None
        raise InvalidInput(
            f"The {task.found.get('format', 'compressed')} file is damaged, cut short or "
            f"encrypted ({reason}). Save it again."
        ) from error


def _read(path: Path, task: Task, *, unpacked: bool = False) -> NamedCells:
    with path.open("rb") as file:
        magic = file.read(20)
    for starts, decompress in _COMPRESSED.items():
        if magic.startswith(starts):
            with decompress(path) as packed:
                return _read_packed(packed, task, unpacked)
    if magic.startswith(_ZIP):
        return _read_zip(path, task, unpacked)
    for starts, (name, read) in _BINARY.items():
        if magic.startswith(starts):
            task.found["format"] = name
            return read(path, task)
    if is_version_4(magic):
        task.found["format"] = "mat"
        return read_mat(path, task)
    task.found["format"] = "text"
    encoding = task.found["encoding"] = task.options.encoding or find_encoding(path, task)
    columns = read_json(path, encoding, task)
    return read_delimited(path, encoding, task) if columns is None else columns


def _read_zip(path: Path, task: Task, unpacked: bool) -> NamedCells:
    """A workbook, an .npz file, or one zipped file."""
    with ZipFile(path) as archive:
        task.check_bytes(sum(member.file_size for member in archive.infolist()))
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if "xl/workbook.xml" in names or "content.xml" in names:
            task.found["format"] = "excel" if "xl/workbook.xml" in names else "ods"
            check_workbook(archive, task)
            return read_workbook(path, task)
        if all(name.endswith(".npy") for name in names):
            task.found["format"] = "npz"
            return read_npz(path, task)
        if len(names) > 1:
            raise InvalidInput(
                "The file is a zip archive of several files, or a document other than a workbook. "
                "Save one table as a CSV or xlsx file."
            )
        with archive.open(names[0]) as packed:
            return _read_packed(packed, task, unpacked)


def _read_packed(packed: BufferedIOBase | IO[bytes], task: Task, unpacked: bool) -> NamedCells:
    if unpacked:
        raise InvalidInput("The file is compressed twice. Unpack it once.")
    with TemporaryDirectory(
        prefix="netfit-unpacked-", dir=task.scratch, ignore_cleanup_errors=True
    ) as folder:
        path = Path(folder, "table")
        with path.open("wb") as file:
            while chunk := packed.read(2**20):
                task.check_bytes(file.tell() + len(chunk))
                if file.tell():
                    task.check_disk()
                file.write(chunk)
        return _read(path, task, unpacked=True)


def _first_rows(table: Table) -> list[list[float | str | None]]:
    columns = [
        [_shown(column, value) for value in column.load_values()[:_FIRST_ROWS].tolist()]
        for column in table.columns.values()
    ]
    return [list(row) for row in zip(*columns, strict=True)]


def _shown(column: Column, value: float) -> float | str | None:
    if np.isnan(value):
        return None
    if column.summary.type == "text":
        return column.labels[int(value)][:_LONGEST_LABEL_SHOWN]
    if column.summary.type == "time" and abs(value) < 6e10:
        moment = _EPOCH + timedelta(seconds=value)
        if not column.summary.unit:
            return moment.isoformat()
        if value >= 0:
            return f"{int(value // 3600):02}{moment.time().isoformat()[2:]}"
    return value
