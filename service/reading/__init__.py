"""Tables from uploaded files and from data sent inline."""

from service.reading.arrival import Arrival
from service.reading.files import read_arriving, read_table
from service.reading.inline import Inline, from_matrices, from_pairs, from_rows
from service.reading.options import ReadOptions
from service.reading.result import Reading, Understood

__all__ = [
    "Arrival",
    "Inline",
    "ReadOptions",
    "Reading",
    "Understood",
    "from_matrices",
    "from_pairs",
    "from_rows",
    "read_arriving",
    "read_table",
]
