"""Predictions on a table, with one row of the result for each row of the table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.clock import Clock
from netfit_engine.data.encoding import match_columns
from netfit_engine.data.logs import (
    clock_for,
    log_of,
    only_timestamps,
    spelled,
    times_in,
    with_found_columns,
)
from netfit_engine.data.roles import ColumnRoles, DataOptions
from netfit_engine.data.selection import unused_clock_notes
from netfit_engine.data.table import Table
from netfit_engine.model.course import Signals, counted_from, course_of, with_calendar
from netfit_engine.model.ensemble import measurements_needed
from netfit_engine.model.forecasts import warm_rows
from netfit_engine.model.model import Label, Model
from netfit_engine.model.predict import Predictor, name_unfamiliar
from netfit_engine.model.query import Prediction, Query
from netfit_engine.model.start import NO_PAST, Past, check_warmup, finite_state

Piece = tuple[Ints, Prediction]
"""Rows of the table or, for a dynamic model, steps; and their prediction."""


@np.errstate(all="ignore")
def predict_table(predictor: Predictor, query: Query, roles: ColumnRoles) -> Prediction:
    """Warm-up rows and rows with an input that cannot be held are NaN, and None as their label.

    A dynamic model starts afresh in each unbroken run of time steps: from `initial` if that is
    given, and otherwise from the run's first measured rows. `history` and `state` lead into the
    first run only.
    """
    table, model = query.inputs, predictor.model
    clock = _clock(model, query, roles)
    if not isinstance(table, Table) or query.steps is not None:
        return predictor.predict(query, clock)
    predictor.check_rows(table.rows, "")
    predictor.check_result(table.rows, predictor.numbers_per_row(signals=query.signals))
    inputs = predictor.inputs.encode(table, "", allow_missing=True)
    notices = predictor.range_notices(inputs)
    times = times_in(table, clock)
    if query.start is not None:
        times = counted_from(query.start, table.rows, clock, times)
    past = predictor.starter.past_of(query, clock, notices, times)
    if model.is_dynamic:
        notices += unused_clock_notes(table, clock)
        sent = Signals(inputs, None, times, log_of(table, clock, [], []).recordings)
        prediction = _dynamic(predictor, query, table, clock, sent, past, notices)
    else:
        inputs = with_calendar(model, inputs, times)
        complete = np.flatnonzero(~np.isnan(inputs).any(axis=1))
        _note_gaps(len(complete), table.rows, notices)
        piece = complete, predictor.run(inputs[complete], None, query)
        prediction = _joined(predictor, query, [piece], table.rows, notices)
        prediction.times = times
    name_unfamiliar(prediction, notices)
    prediction.notices = list(dict.fromkeys(notices)) or None
    return prediction


def _clock(model: Model, query: Query, roles: ColumnRoles) -> Clock:
    table = query.inputs if query.steps is None else query.history and query.history.outputs
    if not isinstance(table, Table):
        return model.clock
    options = DataOptions(**dict(roles), max_hold=query.max_hold)
    names = [coding.name for coding in (*model.inputs, *model.targets)]
    if not model.is_dynamic:
        named = spelled(roles.time_column or model.clock.time_column, [table])
        return Clock(time_column=named or only_timestamps([table]))
    clock = clock_for(
        with_found_columns(options, model.clock, [table], names), model.clock, [table]
    )
    # The history may have the times that the table lacks.
    return clock.replace(time_column=clock.time_column or model.clock.time_column)


def _note_gaps(complete: int, rows: int, notices: list[str]) -> None:
    if not complete:
        raise InvalidInput("No row has a value for every input. Fill in the gaps.")
    if gaps := rows - complete:
        notices.append(f"{gaps:,} rows have a missing input or time, and so no prediction.")


def _dynamic(
    predictor: Predictor,
    query: Query,
    table: Table,
    clock: Clock,
    sent: Signals,
    past: Past,
    notices: list[str],
) -> Prediction:
    model, starter = predictor.model, predictor.starter
    is_led_into = query.history is not None or query.state is not None
    warms_up = query.warmup is not None or (model.needs_start and not query.initial)
    if warms_up and not is_led_into:
        if np.isnan(sent.inputs).all(axis=0).any():
            _note_gaps(0, table.rows, notices)
        sent = sent._replace(targets=_measured_targets(predictor, table, is_led_into))
        check_warmup(model, model.min_history if query.warmup is None else query.warmup)
    said: list[str] = []
    course = course_of(model, clock, sent, past.tail, said)
    if is_led_into and not course.follows_on:
        course.refuse_break("")
    if warms_up and is_led_into and len(course.runs) > 1:
        sent = sent._replace(targets=_measured_targets(predictor, table, is_led_into))
        course = course_of(model, clock, sent, past.tail, said := [])
    notices += said
    predictor.check_rows(max(len(course.inputs), 1), "")
    predictor.check_result(len(course.inputs), predictor.numbers_per_row(signals=query.signals))
    steps = course.row_steps()
    steps = np.arange(table.rows) if steps is None else steps
    is_usable = np.append(~np.isnan(course.inputs).any(axis=1), False)
    _note_gaps(complete := int(is_usable[steps].sum()), table.rows, notices)

    pieces: list[Piece] = []
    for number, run in enumerate(course.runs):
        inputs, warm = course.inputs[run.start : run.stop], 0
        if course.targets is None or (is_led_into and number == 0):
            start, before = (
                (query, past) if number == 0 else (Query(initial=query.initial), NO_PAST)
            )
            state = starter.state_for(start, before, inputs[:1], notices)
        else:
            targets = course.targets[run.start : run.stop]
            if query.warmup is not None:
                warm, rows = course.warm_up(run, query.warmup)
                steps[rows] = -1
            least = model.min_history if model.needs_start or query.warmup is None else 0
            if (warm := warm_rows(model, targets, max(warm, least))) >= len(run):
                continue
            state = finite_state(model, inputs[:warm], targets[:warm])
        prediction = predictor.run(inputs[warm:], state, query)
        if not pieces:
            tail = course.tail(run.start + warm) if warm else course.before
            tail.write_into(prediction.state_before)
        pieces.append((np.arange(run.start + warm, run.stop), prediction))
    if not pieces:
        raise InvalidInput(
            "No row is left to predict after the warm-up. Use a shorter `warmup`, longer data, "
            "or `initial`.",
            "/warmup",
        )
    prediction = _joined(predictor, query, pieces, len(course.inputs), notices).at_steps(steps)
    course.tail(int(pieces[-1][0][-1]) + 1).write_into(prediction.state)
    prediction.times = course.sent.times
    if skipped := complete - int((~np.isnan(prediction.outputs[:, 0])).sum()):
        notices.append(f"{skipped:,} rows were the warm-up, and so have no prediction.")
    return prediction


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


def _joined(
    predictor: Predictor, query: Query, pieces: Sequence[Piece], count: int, notices: list[str]
) -> Prediction:
    rows = np.concatenate([rows for rows, _ in pieces])
    parts = [prediction for _, prediction in pieces]

    def spread(blocks: list[Floats]) -> Floats:
        values = np.full((count, *blocks[0].shape[1:]), np.nan)
        values[rows] = np.concatenate(blocks)
        return values

    whole = replace(parts[0], outputs=spread([p.outputs for p in parts]), state=parts[-1].state)
    if whole.novelty is not None:
        whole.novelty = spread([p.novelty for p in parts if p.novelty is not None])
    if whole.error_sizes is not None:
        whole.error_sizes = spread([p.error_sizes for p in parts if p.error_sizes is not None])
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
    if query.interval is not None:
        predictor.add_interval(whole, query.interval, notices)
    return whole
