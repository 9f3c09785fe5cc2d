"""The rows that a job trains on. Data that is too short or too full of gaps is refused."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.columns import named
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.data.selection import Selection, select_rows
from netfit_engine.data.table import Table
from netfit_engine.families.family import StepsNeeded
from netfit_engine.planning.columns import Columns
from netfit_engine.planning.grid import blaming
from netfit_engine.planning.method import Draft
from netfit_engine.planning.request import Auto


def choose_rows(
    draft: Draft, columns: Columns, roles: ColumnRoles, tables: Sequence[Table]
) -> Selection:
    shortest = draft.shortest_sequence
    selection = select_rows(
        tables, columns.inputs, columns.targets, roles, dynamic=draft.dynamic, shortest=shortest
    )
    if draft.dynamic and selection.longest:
        _check_length(draft, selection)
    if not selection.total:
        raise InvalidInput(
            "No row is left to train on. Fill in the gaps, or list `inputs` without the columns "
            "that have them." + _omissions(selection),
            "/data",
        )
    _check_targets(columns.targets, tables, selection, shortest)
    rows, share = selection.total, draft.training.validation
    holds_out = share or isinstance(draft.network, Auto) or draft.values
    if holds_out and rows - max(1, round(share * rows)) < shortest:
        mend = "set `validation` to 0" if share else "train one `mlp` or `narx` network"
        raise InvalidInput(
            f"Too few rows ({rows}) to hold some out and train on the rest. Add rows, or {mend}.",
            "/training/validation" if share else "/data",
        )
    return selection


def _check_length(draft: Draft, selection: Selection) -> None:
    if isinstance(draft.network, Auto):
        _check_steps(StepsNeeded(draft.shortest_sequence), selection)
    for point, need in draft.needs:
        with blaming(point.values):
            _check_steps(need, selection)
    horizon = draft.training.horizon
    if horizon and horizon >= selection.longest:
        raise InvalidInput(
            f"`horizon` is {horizon:,}, but the longest unbroken sequence has "
            f"{selection.longest:,} steps. Use a shorter one, or none for a free run.",
            "/training/horizon",
        )


def _check_steps(need: StepsNeeded, selection: Selection) -> None:
    if need.steps <= selection.longest:
        return
    mend = f"Use longer sequences or {need.remedy}" if need.remedy else "Use longer sequences"
    if omissions := _omissions(selection):
        mend += ", or list `inputs` without the columns that have gaps"
    raise InvalidInput(
        f"The network needs {need.steps:,} time steps in a row, but the longest unbroken sequence "
        f"has {selection.longest:,}. {mend}.{omissions}",
        need.pointer,
    )


def _omissions(selection: Selection) -> str:
    causes = [entry for entry in selection.left_out if entry.column is not None]
    causes.sort(key=lambda entry: -(entry.rows or 0))
    return "".join(f" Column {c.column!r}, {c.rows:,} rows: {c.reason}" for c in causes[:3])


def _check_targets(
    targets: Sequence[str], tables: Sequence[Table], selection: Selection, shortest: int
) -> None:
    starts = np.cumsum([0, *selection.lengths])
    for index, name in enumerate(targets):
        columns = named(name, tables)
        if not any(column.summary.missing for column in columns):
            continue
        measured = np.flatnonzero(~np.isnan(selection.values(columns)))
        steps = measured - starts[np.searchsorted(starts, measured, side="right") - 1]
        if not (steps >= shortest - 1).any():
            raise InvalidInput(
                f"Column {name!r} has no value in any row that can be trained on. Fill in its "
                "gaps, or choose another target.",
                f"/targets/{index}",
            )
