"""What reading a file gives."""

from dataclasses import dataclass
from typing import Literal

from netfit_engine.base.schema import Schema
from netfit_engine.data.table import Table

Format = Literal["text", "excel", "ods", "parquet", "json", "jsonl", "npy", "npz", "mat", "tdms"]


class LongForm(Schema):
    tag_column: str
    value_column: str


class Understood(Schema):
    """How a file was read, so that its owner can check."""

    format: Format
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    """The line or sheet row with the column names, counted from 1; 0 if there is none."""
    sheet: str | None = None
    long_form: LongForm | None = None
    """Where each row seems to hold one reading, the options that make a column of each tag."""
    notes: list[str]
    """Everything that was skipped, renamed or assumed."""
    first_rows: list[list[float | str | None]]
    """In the order of the columns, with times in ISO 8601 and null where a value is missing."""


@dataclass(frozen=True)
class Reading:
    table: Table
    understood: Understood
