"""Replies made of arrays: JSON, raw floats or CSV."""

import csv
import io
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import orjson
import polars as pl
from starlette.responses import Response

from netfit_engine.base.arrays import Floats
from netfit_engine.base.text import inert
from netfit_engine.model.model import Model
from netfit_engine.model.query import Prediction, row_ranges
from netfit_engine.operations.columns import number_columns, time_name
from netfit_service.schemas.predictions import ReplyFormat

_MAX_NOTICES_BYTES = 3000
_MAX_RANGES = 40
"""With the notices, the headers stay within the 4 KB that proxies allow."""
_BLOCK_VALUES = 20_000


def dump_json(value: Any) -> bytes:
    """NaN becomes null."""
    return orjson.dumps(value, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)


def in_blocks(value: Any) -> Any:
    """Serialises a large array ahead, in blocks, since orjson holds the GIL for a whole call."""
    if not isinstance(value, np.ndarray) or value.size <= _BLOCK_VALUES:
        return value
    rows = max(1, _BLOCK_VALUES * len(value) // value.size)
    blocks = (dump_json(value[row : row + rows])[1:-1] for row in range(0, len(value), rows))
    return orjson.Fragment(b"[%b]" % b",".join(blocks))


def json_reply(document: dict[str, Any]) -> Response:
    content = dump_json({name: in_blocks(value) for name, value in document.items()})
    return Response(content, media_type="application/json")


def binary_reply(columns: Iterable[Floats]) -> Response:
    content = b"".join(np.ascontiguousarray(column, "<f8").data for column in columns)
    return Response(content, media_type="application/octet-stream")


def packed_reply(document: dict[str, Any]) -> Response:
    """The document's arrays as raw floats, and then its JSON, which says where each one lies."""
    arrays: list[Floats] = []

    def place_of(array: Floats) -> dict[str, int]:
        start = sum(map(len, arrays))
        arrays.append(array)
        return {"floats_from": start, "floats_to": start + len(array)}

    text = orjson.dumps(document, default=place_of)
    floats = (np.ascontiguousarray(array, "<f8").data for array in arrays)
    headers = {"Netfit-Json-Bytes": str(len(text))}
    return Response(b"".join([*floats, text]), 200, headers, "application/octet-stream")


def prediction_reply(prediction: Prediction, model: Model, form: ReplyFormat) -> Response:
    if form == "json":
        return json_reply(prediction.reply())
    columns = number_columns(
        replace(prediction, times=None).reply(), [target.name for target in model.targets]
    )
    if form == "binary":
        response = binary_reply(values for _, values in columns)
    else:
        response = _csv_reply(columns, prediction, model)
    response.headers["Netfit-Model"] = prediction.model
    if prediction.unfamiliar:
        response.headers["Netfit-Unfamiliar"] = row_ranges(prediction.unfamiliar, _MAX_RANGES)
    notices = list(prediction.notices or ())
    while len(json.dumps(notices)) > _MAX_NOTICES_BYTES:
        notices.pop()
    if notices:
        response.headers["Netfit-Notices"] = json.dumps(notices)
    return response


def _csv_reply(columns: list[tuple[str, Floats]], prediction: Prediction, model: Model) -> Response:
    names = [name for name, _ in columns]
    cells = [pl.Series(values, nan_to_null=True) for _, values in columns]
    if prediction.labels is not None:
        texts: dict[object, str] = {label: inert(str(label)) for label in model.classes or ()}
        names.insert(0, model.targets[0].name)
        cells.insert(0, pl.Series(list(map(texts.get, prediction.labels)), dtype=pl.String))
    if (times := prediction.times) is not None:
        names.append(time_name(model.clock.time_column, names))
        cells.append(pl.Series(times.cells(), dtype=pl.String if times.are_dates else pl.Float64))
    header = io.StringIO()
    csv.writer(header).writerow(map(inert, names))
    content = io.BytesIO()
    content.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    frame = pl.DataFrame({str(position): column for position, column in enumerate(cells)})
    # Readers skip blank lines, so an empty cell that is alone in its row is quoted.
    frame.write_csv(content, include_header=False, null_value='""' if len(cells) == 1 else "")
    return Response(content.getvalue(), media_type="text/csv")
