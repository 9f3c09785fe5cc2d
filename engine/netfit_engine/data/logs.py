"""Tables as logs: the columns that time them, and the clock to read them by."""

from collections.abc import Sequence
from contextlib import suppress

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.clock import Clock
from netfit_engine.data.columns import check_values, named
from netfit_engine.data.encoding import refuse_stray_word
from netfit_engine.data.roles import DataOptions
from netfit_engine.data.table import Table
from netfit_engine.data.timeline import POINTER, Channel, Log, arrange
from netfit_engine.data.times import Times, holds_dates
from netfit_engine.data.units import same_unit


def spelled(name: str | None, tables: Sequence[Table]) -> str | None:
    """The name as the first table has it, if every table has such a column."""
    with suppress(InvalidInput):
        return name and named(name, tables)[0].summary.name
    return None


def only_timestamps(tables: Sequence[Table]) -> str | None:
    """The name of the tables' one column of times, if they have just one."""
    names = [name for name, column in tables[0].columns.items() if column.summary.type == "time"]
    if len(names) != 1 or not spelled(names[0], tables):
        return None
    pairs = zip(named(names[0], tables), tables, strict=True)
    are_filled = (c.summary.type == "time" and 2 * c.summary.missing < t.rows for c, t in pairs)
    return names[0] if all(are_filled) else None


def with_found_columns(
    roles: DataOptions, kept: Clock, tables: Sequence[Table], used: Sequence[str]
) -> DataOptions:
    """The roles that a model was trained with fill those not named, where the tables have them.

    Failing that, the one column of timestamps gives the time, if it puts the rows in one order.
    """
    taken = {spelled(name, tables) for name in (*used, *roles.columns().values())}
    for role in ("sequence_column", "time_column"):
        if getattr(roles, role) is None and (name := spelled(getattr(kept, role), tables)):
            roles = roles if name in taken else roles.replace(**{role: name})
    if roles.time_column or (name := only_timestamps(tables)) is None or name in taken:
        return roles
    found = roles.replace(time_column=name)
    try:
        clock = clock_for(found, kept, tables)
        for table in tables:
            arrange(log_of(table, clock, [n for n in used if spelled(n, [table])], []))
    except InvalidInput:
        return roles
    return found


def clock_for(roles: DataOptions, kept: Clock, tables: Sequence[Table]) -> Clock:
    """`kept` is that of a trained model, or else an empty one."""
    changes = roles.model_dump(include={"step", "time_zone", "max_hold"}, exclude_none=True)
    changes |= roles.model_dump(include={"time_column", "sequence_column"})
    if roles.sequence_column:
        named(roles.sequence_column, tables, "/data/sequence_column")
    if roles.time_column:
        changes |= _kind_of_times(roles.time_column, kept, tables)
    clock = kept.replace(**changes)
    if kept.step and clock.step != kept.step:
        raise InvalidInput(
            f"The initial model's step is {kept.text_of(kept.step)}. Remove `step`, or train a new "
            "model.",
            "/data/step",
        )
    if roles.step and not (roles.time_column or kept.step):
        raise InvalidInput("`step` needs the time of each row. Name a `time_column`.", "/data/step")
    for field, is_set in (("step", isinstance(roles.step, str)), ("time_zone", roles.time_zone)):
        if is_set and not clock.dates:
            raise InvalidInput(
                f"This `{field}` needs a `time_column` of dates. Name one, or remove it.",
                f"/data/{field}",
            )
    return clock


def _kind_of_times(name: str, kept: Clock, tables: Sequence[Table]) -> dict[str, object]:
    summaries = [column.summary for column in named(name, tables, POINTER)]
    if any(summary.type == "text" for summary in summaries):
        raise InvalidInput(
            f"Column {name!r} must hold numbers or timestamps to be the `time_column`.", POINTER
        )
    check_values(name, tables, POINTER)
    dates, unit = holds_dates(summaries[0]), summaries[0].unit
    if not kept.step:
        return {"dates": dates, "unit": unit}
    own, models = "s" if dates else unit, "s" if kept.dates else kept.unit
    lacks_dates = isinstance(kept.step, str) and not dates
    if lacks_dates or not same_unit(own, models) or (dates and not models):
        found = "timestamps" if dates else f"numbers in {unit}" if unit else "numbers"
        raise InvalidInput(
            f"Column {name!r} holds {found}, and the model's step is {kept.text_of(kept.step)}, "
            f"from {'timestamps' if kept.dates else 'numbers'}. Give the times as in training.",
            POINTER,
        )
    return {}


def times_in(table: Table, clock: Clock) -> Times | None:
    if (name := spelled(clock.time_column, [table])) is None:
        return None
    column = table.columns[name]
    return None if column.summary.type == "text" else Times.of(column)


def log_of(table: Table, clock: Clock, inputs: Sequence[str], targets: Sequence[str]) -> Log:
    def channels(names: Sequence[str]) -> list[Channel]:
        return [Channel.of(named(name, [table])[0]) for name in names]

    times, recordings = times_in(table, clock), None
    if name := spelled(clock.sequence_column, [table]):
        refuse_stray_word(table.columns[name], "/data/sequence_column")
        recordings = table.columns[name].load_values()
    times = times and times.in_zone(clock.time_zone)
    return Log(table.rows, channels(inputs), channels(targets), times, recordings)
