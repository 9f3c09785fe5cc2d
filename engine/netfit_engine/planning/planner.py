"""Check a request against its data and the limits, and fill in every default."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.encoding import CategoryCoding, listing, width
from netfit_engine.errors import InvalidInput
from netfit_engine.limits import Limits
from netfit_engine.model.model import Model
from netfit_engine.network.builders import build_graph
from netfit_engine.planning.codings import OUTPUT_RANGES, category_coding, check_encodable
from netfit_engine.planning.columns import (
    check_category_count,
    is_text,
    named,
)
from netfit_engine.planning.cost import checked_memory, default_restarts
from netfit_engine.planning.defaults import with_defaults
from netfit_engine.planning.enough import check_length, check_rows, shortest_sequence
from netfit_engine.planning.initial import is_dynamic
from netfit_engine.planning.options import refuse_ignored_options
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.rows import Selection, select_rows
from netfit_engine.planning.structure import (
    check_network,
    check_pyrenn_sizes,
    is_dynamic_network,
)
from netfit_engine.planning.variants import (
    Candidates,
    blaming,
    combinations,
    vary,
    with_checked_search,
)
from netfit_engine.spec import Auto, ColumnRoles, FitRequest, Layered, Mlp, Training
from netfit_engine.table import Table


def make_plan(
    request: FitRequest,
    roles: ColumnRoles,
    tables: Sequence[Table],
    initial: Model | None,
    limits: Limits,
) -> Plan:
    """Raises InvalidInput, with a pointer into the job request, for a job that could not run."""
    _check_size(tables, limits)
    continues = initial is not None
    request, unused_columns = with_defaults(request, roles, tables, initial)
    request = with_checked_search(request, limits, continues=continues)
    candidates = _candidates(request, limits, continues=continues)
    dynamic = is_dynamic(initial) if initial else _all_dynamic(candidates)
    refuse_ignored_options([c for _, c in candidates], dynamic=dynamic, continues=continues)

    shortest = shortest_sequence(candidates, initial) if dynamic else 1
    inputs, targets = request.inputs or [], request.targets or []
    selection = select_rows(tables, inputs, targets, roles, dynamic=dynamic, shortest=shortest)
    if dynamic:
        check_length(candidates, initial, selection)
    check_rows(request, tables, selection, shortest, continues=continues)

    sizes = _signal_counts(request, tables, selection, initial, limits)
    check_pyrenn_sizes(request.network, *sizes)
    request, memory = _budget(request, candidates, initial, sizes, selection.total, limits)
    return Plan(
        # Through its own dump, so the plan is the same before and after it is stored.
        request=FitRequest.model_validate(request.model_dump(include=set(FitRequest.model_fields))),
        roles=roles,
        dynamic=dynamic,
        left_out=unused_columns + selection.left_out,
        memory_bytes=memory,
        notes=list(dict.fromkeys(selection.notes + _range_notes(request, tables, initial))),
        shortest_sequence=shortest,
        continues=continues,
    )


def _check_size(tables: Sequence[Table], limits: Limits) -> None:
    rows = sum(table.rows for table in tables)
    if not rows:
        raise InvalidInput("The data has no rows.", "/data")
    columns = max(len(table.columns) for table in tables)
    for unit, count in (("rows", rows), ("columns", columns)):
        found, mend = f"The data has {count:,} {unit}", f"Send fewer {unit}"
        limits.check(f"max_{unit}", count, found=found, mend=mend, pointer="/data")


def _candidates(request: FitRequest, limits: Limits, *, continues: bool) -> Candidates:
    candidates = []
    for combination in combinations(request):
        with blaming(combination):
            candidate = vary(request, combination)
            if not continues:
                check_network(candidate, limits)
        candidates.append((combination, candidate))
    return candidates


def _all_dynamic(candidates: Candidates) -> bool:
    kinds = {is_dynamic_network(candidate) for _, candidate in candidates}
    if len(kinds) > 1:
        raise InvalidInput("Some combinations have no delay. Give each at least one.", "/search")
    return kinds.pop()


def _signal_counts(
    request: FitRequest,
    tables: Sequence[Table],
    selection: Selection,
    initial: Model | None,
    limits: Limits,
) -> tuple[int, int]:
    """The network's numbers of inputs and outputs, once categories are one-hot."""
    inputs, targets = request.inputs or [], request.targets or []
    if initial:
        for name, coding in zip(inputs + targets, initial.inputs + initial.targets, strict=True):
            check_encodable(coding, named(name, tables), selection)
        return width(initial.inputs), width(initial.targets)

    def categories(name: str, pointer: str) -> CategoryCoding:
        columns = named(name, tables)
        check_category_count(name, max(c.summary.distinct or 0 for c in columns), limits, pointer)
        coding = category_coding(name, columns, selection)
        check_category_count(name, coding.width, limits, pointer)
        return coding

    widths = [categories(n, "/inputs").width if is_text(named(n, tables)) else 1 for n in inputs]
    if request.task == "regression":
        return sum(widths), len(targets)
    classes = categories(targets[0], "/targets/0")
    if classes.width < 2:
        raise InvalidInput(
            f"Column {targets[0]!r} has only the class {listing(classes.categories)}. A classifier "
            "needs rows of at least two.",
            "/targets/0",
        )
    return sum(widths), classes.width


def _budget(
    request: FitRequest,
    candidates: Candidates,
    initial: Model | None,
    sizes: tuple[int, int],
    rows: int,
    limits: Limits,
) -> tuple[FitRequest, int]:
    """The request with its restarts, and the memory of its largest candidate."""
    restarts, memory = [], []
    for combination, candidate in candidates:
        network, training = candidate.network, candidate.training
        if initial:
            graphs, runs = [member.graph for member in initial.members], 1
        elif isinstance(network, Auto):  # it tries only what fits, so the least must fit
            least = build_graph(Mlp(), *sizes)
            return request, checked_memory([least], Training(algorithm="lbfgs"), rows, limits)
        else:
            graphs = [build_graph(network, *sizes)]
            runs = default_restarts(graphs[0], rows, has_hidden_layer=bool(network.hidden))
        if initial or getattr(network, "hidden", None):
            restarts.append(runs)
        training = training.model_copy(update={"restarts": training.restarts or runs})
        with blaming(combination):
            memory.append(checked_memory(graphs, training, rows, limits))
    runs = request.training.restarts or min(restarts, default=1)
    training = request.training.model_copy(update={"restarts": runs})
    return request.model_copy(update={"training": training}), max(memory)


def _range_notes(request: FitRequest, tables: Sequence[Table], initial: Model | None) -> list[str]:
    network = request.network
    if initial or request.training.scaling != "none" or not isinstance(network, Layered):
        return []
    low, high = OUTPUT_RANGES.get(network.output_activation, (-np.inf, np.inf))
    return [
        f"Column {name!r} has values that an unscaled {network.output_activation} output cannot "
        'reach. Set `scaling` to "standard".'
        for name in request.targets or []
        for column in named(name, tables)
        if (column.summary.min or 0.0) < low or (column.summary.max or 0.0) > high
    ]
