"""The requests that a user's own search stands for."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from math import prod

from pydantic import JsonValue, ValidationError

from netfit_engine.errors import InvalidInput, json_pointer
from netfit_engine.fields import Options
from netfit_engine.limits import Limits
from netfit_engine.planning.plan import Plan
from netfit_engine.spec import Auto, FitRequest, Training

Combination = dict[str, JsonValue]
Candidates = list[tuple[Combination, FitRequest]]

# These set the samples, the held-out rows or the clock, which all trials share.
_SHARED = {
    "type", "nn", "output_activation",
    "scaling", "validation", "horizon", "max_seconds", "error_measure", "E_stop",
}  # fmt: skip


def variants(plan: Plan) -> list[FitRequest]:
    """The filled request of each combination, in the order of `combinations`."""
    return [vary(plan.request, combination) for combination in combinations(plan.request)]


def combinations(request: FitRequest) -> list[Combination]:
    """Each choice of one value for every path. With no search there is one, which is empty."""
    search = request.search or {}
    return [dict(zip(search, values, strict=True)) for values in product(*search.values())]


def vary(request: FitRequest, combination: Combination) -> FitRequest:
    if not combination:
        return request
    parts = request.model_dump(include={"network", "training"})
    for path, value in combination.items():
        part, name = path.split(".")
        parts[part][name] = value
    try:
        varied = FitRequest.model_validate(parts)
    except ValidationError as error:
        first = error.errors()[0]
        field = next((name for name in first["loc"] if name in parts[str(first["loc"][0])]), "")
        raise InvalidInput(first["msg"], f"/{first['loc'][0]}/{field}") from None
    update = {"network": varied.network, "training": varied.training, "search": None}
    return request.model_copy(update=update)


@contextmanager
def blaming(combination: Combination) -> Iterator[None]:
    """Point an error in a searched option at the search, and say which combination has it."""
    try:
        yield
    except InvalidInput as error:
        if not combination:
            raise
        path = error.pointer.strip("/").replace("/", ".")
        values = ", ".join(f"{name} = {value}"[:200] for name, value in combination.items())
        pointer = f"/search/{path}" if path in combination else error.pointer
        raise type(error)(f"With {values}: {error}", pointer) from None


def with_checked_search(request: FitRequest, limits: Limits, *, continues: bool) -> FitRequest:
    """The request with each searched option under its own name."""
    if request.search is None:
        return request
    if not request.search:
        raise InvalidInput(
            'Name something to try, such as {"network.hidden": [[5], [10]]}.', "/search"
        )
    if isinstance(request.network, Auto) and not continues:
        raise InvalidInput(
            "`auto` runs a search of its own. Set `network.type` to the kind of network to try, "
            "or remove `search`.",
            "/search",
        )
    options = _searchable(request, continues=continues)
    search: dict[str, list[JsonValue]] = {}
    for path, values in request.search.items():
        pointer = json_pointer(["search", path])
        if path not in options:
            names = ", ".join(dict.fromkeys(options.values()))
            raise InvalidInput(f"{path[:80]!r} cannot be searched here. Use {names}.", pointer)
        if options[path] in search:
            raise InvalidInput(f"`{options[path]}` is listed under two names. Keep one.", pointer)
        if not values:
            raise InvalidInput(f"`{path}` has no values to try. List at least one.", pointer)
        search[options[path]] = values
    count = prod(map(len, search.values()))
    found = f"The search has {count:,} combinations"
    limits.check("max_trials", count, found=found, mend="List fewer values", pointer="/search")
    return request.model_copy(update={"search": search})


def _searchable(request: FitRequest, *, continues: bool) -> dict[str, str]:
    """For each path that may be searched, the path under the option's own name."""
    parts = {"training": Training.names()}
    if not continues:
        network = request.network
        own_names = {name: name for name in type(network).model_fields}
        parts = {"network": network.names() if isinstance(network, Options) else own_names} | parts
    return {
        f"{part}.{name}": f"{part}.{field}"
        for part, names in parts.items()
        for name, field in names.items()
        if name not in _SHARED
    }
