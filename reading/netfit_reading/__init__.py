"""Tables from files and from inline data."""

from netfit_reading.files import read_table
from netfit_reading.inline import Inline, from_matrices, from_pairs, from_rows
from netfit_reading.options import ReadOptions
from netfit_reading.result import Reading, Understood

__all__ = [
    "Inline",
    "ReadOptions",
    "Reading",
    "Understood",
    "from_matrices",
    "from_pairs",
    "from_rows",
    "read_table",
]
