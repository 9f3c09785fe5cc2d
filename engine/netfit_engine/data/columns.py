"""A column through several tables, and whether its values can be used."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import (
    Coding,
    NumberCoding,
    match_columns,
    refuse_other_unit,
    refuse_stray_word,
)
from netfit_engine.data.table import Column, ColumnSummary, Table
from netfit_engine.data.units import same_unit


def named(name: str, tables: Sequence[Table], pointer: str = "") -> list[Column]:
    """The column of that name in each table."""
    columns = []
    for number, table in enumerate(tables, 1):
        if (column := table.columns.get(name)) is None:
            with in_dataset(number, tables):
                column = table.columns[match_columns([name], table, pointer)[0]]
        columns.append(column)
    return columns


@contextmanager
def in_dataset(number: int, tables: Sequence[Table]) -> Iterator[None]:
    """Say which of several datasets an error is about."""
    try:
        yield
    except InvalidInput as error:
        if len(tables) == 1:
            raise
        raise InvalidInput(f"Dataset {number}: {error}", error.pointer) from None


def holds_text(columns: Sequence[Column]) -> bool:
    return any(column.summary.type == "text" for column in columns)


def unit_of(columns: Sequence[Column]) -> str | None:
    return next((column.summary.unit for column in columns if column.summary.unit), None)


def check_values(
    name: str, tables: Sequence[Table], pointer: str, known: Coding | None = None
) -> None:
    """Refuse a column that is empty or ambiguous. `known` is a model's coding for it."""
    filled = []
    for number, column in enumerate(named(name, tables, pointer), 1):
        with in_dataset(number, tables):
            refuse_stray_word(column, pointer)
            _refuse_suspect_value(column.summary, known, pointer)
            if known:
                refuse_other_unit(known, column, pointer)
        if column.summary.missing < tables[number - 1].rows:
            filled.append(column.summary.type)
    unit = unit_of(columns := named(name, tables))
    if others := [c.summary.unit for c in columns if not same_unit(unit, c.summary.unit)]:
        raise InvalidInput(
            f"Column {name!r} is in {unit} in one dataset and in {others[0]} in another. Convert "
            "them to one unit.",
            pointer,
        )
    if not filled:
        raise InvalidInput(f"Column {name!r} has no values. Choose another column.", pointer)
    if len(set(filled)) > 1 and known is None:
        raise InvalidInput(
            f"Column {name!r} has the type {' in one dataset and '.join(sorted(set(filled)))} in "
            "another. Give it one type in all of them.",
            pointer,
        )


def _refuse_suspect_value(summary: ColumnSummary, known: Coding | None, pointer: str) -> None:
    value = summary.suspect_value
    if value is None or (isinstance(known, NumberCoding) and known.has_seen(value)):
        return
    raise InvalidInput(
        f"Column {summary.name!r} repeats the value {value:.15g}, unlike its other values. "
        f"Read the file again with the option missing={value:.15g} if it marks missing "
        f"readings, or with real={value:.15g} if it is a real one. In inline data, a "
        "missing reading is null.",
        pointer,
    )
