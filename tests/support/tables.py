"""Small tables, from lists or arrays."""

import numpy as np

from netfit_engine.data.table import Column, ColumnSummary, Table


def table(summaries=None, **columns):
    """None is a missing value. `summaries` overrides fields of a column's summary, by its name."""
    summaries = summaries or {}
    built = {name: _column(name, cells, summaries.get(name, {})) for name, cells in columns.items()}
    return Table(len(next(iter(columns.values()))), built)


def _column(name, cells, overrides):
    labels = []
    if not isinstance(cells, np.ndarray):
        labels = list(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))
    if labels:
        cells = [None if cell is None else labels.index(cell) for cell in cells]
    values = np.asarray(cells, dtype=float).view()
    values.flags.writeable = False
    summary = {"name": name, "type": "number", "missing": int(np.isnan(values).sum())}
    if labels:
        summary |= {"type": "text", "distinct": len(labels)}
    elif (finite := values[np.isfinite(values)]).size:
        summary |= {"min": finite.min(), "max": finite.max()}
    return Column(ColumnSummary(**summary | overrides), lambda: values, lambda: labels)
