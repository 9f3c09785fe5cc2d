"""The user's tables: on their way to the engine or a service, and back as the same kind."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, get_origin

import numpy as np
import polars as pl

from netfit.documents import Document
from netfit.files import open_file
from netfit.limits import LocalLimits
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import Coding
from netfit_engine.data.table import Table
from netfit_engine.operations.validation import validate
from netfit_reading import ReadOptions, read_table
from netfit_reading.frames import categorical_columns, is_pandas, read_frame, to_polars

Data: TypeAlias = Any
"""A pandas or Polars frame, a dict of arrays, or a file's path. A list is several recordings."""


@dataclass(frozen=True)
class Source:
    """One table, with its reading options."""

    content: Path | pl.DataFrame
    options: Document

    @classmethod
    def of(cls, data: Data, options: Document, wanted: Collection[str] = ()) -> "Source":
        """`wanted` are names that may be those of a pandas index."""
        if isinstance(data, str | PathLike):
            return cls(Path(data).expanduser(), options)
        if is_record(data):
            data = {name: [value] for name, value in data.items()}
        frame = to_polars(data, wanted)
        if frame.is_empty():
            raise InvalidInput("The table is empty. Give it at least one row and one column.")
        return cls(frame, options)

    def with_typed_categories(self) -> "Source":
        """For training. Afterwards the model itself says which columns hold categories."""
        if isinstance(self.content, Path) or not (names := categorical_columns(self.content)):
            return self
        return Source(
            self.content, self.options | {"text": [*self.options.get("text", ()), *names]}
        )

    @property
    def name(self) -> str | None:
        return self.content.name if isinstance(self.content, Path) else None

    def as_file(self) -> Path | bytes:
        """A frame travels as Parquet, which keeps every bit and type."""
        if isinstance(self.content, Path):
            return self.content
        file = BytesIO()
        self.content.write_parquet(file, compression="lz4", statistics=False)
        return file.getvalue()

    def read(self, limits: LocalLimits, codings: Sequence[Coding] = ()) -> tuple[Table, list[str]]:
        """The table, and notes on how it was read."""
        options = validate(ReadOptions, self.options)
        if isinstance(self.content, pl.DataFrame):
            return read_frame(self.content, options, limits, codings)
        open_file(self.content).close()  # for its message, where the file cannot be read
        reading = read_table(
            self.content, options, limits, limits.max_upload_bytes, codings=codings
        )
        return reading.table, reading.understood.notes


def recordings(data: Data) -> list[Data]:
    if not isinstance(data, list | tuple):
        return [data]
    if not data or any(map(is_record, data)):
        raise InvalidInput(
            "A list holds one table for each recording, and at least one. Put single rows "
            "together in a DataFrame, or in a dict of arrays."
        )
    return list(data)


def is_record(data: Data) -> bool:
    """Whether it is one row, such as `{"pump": 4.0}`."""
    return isinstance(data, Mapping) and all(
        isinstance(value, str) or getattr(value, "ndim", 1) == 0 or not hasattr(value, "__len__")
        for value in data.values()
    )


def take_reading_options(keywords: Document) -> Document:
    """Moves them out of `keywords`. As in a URL, each is text, and one may stand for a list."""
    options: Document = {}
    for name, field in ReadOptions.model_fields.items():
        if (value := keywords.pop(name, None)) is None:
            continue
        if get_origin(field.annotation) is list:
            options[name] = [str(item) for item in (value if isinstance(value, list) else [value])]
        else:
            options[name] = str(value)
    return options


def same_kind(data: Data, columns: dict[str, Any], *, row_for_row: bool = True) -> Any:
    """The columns, which are arrays, as a table of the kind of `data`. A file's is Polars."""
    if is_pandas(data):
        frame = sys.modules["pandas"].DataFrame(columns, index=data.index if row_for_row else None)
        return frame.infer_objects()
    if is_record(data) and row_for_row:
        return {name: values.item() for name, values in columns.items()}
    if isinstance(data, Mapping):
        return columns
    return pl.DataFrame([_series(name, values) for name, values in columns.items()])


def _series(name: str, values: Any) -> pl.Series:
    if values.dtype == np.object_:
        return pl.Series(name, values.tolist(), strict=False)
    return pl.Series(name, values, nan_to_null=True)
