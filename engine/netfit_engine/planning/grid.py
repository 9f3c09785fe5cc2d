"""A user's own search: every combination of the listed values."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from math import prod
from typing import NamedTuple, TypeVar

from pydantic import JsonValue, ValidationError

from netfit_engine.base.errors import InvalidInput, json_pointer
from netfit_engine.base.limits import Limits
from netfit_engine.base.schema import Schema
from netfit_engine.families.family import Family
from netfit_engine.planning.plan import Trainable
from netfit_engine.training.options import Training

Values = dict[str, list[JsonValue]]
SchemaT = TypeVar("SchemaT", bound=Schema)

# These set the samples, the held-out rows or the clock, which all trials share.
_SHARED = {
    "type", "nn", "output_activation", "calendar",
    "scaling", "validation", "horizon", "max_seconds", "error_measure", "E_stop", "loss",
    "noise",
}  # fmt: skip


class GridPoint(NamedTuple):
    values: dict[str, JsonValue]
    network: Trainable
    training: Training


def grid_points(network: Trainable, training: Training, values: Values) -> Iterator[GridPoint]:
    """With no values there is one, which changes nothing."""
    for choice in product(*values.values()):
        chosen = dict(zip(values, choice, strict=True))
        with blaming(chosen):
            varied = _varied(network, "network", chosen), _varied(training, "training", chosen)
        yield GridPoint(chosen, *varied)


def _varied(options: SchemaT, part: str, chosen: dict[str, JsonValue]) -> SchemaT:
    changes = {path.split(".")[1]: x for path, x in chosen.items() if path.startswith(part)}
    if not changes:
        return options
    try:
        return options.model_validate(options.model_dump() | changes)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(first["msg"], json_pointer([part, *first["loc"][:1]])) from None


@contextmanager
def blaming(chosen: dict[str, JsonValue]) -> Iterator[None]:
    """Point an error in a searched option at the search, and say which combination has it."""
    try:
        yield
    except InvalidInput as error:
        if not chosen:
            raise
        path = error.pointer.strip("/").replace("/", ".")
        values = ", ".join(f"{name} = {value}"[:200] for name, value in chosen.items())
        pointer = f"/search/{path}" if path in chosen else error.pointer
        raise type(error)(f"With {values}: {error}", pointer) from None


def checked_values(search: Values | None, network: Trainable, limits: Limits) -> Values:
    """With each option under its own name."""
    if search is None:
        return {}
    if not search:
        raise InvalidInput(
            'Name something to try, such as {"network.hidden": [[5], [10]]}.', "/search"
        )
    options, checked = _searchable(network), {}
    for path, values in search.items():
        pointer = json_pointer(["search", path])
        if path not in options:
            names = ", ".join(dict.fromkeys(options.values()))
            raise InvalidInput(f"{path[:80]!r} cannot be searched here. Use {names}.", pointer)
        if options[path] in checked:
            raise InvalidInput(f"`{options[path]}` is listed under two names. Keep one.", pointer)
        if not values:
            raise InvalidInput(f"`{path}` has no values to try. List at least one.", pointer)
        checked[options[path]] = values
    count = prod(map(len, checked.values()))
    found = f"The search has {count:,} combinations"
    limits.check("max_trials", count, found=found, mend="List fewer values", pointer="/search")
    return checked


def _searchable(network: Trainable) -> dict[str, str]:
    """For each path that may be searched, the path under the option's own name."""
    own = network.names() if isinstance(network, Family) else {}
    return {
        f"{part}.{name}": f"{part}.{field}"
        for part, names in (("network", own), ("training", Training.names()))
        for name, field in names.items()
        if name not in _SHARED
    }
