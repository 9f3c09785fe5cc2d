"""Which columns a job reads, and whether it classifies."""

from collections.abc import Sequence
from typing import NamedTuple

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.columns import check_values, holds_text, named
from netfit_engine.data.encoding import Coding, listing, match_columns
from netfit_engine.data.logs import spelled
from netfit_engine.data.roles import ColumnRoles, DataOptions
from netfit_engine.data.samples import Task
from netfit_engine.data.selection import LeftOut
from netfit_engine.data.table import ColumnSummary, Table
from netfit_engine.model.model import Model
from netfit_engine.planning.request import Auto, FitRequest

_INDEX = "It only numbers or names the rows. List it in `inputs` to use it."
_TIMESTAMP = "It is a timestamp. List it in `inputs` to use it."
_NEARLY_EMPTY = "It is nearly empty. List it in `inputs` to use it."
_SPARSE = 0.1


class Columns(NamedTuple):
    """Names are spelled as in the first table."""

    inputs: list[str]
    targets: list[str]
    task: Task
    left_out: list[LeftOut]


def with_named_columns(
    request: FitRequest, roles: DataOptions, tables: Sequence[Table]
) -> tuple[FitRequest, DataOptions]:
    """A network may name its own columns. A request can then only put them in another order."""
    present = list(tables[0].columns)
    own = None if isinstance(request.network, Auto) else request.network.named_columns(present)
    if own is None:
        return request, roles
    for field, names in (("inputs", own.inputs), ("targets", own.targets)):
        given, names = getattr(request, field), match_columns(names, tables[0], "/network")
        if given is None:
            request = request.replace(**{field: names})
        elif sorted(match_columns(given, tables[0], f"/{field}")) != sorted(names):
            raise InvalidInput(
                f"The network's {field} are {listing(names) or 'none'}. Remove `{field}`, or list "
                "those columns.",
                f"/{field}",
            )
        for name in names:
            if holds_text(named(name, tables, "/network")):
                raise InvalidInput(
                    f"Column {name!r} holds text, and this network reads only numbers. Give a "
                    "column of numbers, such as 0 and 1.",
                    "/network",
                )
            if field == "inputs" and name == spelled(roles.time_column, tables):
                raise InvalidInput(
                    f"Column {name!r} is the `time_column`, so it cannot be an input. Write `time` "
                    "for the time since the sequence began, or remove `time_column`.",
                    "/data/time_column",
                )
    if own.time and not roles.time_column:
        roles = roles.replace(time_column=own.time)
    return request, roles


def choose_columns(
    request: FitRequest, roles: ColumnRoles, tables: Sequence[Table], initial: Model | None
) -> Columns:
    if initial:
        request = request.replace(
            inputs=_continued("inputs", request.inputs, initial.inputs, tables[0]),
            targets=_continued("targets", request.targets, initial.targets, tables[0]),
        )
    inputs, targets, left_out = _named_columns(request, roles, tables)
    known = iter((*initial.inputs, *initial.targets) if initial else ())
    for field, names in (("inputs", inputs), ("targets", targets)):
        for index, name in enumerate(names):
            pointer = f"/{field}/{index}" if field in request.model_fields_set else "/data"
            check_values(name, tables, pointer, next(known, None))
    return Columns(inputs, targets, _task(request.task, targets, tables, initial), left_out)


def _continued(
    field: str, given: list[str] | None, codings: Sequence[Coding], table: Table
) -> list[str]:
    """The initial model's columns, which a request may only repeat."""
    names = [coding.name for coding in codings]
    if given is None:
        try:
            match_columns(names, table)
        except InvalidInput as error:
            raise InvalidInput(
                f"{error} Or list the data's own columns in `{field}`, in the order of the initial "
                f"model's: {listing(names)}.",
                f"/{field}",
            ) from None
    if given is None or sorted(given) == sorted(names):
        return names
    # Pairs, matrices and pyrenn's files have no names of their own, so they match by position.
    renamed = set(given).symmetric_difference(names)
    in_place = all(a == b or {a, b} <= renamed for a, b in zip(given, names, strict=False))
    if len(given) == len(names) and in_place and not table.columns.keys() >= set(names):
        return given
    raise InvalidInput(
        f"The initial model's {field} are {listing(names) or 'none'}. Remove `{field}`, or list "
        "those columns.",
        f"/{field}",
    )


