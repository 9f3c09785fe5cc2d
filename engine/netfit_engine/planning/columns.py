"""Which columns a job reads, and whether they can be trained on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from netfit_engine.encoding import Coding, NumberCoding, listing, match_columns, refuse_stray_word
from netfit_engine.errors import InvalidInput
from netfit_engine.limits import Limits
from netfit_engine.planning.plan import LeftOut
from netfit_engine.spec import Auto, ColumnRoles, FitRequest, Mlp
from netfit_engine.table import Column, ColumnSummary, Table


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


def choose_columns(
    request: FitRequest, roles: ColumnRoles, tables: Sequence[Table]
) -> tuple[list[str], list[str], list[LeftOut]]:
    """The inputs and targets, spelled as in the first table, and the columns passed over."""
    if not request.targets:
        names = listing(list(tables[0].columns))
        raise InvalidInput(f"List the columns to predict in `targets`, from {names}.", "/targets")
    used: dict[str, str] = {}

    def claim(name: str, use: str, pointer: str) -> str:
        name = named(name, tables, pointer)[0].summary.name
        if name in used:
            twice = f"twice in `{use}`" if used[name] == use else f"in `{used[name]}` and `{use}`"
            raise InvalidInput(f"Column {name!r} is named {twice}. Name it once.", pointer)
        used[name] = use
        return name

    for role, name in roles:
        if name is not None:
            claim(name, role, f"/data/{role}")
    targets = [claim(name, "targets", f"/targets/{i}") for i, name in enumerate(request.targets)]
    if request.inputs is not None:
        inputs = [claim(name, "inputs", f"/inputs/{i}") for i, name in enumerate(request.inputs)]
        return inputs, targets, []
    others = [name for name in tables[0].columns if name not in used]
    inputs, left_out = _default_inputs(others, tables, request)
    return inputs, targets, left_out


def _default_inputs(
    names: list[str], tables: Sequence[Table], request: FitRequest
) -> tuple[list[str], list[LeftOut]]:
    summaries = {name: [c.summary for c in named(name, tables, "/inputs")] for name in names}
    reasons = {name: _why_no_input(summaries[name], tables) for name in names}
    if all(reasons.values()):
        # Dates beside a target are a series, unless the network is static.
        network = request.network
        static = isinstance(network, Mlp) or network == Auto(dynamic=False)
        for reason in (_INDEX, _TIMESTAMP) if static else (_INDEX,):
            if candidates := [name for name in names if reasons[name] == reason]:
                reasons[candidates[-1]] = None
                break
    left_out = [LeftOut(column=name, reason=reason) for name, reason in reasons.items() if reason]
    first = {summary.name for others in summaries.values() for summary in others}
    spare = {name for table in tables[1:] for name in table.columns} - tables[0].columns.keys()
    left_out += [
        LeftOut(column=name, reason="The first dataset does not have it.")
        for name in sorted(spare - first)
    ]
    return [name for name in names if not reasons[name]], left_out


_INDEX = "It only numbers or names the rows. List it in `inputs` to use it."
_TIMESTAMP = "It is a timestamp. List it in `inputs` to use it."


def _why_no_input(summaries: list[ColumnSummary], tables: Sequence[Table]) -> str | None:
    if sum(summary.missing for summary in summaries) == sum(table.rows for table in tables):
        return "It has no values."
    if any(summary.type == "time" for summary in summaries):
        return _TIMESTAMP
    return _INDEX if all(summary.is_index for summary in summaries) else None


def is_text(columns: Sequence[Column]) -> bool:
    return any(column.summary.type == "text" for column in columns)


def check_values(
    name: str, tables: Sequence[Table], pointer: str, known: Coding | None = None
) -> None:
    """Refuse a column that is empty or ambiguous. `known` is a model's coding for it."""
    filled = []
    for number, column in enumerate(named(name, tables, pointer), 1):
        with in_dataset(number, tables):
            refuse_stray_word(column, pointer)
            _refuse_suspect_value(column.summary, known, pointer)
        if column.summary.missing < tables[number - 1].rows:
            filled.append(column.summary.type)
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
        f"Column {summary.name!r} repeats the value {value:.15g}, far from its other values. "
        f"Upload the file again with the option missing={value:.15g} if it marks missing "
        f"readings, or with real={value:.15g} if it is a real one. In inline data, a "
        "missing reading is null.",
        pointer,
    )


def check_category_count(name: str, count: int, limits: Limits, pointer: str) -> None:
    limits.check(
        "max_categories",
        count,
        found=f"Column {name!r} has {count:,} categories",
        mend="Merge the rare ones, list `inputs` and `targets` without it",
        pointer=pointer,
    )
