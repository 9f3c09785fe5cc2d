"""Fill in the defaults that depend on the columns, the preset or the initial model."""

from collections.abc import Sequence

from netfit_engine.errors import InvalidInput
from netfit_engine.model.model import Model
from netfit_engine.planning.columns import (
    check_values,
    choose_columns,
    is_text,
    named,
)
from netfit_engine.planning.initial import continuing
from netfit_engine.planning.plan import LeftOut
from netfit_engine.planning.presets import preset_training, with_preset_network
from netfit_engine.spec import Auto, ColumnRoles, FitRequest
from netfit_engine.table import Table

AUTO_SECONDS = 60.0


def with_defaults(
    request: FitRequest, roles: ColumnRoles, tables: Sequence[Table], initial: Model | None
) -> tuple[FitRequest, list[LeftOut]]:
    """The request with every default but `restarts`, which needs the network's size."""
    if initial:
        request = continuing(request, initial, tables[0])
    inputs, targets, unused = choose_columns(request, roles, tables)
    known = iter((*initial.inputs, *initial.targets) if initial else ())
    for field, names in (("inputs", inputs), ("targets", targets)):
        for index, name in enumerate(names):
            pointer = f"/{field}/{index}" if field in request.model_fields_set else "/data"
            check_values(name, tables, pointer, next(known, None))
    training = preset_training(request.training, request.preset)
    task = request.task if initial else _task(request, targets, tables)
    update = {"inputs": inputs, "targets": targets, "task": task, "training": training}
    request = request.model_copy(update=update)
    if initial:
        return request, unused
    request = with_preset_network(request)
    if isinstance(network := request.network, Auto):
        if network.dynamic is None:
            network = Auto(dynamic=roles.time_column is not None or not inputs)
        training = training.model_copy(update={"max_seconds": training.max_seconds or AUTO_SECONDS})
        request = request.model_copy(update={"network": network, "training": training})
    return request, unused


def _task(request: FitRequest, targets: list[str], tables: Sequence[Table]) -> str:
    text = [name for name in targets if is_text(named(name, tables))]
    if text and request.task == "regression":
        raise InvalidInput(
            f"Column {text[0]!r} holds text, which can only be classified. Remove `task`.", "/task"
        )
    if not text and request.task != "classification":
        return "regression"
    if len(targets) > 1:
        raise InvalidInput(
            f"A classifier has one target, whose values are the classes, but there are "
            f"{len(targets)}. Train {(text or targets)[0]!r} in a job of its own.",
            "/targets",
        )
    return "classification"