def _named_columns(
    request: FitRequest, roles: ColumnRoles, tables: Sequence[Table]
) -> tuple[list[str], list[str], list[LeftOut]]:
    """The inputs, the targets and the columns passed over."""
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

    for role, name in roles.columns().items():
        claim(name, role, f"/data/{role}")
    targets = [claim(name, "targets", f"/targets/{i}") for i, name in enumerate(request.targets)]
    if request.inputs is not None:
        inputs = [claim(name, "inputs", f"/inputs/{i}") for i, name in enumerate(request.inputs)]
        return inputs, targets, []
    others = [name for name in tables[0].columns if name not in used]
    inputs, left_out = _default_inputs(others, targets, tables, request, roles)
    return inputs, targets, left_out


def _default_inputs(
    names: list[str],
    targets: list[str],
    tables: Sequence[Table],
    request: FitRequest,
    roles: ColumnRoles,
) -> tuple[list[str], list[LeftOut]]:
    summaries = {name: [c.summary for c in named(name, tables, "/inputs")] for name in names}
    reasons = {name: _why_no_input(summaries[name], tables) for name in names}
    network = request.network
    dynamic = network.dynamic if isinstance(network, Auto) else network.is_dynamic
    holds = bool(roles.time_column) if dynamic is None else dynamic
    rows = sum(table.rows for table in tables)
    measured = max(rows - sum(c.summary.missing for c in named(n, tables)) for n in targets)
    for name in names:
        if not reasons[name] and _is_nearly_empty(summaries[name], rows, measured, holds=holds):
            reasons[name] = _NEARLY_EMPTY
    if all(reasons.values()):
        # Dates beside a target are a series, unless the network is static.
        for reason in (_INDEX, _TIMESTAMP) if dynamic is False else (_INDEX,):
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


def _why_no_input(summaries: list[ColumnSummary], tables: Sequence[Table]) -> str | None:
    if sum(summary.missing for summary in summaries) == sum(table.rows for table in tables):
        return "It has no values."
    if any(summary.type == "time" for summary in summaries):
        return _TIMESTAMP
    return _INDEX if all(summary.is_index for summary in summaries) else None


def _is_nearly_empty(
    summaries: list[ColumnSummary], rows: int, measured: int, *, holds: bool
) -> bool:
    """Where inputs are held, a sparse column that moves between values is logged on change."""
    filled = rows - sum(summary.missing for summary in summaries)
    if not holds:
        return filled < _SPARSE * measured
    labels = max(summary.distinct or 0 for summary in summaries)
    extremes = {value for summary in summaries for value in (summary.min, summary.max)} - {None}
    changes = 2 <= labels <= filled / 2 if labels else len(extremes) > 1 and filled > 2
    return filled < _SPARSE * min(rows, 10 * measured) and not changes


def _task(
    asked: Task | None, targets: list[str], tables: Sequence[Table], initial: Model | None
) -> Task:
    if initial:
        task: Task = "classification" if initial.classes else "regression"
        if asked not in (None, task):
            raise InvalidInput(f"The initial model is for {task}. Remove `task`.", "/task")
        return task
    text = [name for name in targets if holds_text(named(name, tables))]
    if text and asked == "regression":
        raise InvalidInput(
            f"Column {text[0]!r} holds text, which can only be classified. Remove `task`.", "/task"
        )
    if not text and asked != "classification":
        return "regression"
    if len(targets) > 1:
        raise InvalidInput(
            f"A classifier has one target, whose values are the classes, but there are "
            f"{len(targets)}. Train {(text or targets)[0]!r} in a job of its own.",
            "/targets",
        )
    return "classification"
