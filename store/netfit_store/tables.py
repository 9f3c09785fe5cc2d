"""A table as one blob, laid out so that a column is read without the others.

header length (8 bytes) | header (JSON) | each column's float64 values | each column's labels (JSON)

Numbers are little-endian, and the header is padded to keep the values aligned.
"""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import orjson

from netfit_engine.base.arrays import Floats
from netfit_engine.base.schema import Schema
from netfit_engine.data.table import Column, ColumnSummary, Table
from netfit_store.blobs import Blob, Piece

_VALUE = np.dtype("<f8")
_WORD = _VALUE.itemsize


class Header(Schema):
    rows: int
    columns: list[ColumnSummary]
    label_bytes: list[int]


@dataclass(frozen=True)
class PackedTable:
    pieces: list[Piece]
    """Views of the table's own arrays."""

    @property
    def size(self) -> int:
        return sum(map(len, self.pieces))


def pack(table: Table) -> PackedTable:
    columns = table.columns.values()
    labels = [orjson.dumps(list(column.labels)) if column.labels else b"" for column in columns]
    header = Header(
        rows=table.rows,
        columns=[column.summary for column in columns],
        label_bytes=[len(text) for text in labels],
    )
    text = header.model_dump_json(exclude_defaults=True).encode()
    text += b" " * (-len(text) % _WORD)
    values = [np.ascontiguousarray(column.values, _VALUE).view(np.uint8).data for column in columns]
    return PackedTable([len(text).to_bytes(_WORD, "little"), text, *values, *labels])


def read_header(blob: Blob) -> Header:
    return Header.model_validate_json(blob.view(_WORD, _values_start(blob)).tobytes())


def unpack(blob: Blob) -> Table:
    header = read_header(blob)
    sizes = [header.rows * _WORD] * len(header.columns) + header.label_bytes
    spans = list(pairwise(accumulate(sizes, initial=_values_start(blob))))
    columns = {
        summary.name: Column(
            summary, partial(_values, blob, *values), partial(_labels, blob, *text)
        )
        for summary, values, text in zip(
            header.columns, spans, spans[len(header.columns) :], strict=False
        )
    }
    return Table(header.rows, columns)


def _values_start(blob: Blob) -> int:
    return _WORD + int.from_bytes(blob.view(0, _WORD).data, "little")


def _values(blob: Blob, start: int, stop: int) -> Floats:
    return blob.view(start, stop).view(_VALUE)


def _labels(blob: Blob, start: int, stop: int) -> list[str]:
    return orjson.loads(blob.view(start, stop).data) if stop > start else []
