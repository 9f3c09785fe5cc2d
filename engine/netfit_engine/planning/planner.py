"""Checks a request against its data and the limits, in one pass: columns, method, rows, cost."""

from collections.abc import Sequence

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.roles import DataOptions
from netfit_engine.data.table import Table
from netfit_engine.model.model import Model
from netfit_engine.planning.calendar import calendar_use, checked_use
from netfit_engine.planning.codings import range_notes, signal_counts
from netfit_engine.planning.columns import choose_columns, with_named_columns
from netfit_engine.planning.cost import DataSize, check_data_memory, costed
from netfit_engine.planning.duration import expected_seconds
from netfit_engine.planning.method import check_shared_columns, choose_method
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.request import FitRequest
from netfit_engine.planning.rows import choose_rows
from netfit_engine.planning.screening import choose_screening


def make_plan(
    request: FitRequest,
    roles: DataOptions,
    tables: Sequence[Table],
    initial: Model | None,
    limits: Limits,
) -> Plan:
    """Raises InvalidInput, with a pointer into the job request, for a job that could not run."""
    _check_size(tables, limits)
    if not initial:
        request, roles = with_named_columns(request, roles, tables)
    columns = choose_columns(request, roles, tables, initial)
    draft = choose_method(request, columns, roles, initial, limits)
    check_shared_columns(draft, list(tables[0].columns))
    check_data_memory(columns, tables, limits, dynamic=draft.dynamic)
    if roles.feedback and not (draft.dynamic and columns.inputs and columns.task == "regression"):
        raise InvalidInput(
            "`feedback` is for a dynamic model of numbers that has inputs. Remove it.",
            "/data/feedback",
        )
    calendar = calendar_use(request, roles, initial)
    roles, clock, selection = choose_rows(draft, columns, roles, tables, initial, calendar, limits)
    calendar = checked_use(calendar, clock, tables, initial)
    widths = signal_counts(columns, tables, selection, initial, limits)
    size = DataSize(selection.total, len(selection.lengths), draft.training.horizon)
    method, memory = costed(draft, initial, widths, size, limits)
    notes = selection.notes + range_notes(method, columns.targets, tables)
    screening = choose_screening(draft, columns.task, widths, selection.total, limits)
    plan = Plan(
        inputs=columns.inputs,
        targets=columns.targets,
        task=columns.task,
        preset=request.preset,
        method=method,
        roles=roles,
        clock=clock,
        dynamic=draft.dynamic,
        left_out=columns.left_out + selection.left_out,
        memory_bytes=max(memory.bytes, screening.memory_bytes),
        max_threads=memory.max_threads,
        expected_seconds=expected_seconds(method, initial, widths, selection.total),
        notes=list(dict.fromkeys([*notes, *screening.notes])),
        shortest_sequence=draft.shortest_sequence,
        screens=screening.memory_bytes > 0,
        calendar=calendar,
    )
    # Through its own dump, so the plan is the same before and after it is stored.
    return Plan.model_validate(plan.model_dump())


def _check_size(tables: Sequence[Table], limits: Limits) -> None:
    rows = sum(table.rows for table in tables)
    if not rows:
        raise InvalidInput("The data has no rows.", "/data")
    columns = max(len(table.columns) for table in tables)
    for unit, count in (("rows", rows), ("columns", columns)):
        found, mend = f"The data has {count:,} {unit}", f"Use fewer {unit}"
        limits.check(f"max_{unit}", count, found=found, mend=mend, pointer="/data")
