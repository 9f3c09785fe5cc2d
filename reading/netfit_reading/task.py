"""One file being read: what was asked, the limits on it, and what has been found so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import call
from pathlib import Path
from typing import Any

import polars as pl

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, LimitExceeded
from netfit_engine.base.limits import Limits
from netfit_engine.data.encoding import Coding
from netfit_reading.options import DecimalMark, ReadOptions

Cells = Floats | pl.Series
"""A column before it is interpreted: numbers with NaN for gaps, or a series of any type."""

NamedCells = list[tuple[str, Cells]]
"""In the file's order. The name is empty where the file gives none."""

RunApart = Callable[[Callable[[], Any]], Any]
"""Gives the result of a call that a damaged file could crash, perhaps from another process."""

_MOST_CELLS_PER_VALUE = 50
_CELLS_ALWAYS_ALLOWED = 10_000_000
_FILL_IN = "Remove stray cells and blank lines, and use the same names in every record."


def name_key(name: str) -> str:
    return "".join(name.split()).casefold()


@dataclass
class Task:
    options: ReadOptions
    limits: Limits
    max_bytes: int | None = None
    codings: Sequence[Coding] = ()
    """The columns of the model that the file is meant for."""
    decimal: DecimalMark | None = None
    check_disk: Callable[[], None] = lambda: None
    run_apart: RunApart = call
    scratch: Path | None = None
    found: dict[str, Any] = field(default_factory=dict)
    """Fields of `Understood`."""
    units: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _text_keys(self) -> set[str]:
        categorical = [
            coding.name
            for coding in self.codings
            if any(isinstance(label, str) for label in getattr(coding, "categories", ()))
        ]
        tags = self.options.tag_column or ""
        return {name_key(name) for name in [*self.options.text, *categorical, tags]}

    def wants_text(self, name: str) -> bool:
        return name_key(name) in self._text_keys

    def default_name(self, position: int, width: int) -> str:
        """The name of a column in a file with no header."""
        if len(self.codings) == width:
            return self.codings[position].name
        return f"column_{position + 1}"

    def check_bytes(self, size: int, what: str = "The file unpacks to") -> None:
        if self.max_bytes is not None and size > self.max_bytes:
            raise LimitExceeded(
                f"{what} more than the limit of {self.max_bytes:,} bytes. "
                "Use less data, or raise NETFIT_MAX_UPLOAD_BYTES."
            )

    def check_density(
        self, rows: int, columns: int, values: int, pointer: str = "", mend: str = _FILL_IN
    ) -> None:
        """A few values, far apart, must not claim the memory of the whole rectangle."""
        if rows * columns > _MOST_CELLS_PER_VALUE * values + _CELLS_ALWAYS_ALLOWED:
            raise InvalidInput(
                f"The data spreads over {rows:,} rows and {columns:,} columns, nearly all empty. "
                + mend,
                pointer,
            )

    def check_shape(self, rows: int, columns: int, pointer: str = "") -> None:
        for what, count, limit in (
            ("rows", rows, self.limits.max_rows),
            ("columns", columns, self.limits.max_columns),
        ):
            if count > limit:
                raise LimitExceeded(
                    f"The table has more than the limit of {limit:,} {what}. "
                    f"Use fewer, or raise NETFIT_MAX_{what.upper()}.",
                    pointer,
                )
        # A cell of a text file takes two bytes or more, and eight as a number.
        self.check_bytes(2 * rows * columns, "Written out in full, the table would take")
