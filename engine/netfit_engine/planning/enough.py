"""Refuse data that is too short or too full of gaps for the request."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.errors import InvalidInput
from netfit_engine.model.model import Model
from netfit_engine.planning.codings import gathered
from netfit_engine.planning.columns import (
    named,
)
from netfit_engine.planning.rows import Selection
from netfit_engine.planning.structure import (
    steps_needed,
)
from netfit_engine.planning.variants import (
    Candidates,
    blaming,
)
from netfit_engine.spec import Auto, FitRequest
from netfit_engine.table import Table


def _steps_needed(candidate: FitRequest, initial: Model | None) -> tuple[int, str]:
    if initial is None:
        return steps_needed(candidate.network)
    return max(member.graph.memory for member in initial.members) + 1, "/data"


def shortest_sequence(candidates: Candidates, initial: Model | None) -> int:
    """A sequence that starts from zero is useful at any length."""
    return max(
        1 if candidate.training.history == "zero" else _steps_needed(candidate, initial)[0]
        for _, candidate in candidates
    )


def check_length(candidates: Candidates, initial: Model | None, selection: Selection) -> None:
    if not selection.longest:
        return
    for combination, candidate in candidates:
        with blaming(combination):
            needed, pointer = _steps_needed(candidate, initial)
            if needed > selection.longest:
                raise InvalidInput(
                    f"The network needs {needed:,} time steps in a row, but the longest unbroken "
                    f"sequence has {selection.longest:,}. {_mend(pointer, selection)}."
                    + _omissions(selection),
                    pointer,
                )
    horizon = candidates[0][1].training.horizon
    if horizon and horizon >= selection.longest:
        raise InvalidInput(
            f"`horizon` is {horizon:,}, but the longest unbroken sequence has "
            f"{selection.longest:,} steps. Use a shorter one, or none for a free run.",
            "/training/horizon",
        )


def _mend(pointer: str, selection: Selection) -> str:
    mend = "Use longer sequences"
    if pointer != "/data":
        mend += " or fewer states" if pointer.endswith("states") else " or shorter delays"
    if _omissions(selection):
        mend += ", or list `inputs` without the columns that have gaps"
    return mend


def _omissions(selection: Selection) -> str:
    causes = [entry for entry in selection.left_out if entry.column is not None]
    causes.sort(key=lambda entry: -(entry.rows or 0))
    return "".join(f" Column {c.column!r}, {c.rows:,} rows: {c.reason}" for c in causes[:3])


def check_rows(
    request: FitRequest,
    tables: Sequence[Table],
    selection: Selection,
    shortest: int,
    *,
    continues: bool,
) -> None:
    if not (rows := selection.total):
        raise InvalidInput(
            "No row is left to train on. Fill in the gaps, or list `inputs` without the columns "
            "that have them." + _omissions(selection),
            "/data",
        )
    for index, name in enumerate(request.targets or []):
        columns = named(name, tables)
        if any(column.summary.missing for column in columns):
            measured = np.flatnonzero(~np.isnan(gathered(columns, selection)))
            starts = np.cumsum([0, *selection.lengths])
            steps = measured - starts[np.searchsorted(starts, measured, side="right") - 1]
            if not (steps >= shortest - 1).any():
                raise InvalidInput(
                    f"Column {name!r} has no value in any row that can be trained on. Fill in "
                    "its gaps, or choose another target.",
                    f"/targets/{index}",
                )
    share = request.training.validation
    searches = request.search or (isinstance(request.network, Auto) and not continues)
    if (share or searches) and rows - max(1, round(share * rows)) < shortest:
        mend = "set `validation` to 0" if share else "train one `mlp` or `narx` network"
        raise InvalidInput(
            f"Too few rows ({rows}) to hold some out and train on the rest. Add rows, or {mend}.",
            "/training/validation" if share else "/data",
        )
