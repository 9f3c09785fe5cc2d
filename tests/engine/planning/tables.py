"""Small tables, and plans and samples made from them."""

import numpy as np
import pytest

from engine.errors import InvalidInput
from engine.limits import Limits
from engine.planning.planner import make_plan
from engine.planning.prepare import training_samples
from engine.spec import ColumnRoles, FitRequest
from engine.table import Column, ColumnSummary, Table

MLP = {"type": "mlp"}
NARX = {"type": "narx", "output_delays": [1, 2]}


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
    values = np.array(cells, dtype=float)
    values.flags.writeable = False
    summary = {"name": name, "type": "number", "missing": int(np.isnan(values).sum())}
    if labels:
        summary |= {"type": "text", "distinct": len(labels)}
    elif summary["missing"] < len(values):
        summary |= {"min": np.nanmin(values), "max": np.nanmax(values)}
    return Column(ColumnSummary(**summary | overrides), lambda: values, lambda: labels)


def signal(rows=40, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def plain(rows=40):
    return table(u=signal(rows), y=signal(rows, 1))


def plan(*tables, roles=None, initial=None, limits=None, **request):
    if initial is None:
        request.setdefault("targets", ["y"])
    return make_plan(
        FitRequest.model_validate(request),
        ColumnRoles(**roles or {}),
        tables or [plain()],
        initial,
        Limits(**limits or {}),
    )


def planned_samples(*tables, initial=None, **request):
    made = plan(*tables, initial=initial, **request)
    return made, training_samples(made, tables, initial)


def refused(*tables, **request):
    """The error's pointer and its message."""
    with pytest.raises(InvalidInput) as caught:
        plan(*tables, **request)
    return caught.value.pointer, str(caught.value)


def omitted(made):
    return {entry.column: entry.rows for entry in made.left_out}
