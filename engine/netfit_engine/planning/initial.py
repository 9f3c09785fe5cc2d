"""What a job takes over from the model that it continues."""

from collections.abc import Sequence

from netfit_engine.encoding import CategoryCoding, Coding, listing, match_columns
from netfit_engine.errors import InvalidInput
from netfit_engine.model.model import Model
from netfit_engine.planning.presets import fill_unset
from netfit_engine.spec import Auto, FitRequest, Structure
from netfit_engine.table import Table


def is_dynamic(model: Model) -> bool:
    return any(member.graph.memory for member in model.members)


def continuing(request: FitRequest, model: Model, table: Table) -> FitRequest:
    """The request with the model's columns, task and network. It may only repeat them."""
    task = "classification" if isinstance(model.targets[0], CategoryCoding) else "regression"
    if request.task not in (None, task):
        raise InvalidInput(f"The initial model is for {task}. Remove `task`.", "/task")
    training = request.training
    if is_dynamic(model) and all(member.history == "zero" for member in model.members):
        training = fill_unset(training, {"history": "zero"})
    return request.model_copy(
        update={
            "inputs": _columns("inputs", request.inputs, model.inputs, table),
            "targets": _columns("targets", request.targets, model.targets, table),
            "task": task,
            "network": _network(request.network, model),
            "training": training,
        }
    )


def _columns(
    field: str, given: list[str] | None, codings: Sequence[Coding], table: Table
) -> list[str]:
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


def _network(given: Structure | Auto, model: Model) -> Structure | Auto:
    first = model.members[0].network
    if first is None or any(member.network != first for member in model.members):
        own: Structure | Auto = Auto(dynamic=is_dynamic(model))
    else:
        own = first
    if given in (Auto(), Auto(dynamic=is_dynamic(model))):
        return own
    for name in ("type", *sorted(given.model_fields_set - {"nn"})):
        if getattr(given, name) != getattr(own, name, None):
            raise InvalidInput(
                f"`{name}` differs from the initial model, whose network is kept. Remove "
                "`network`, or train a new model without `initial_model`.",
                f"/network/{name}",
            )
    return own
