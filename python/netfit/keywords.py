"""From `fit`'s flat keywords to a job request. The schemas say where each one belongs."""

from typing import Any

from netfit.documents import Document, given
from netfit.tables import Data, Source, recordings, take_reading_options
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.roles import DataOptions
from netfit_engine.operations.validation import validate
from netfit_engine.planning.request import Auto, FitRequest
from netfit_engine.training.options import Training

INTERRUPTED = "Training was interrupted, so this is the best model so far."


def job_of(tables: Data, /, **keywords: Any) -> tuple[Document, list[Source]]:
    """The request, whose `data` names no dataset yet, and its tables."""
    request = given(**keywords)
    reading = take_reading_options(request)
    for field in ("inputs", "targets"):
        if isinstance(request.get(field), str):
            request[field] = [request[field]]
    if isinstance(request.get("network"), str):
        request["network"] = {"type": request["network"]}
    request["data"] = {
        name: request.pop(name) for name in DataOptions.model_fields if name in request
    }
    _gather_training(request)
    if "dynamic" in request:
        _apply_dynamic(request, request.pop("dynamic"))
    columns = [request.get("inputs"), request.get("targets"), list(request["data"].values())]
    named = [name for names in columns if isinstance(names, list) for name in names]
    sources = [Source.of(table, reading, named) for table in recordings(tables)]
    return request, [source.with_typed_categories() for source in sources]


def _gather_training(request: Document) -> None:
    for name in [name for name in Training.names() if name in request]:
        training = request.setdefault("training", {})
        if not isinstance(training, dict) or name in training:
            raise InvalidInput(f"Give `{name}` either as a keyword or in `training`.", f"/{name}")
        training[name] = request.pop(name)


def _apply_dynamic(request: Document, dynamic: object) -> None:
    """It is a field of `auto`. Any other network is static or dynamic by its type."""
    fields = {name: request[name] for name in FitRequest.model_fields if name in request}
    network = validate(FitRequest, fields).network
    if isinstance(network, Auto):
        request["network"] = {"type": "auto", **request.get("network", {}), "dynamic": dynamic}
    elif dynamic != network.is_dynamic:
        raise InvalidInput(
            f"`dynamic={dynamic}` does not go with a network of type {network.type}. Remove it, "
            "or change the network's `type`.",
            "/dynamic",
        )
