"""A table's values by column, whole or reduced for plotting."""

import numpy as np
from starlette.responses import Response

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import LimitExceeded
from netfit_engine.data.encoding import match_columns
from netfit_engine.data.table import Table
from netfit_engine.operations import cost
from netfit_service.replies import binary_reply, json_reply
from netfit_service.schemas.datasets import ValuesQuery

_MAX_VALUES = {"json": 5_000_000, "binary": 50_000_000}


def values_cost(table: Table, query: ValuesQuery) -> cost.Cost:
    columns = len(query.columns or table.columns)
    rows = min(len(range(table.rows)[query.start : query.stop]), query.points or table.rows)
    return cost.values_cost(table, columns, min(columns * rows, _MAX_VALUES[query.format]))


def values_reply(table: Table, query: ValuesQuery) -> Response:
    names = match_columns(query.columns or list(table.columns), table, "/columns")
    start, stop, _ = slice(query.start, query.stop).indices(table.rows)
    stop = max(start, stop)
    count = min(stop - start, query.points or stop)
    if count * len(names) > (limit := _MAX_VALUES[query.format]):
        raise LimitExceeded(
            f"That is {count * len(names):,} values, and one reply holds {limit:,}. "
            "Ask for fewer `columns`, a range from `start` to `stop`, or fewer `points`.",
            "/stop",
        )
    rows, columns = None, []
    if count < stop - start:
        edges = np.linspace(0, stop - start, count // 2 + 1).astype(np.int64)
        rows = start + np.column_stack([edges[:-1], edges[1:] - 1]).ravel()
    for name in names:
        values = table.columns[name].load_values()[start:stop]
        columns.append(values.copy() if rows is None else _extremes(values, edges))
    if query.format == "binary":
        return binary_reply(columns)
    labels = {
        name: list(table.columns[name].labels)
        for name in names
        if table.columns[name].summary.type == "text"
    }
    by_name = dict(zip(names, columns, strict=True))
    return json_reply(
        {"start": start, "stop": stop, "rows": rows, "columns": by_name, "labels": labels}
    )


def _extremes(values: Floats, edges: Ints) -> Floats:
    """Each stretch's least and greatest value, the greatest first where the stretch falls."""
    firsts = edges[:-1]
    pairs = np.column_stack([np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)])
    falls = values[firsts] > values[edges[1:] - 1]
    pairs[falls] = pairs[falls, ::-1]
    return pairs.ravel()
