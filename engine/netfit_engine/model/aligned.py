"""Predictions on a table, with one row of the result for each row of the table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import match_columns
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.data.selection import select_rows
from netfit_engine.data.table import Table
from netfit_engine.model.ensemble import measurements_needed
from netfit_engine.model.forecasts import warm_rows
from netfit_engine.model.model import Label
from netfit_engine.model.predict import Predictor, name_unfamiliar
from netfit_engine.model.query import Prediction, Query
from netfit_engine.model.start import check_warmup, finite_state

Piece = tuple[Ints, Prediction]
"""Rows of the table, and their prediction."""


@np.errstate(all="ignore")
def predict_table(predictor: Predictor, query: Query, roles: ColumnRoles) -> Prediction:
    """Warm-up rows and rows with a missing input hold NaN, and None as their label.

    A dynamic model starts afresh in each unbroken run of time steps: from `initial` if that is
    given, and otherwise from the run's first measured rows. `history` and `state` lead into the
    first run only.
    """
    table, model = query.inputs, predictor.model
    if not isinstance(table, Table) or query.steps is not None:
        return predictor.predict(query)
    predictor.check_rows(table.rows, "")
    predictor.check_result(table.rows, predictor.numbers_per_row(signals=query.signals))
    inputs = predictor.inputs.encode(table, "", allow_missing=True)
    notices = predictor.range_notices(inputs)
    complete = np.flatnonzero(~np.isnan(inputs).any(axis=1))
    if not len(complete):
        raise InvalidInput("No row has a value for every input. Fill in the gaps.")
    if gaps := table.rows - len(complete):
        notices.append(f"{gaps:,} rows have a missing input, and so no prediction.")
    if model.is_dynamic:
        pieces = list(_dynamic_pieces(predictor, query, table, roles, inputs, notices))
    else:
        state = predictor.starter.state_for(query, inputs, notices)
        pieces = [(complete, predictor.run(inputs[complete], state, signals=query.signals))]
    if not pieces:
        raise InvalidInput(
            "No row is left to predict after the warm-up. Use a shorter `warmup`, longer data, "
            "or `initial`.",
            "/warmup",
        )
    prediction = _aligned(pieces, table.rows)
    if query.interval is not None:
        predictor.add_interval(prediction, query.interval, notices)
    name_unfamiliar(prediction, notices)
    prediction.notices = list(dict.fromkeys(notices)) or None
    return prediction


def _dynamic_pieces(
    predictor: Predictor,
    query: Query,
    table: Table,
    roles: ColumnRoles,
    inputs: Floats,
    notices: list[str],
) -> Iterator[Piece]:
    model, starter = predictor.model, predictor.starter
    starter.check_one_start(query)
    selection = select_rows([table], predictor.inputs.names, [], roles, dynamic=True)
    notices += selection.notes
    ends = np.cumsum(selection.lengths[:-1], dtype=int)
    runs = np.split(np.arange(table.rows)[selection.rows[0]], ends)
    is_led_into = query.history is not None or query.state is not None
    if is_led_into and not roles.time_column and np.isnan(inputs[0]).any():
        raise InvalidInput(
            "`history` and `state` lead into the first row, which has a missing input. Fill it in."
        )
    warms_up = query.warmup is not None or (model.needs_start and not query.initial)
    targets = None
    if warms_up and not (is_led_into and len(runs) == 1):
        targets = _measured_targets(predictor, table, is_led_into)
    warmup = model.min_history if query.warmup is None else query.warmup
    if targets is not None:
        check_warmup(model, warmup)

    skipped = 0
    for number, rows in enumerate(filter(len, runs)):
        if targets is None or (is_led_into and number == 0):
            start = query if number == 0 else Query(initial=query.initial)
            state = starter.state_for(start, inputs[rows[:1]], notices)
        else:
            past, rows = np.split(rows, [warm_rows(model, targets[rows], warmup)])
            skipped += len(past)
            state = finite_state(model, inputs[past], targets[past]) if len(rows) else None
        if len(rows):
            yield rows, predictor.run(inputs[rows], state, signals=query.signals)
    if skipped:
        notices.append(f"{skipped:,} rows were the warm-up, and so have no prediction.")


def _measured_targets(predictor: Predictor, table: Table, is_led_into: bool) -> Floats:
    try:
        match_columns(predictor.targets.names, table)
    except InvalidInput:
        if not measurements_needed(predictor.model):
            return np.full((table.rows, len(predictor.targets.scale)), np.nan)
        where = "after each gap and in each sequence" if is_led_into else "at the first row"
        history = "" if is_led_into else "give the measured past as `history`, "
        raise InvalidInput(
            f"This model is dynamic, so it needs a start {where}, and the data lacks the targets "
            f"to warm up on. Add the targets, measured in the first rows, {history}or set "
            "`initial` to steady or zero.",
            "/initial",
        ) from None
    return predictor.targets.encode(table, "", allow_missing=True)


def _aligned(pieces: Sequence[Piece], count: int) -> Prediction:
    rows = np.concatenate([rows for rows, _ in pieces])
    parts = [prediction for _, prediction in pieces]

    def spread(blocks: list[Floats]) -> Floats:
        values = np.full((count, *blocks[0].shape[1:]), np.nan)
        values[rows] = np.concatenate(blocks)
        return values

    whole = replace(parts[0], outputs=spread([p.outputs for p in parts]), state=parts[-1].state)
    if whole.novelty is not None:
        whole.novelty = spread([p.novelty for p in parts if p.novelty is not None])
    if whole.labels is not None:
        labels: list[Label | None] = [None] * count
        for row, label in zip(rows, (x for p in parts for x in p.labels or ()), strict=True):
            labels[row] = label
        whole.labels = labels
    if whole.signals is not None:
        whole.signals = [
            replace(same[0], values=spread([signal.values for signal in same]))
            for same in zip(*(p.signals or () for p in parts), strict=True)
        ]
    return whole
