"""What a user can say about a file."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from netfit_engine.base.schema import Schema

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


class ReadOptions(Schema):
    """Each option settles something that is otherwise found from the file."""

    missing: list[str] = Field(default=[], max_length=100)
    """Further markers of a missing value, such as `-200`. Repeat the option for each."""
    real: list[float] = Field(default=[], max_length=100)
    """Values that look like such markers but are real readings."""
    text: list[str] = Field(default=[])
    """Columns that hold categories, even where they look like numbers."""
    header_row: int | None = Field(default=None, ge=0, le=100_000)
    """The line or sheet row with the column names, counted from 1; 0 if there is none."""
    separator: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None
    """What separates the cells of a text file; `space` is any run of spaces and tabs."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. The other one then groups thousands."""
    date_order: DateOrder | None = None
    """Whether 01/02/2024 has the day first (`dmy`) or the month (`mdy`)."""
    blank_rows: Literal["skip", "missing"] | None = None
    """Whether an empty row is only spacing, or a sample at which nothing was measured."""
    short_rows: Literal["pad"] | None = None
    """A line with too few cells lacks its last ones, which are then missing values."""
    encoding: str | None = None
    """A text file's encoding, such as `cp1250`."""
    sheet: str | None = None
    """A workbook's sheet, by name or by number from 1."""
    variables: list[str] = Field(default=[])
    """The arrays, tables, channels or tags to take from a file that has several."""
    transpose: bool = False
    """The arrays of a .mat, .npy or .npz file hold one sample in each column."""
    tag_column: str | None = None
    """In a table with one reading in each row, the column that says what was measured."""
    value_column: str | None = None
    """With `tag_column`, the column of the readings. Each tag becomes a column."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError("unknown encoding; use a name such as utf-8 or cp1252") from None
        return codecs.lookup(encoding).name

    @property
    def decimal_mark(self) -> DecimalMark | None:
        if self.decimal is None:
            return None
        return "." if self.decimal == "point" else ","
