"""The rows that a job trains on. Data that is too short or too full of gaps is refused."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter

import numpy as np

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.clock import Clock
from netfit_engine.data.columns import named
from netfit_engine.data.logs import clock_for, spelled, with_found_columns
from netfit_engine.data.pace import seconds_of
from netfit_engine.data.roles import DataOptions
from netfit_engine.data.selection import Selection, select_rows
from netfit_engine.data.table import Table
from netfit_engine.data.times import holds_dates
from netfit_engine.families.family import Family, StepsNeeded
from netfit_engine.families.state_space import StateSpace
from netfit_engine.model.model import Model
from netfit_engine.planning.calendar import static_clock
from netfit_engine.planning.columns import Columns
from netfit_engine.planning.grid import blaming
from netfit_engine.planning.method import Draft
from netfit_engine.planning.plan import CalendarUse, Plan, family_of
from netfit_engine.planning.request import Auto
from netfit_engine.training.schedules.state_space import fitted_warmup


def choose_rows(
    draft: Draft,
    columns: Columns,
    roles: DataOptions,
    tables: Sequence[Table],
    initial: Model | None,
    calendar: CalendarUse,
    limits: Limits,
) -> tuple[DataOptions, Clock, Selection]:
    """The options with their defaults filled in, the clock for the model to keep, and the rows."""
    if draft.dynamic:
        used = [*columns.inputs, *columns.targets]
        roles = with_found_columns(roles, initial.clock if initial else Clock(), tables, used)
    else:
        _refuse_time_options(roles if calendar == "never" else roles.replace(time_zone=None))
    family = family_of(draft.network)
    select = partial(
        training_rows,
        initial=initial,
        dynamic=draft.dynamic,
        shortest=draft.shortest_sequence,
        continuous=bool(family and family.is_continuous and roles.time_column),
    )
    selection = select(tables, columns, roles)
    clock = selection.clock or Clock()
    if selection.gaps_with_a_change and selection.is_even and family and not family.is_anchored:
        # In an even log these are outages. Predictions, which cannot start afresh, still hold.
        roles = roles.replace(max_hold=max(clock.longest_gap or 0, *(clock.holds or [0])))
        selection = select(tables, columns, roles)
        selection.notes.append(
            "The log has long gaps in which the inputs moved, so the fit starts afresh after each. "
            "If they were held through those, set a `max_hold` that spans them."
        )
    _check_rows(draft, columns, tables, selection)
    name, lost = max(selection.incomplete.items(), key=itemgetter(1), default=("", 0))
    if lost > selection.total:
        selection.notes.append(
            f"Column {name!r} has no value in {lost:,} rows, which leaves {selection.total:,} to "
            "train on. List `inputs` without it to use more of them."
        )
    for point, _ in draft.needs:
        if tried := family_of(point.network):
            with blaming(point.values):
                tried.check_step(seconds_of(clock.step or 1.0), limits)
    if clock.step and roles.time_column:
        roles = roles.replace(step=clock.step)
    if not draft.dynamic and calendar == "always":
        clock = static_clock(roles, initial.clock if initial else Clock(), tables)
    elif not draft.dynamic and (time := spelled(roles.time_column, tables)):
        clock = Clock(time_column=time, dates=holds_dates(tables[0].columns[time].summary))
        clock = static_clock(roles, clock, tables) if roles.time_zone else clock
    return roles, clock, selection


def training_rows(
    tables: Sequence[Table],
    columns: Columns | Plan,
    roles: DataOptions,
    initial: Model | None,
    *,
    dynamic: bool,
    shortest: int,
    continuous: bool,
    timed_by: Clock | None = None,
) -> Selection:
    kept = initial.clock if initial else Clock(continuous=continuous)
    clock = clock_for(roles, kept, tables) if dynamic else None
    inputs, targets, weight = columns.inputs, columns.targets, roles.weight_column
    return select_rows(
        tables,
        inputs,
        targets,
        weight,
        clock,
        shortest=shortest,
        is_training=True,
        timed_by=timed_by,
    )


def _refuse_time_options(roles: DataOptions) -> None:
    for field in ("step", "time_zone", "max_hold"):
        if getattr(roles, field) is not None:
            raise InvalidInput(
                f"`{field}` is for a dynamic model, whose rows are time steps. Remove it, or name "
                "a `time_column` and use `auto`, `narx` or `state_space`.",
                f"/data/{field}",
            )


def _check_rows(
    draft: Draft, columns: Columns, tables: Sequence[Table], selection: Selection
) -> None:
    shortest = draft.shortest_sequence
    if draft.dynamic and selection.longest:
        _check_length(draft, selection)
    if not selection.total:
        raise InvalidInput(
            "No row is left to train on. Fill in the gaps, or list `inputs` without the columns "
            "that have them." + _omissions(selection),
            "/data",
        )
    _check_targets(columns.targets, tables, selection, shortest)
    if draft.dynamic and columns.task == "regression":
        _check_warmup(draft, columns, tables, selection)
    rows, share = selection.total, draft.training.validation
    holds_out = share or isinstance(draft.network, Auto) or draft.values
    if holds_out and rows - max(1, round(share * rows)) < shortest:
        mend = "set `validation` to 0" if share else "train one `mlp` or `narx` network"
        raise InvalidInput(
            f"Too few rows ({rows}) to hold some out and train on the rest. Add rows, or {mend}."
            + _omissions(selection),
            "/training/validation" if share else "/data",
        )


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


def _check_warmup(
    draft: Draft, columns: Columns, tables: Sequence[Table], selection: Selection
) -> None:
    """Some sequence must measure every target for a start, and then measure more to be scored."""
    warmup, needed = _history_needed(draft, columns, min(selection.lengths))
    targets = [named(name, tables) for name in columns.targets]
    if not needed or not any(column.summary.missing for parts in targets for column in parts):
        return
    stops = np.cumsum(selection.lengths)
    starts = stops - selection.lengths
    measured = [np.flatnonzero(~np.isnan(selection.values(parts))) for parts in targets]
    scored_from = starts + warmup
    for steps in measured:
        enough = np.append(steps, stops[-1]).take(
            np.searchsorted(steps, starts) + needed - 1, mode="clip"
        )
        scored_from = np.maximum(scored_from, enough + 1)
    if not any(
        (np.searchsorted(s, stops) > np.searchsorted(s, scored_from)).any() for s in measured
    ):
        index = int(np.argmin([len(steps) for steps in measured]))
        raise InvalidInput(
            f"Column {columns.targets[index]!r} is measured too seldom. The network starts from "
            f"{warmup:,} or more steps that measure each target {needed:,} or more times, and no "
            "unbroken sequence has a measurement after that. Fill in its gaps, or use more data.",
            f"/targets/{index}",
        )


def _history_needed(draft: Draft, columns: Columns, shortest: int) -> tuple[int, int]:
    """The steps of history that the model will need, and the measurements among them."""
    networks = [point.network for point, _ in draft.needs if point.training.history != "zero"]
    if isinstance(draft.network, Auto):
        return fitted_warmup(draft.shortest_sequence - 1, 0, shortest), 1
    warmup, needed = draft.shortest_sequence - 1, 0
    for network in networks:
        if isinstance(network, Family):
            dynamics = network.dynamics(len(columns.inputs), len(columns.targets))
            needed = max(needed, dynamics.output_lags)
        if isinstance(network, StateSpace):
            warmup = max(warmup, fitted_warmup(network.states, network.input_delay, shortest))
            needed = max(needed, 1)
    return warmup, needed
