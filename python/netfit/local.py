"""A model whose answers are worked out in this process."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from netfit.documents import Document
from netfit.files import open_file
from netfit.limits import current_limits
from netfit.model import Model
from netfit.tables import Source
from netfit_engine.acting.control import control
from netfit_engine.acting.linearize import linearize
from netfit_engine.acting.optimize import optimize
from netfit_engine.acting.requests import ControlRequest, LinearizeRequest, OptimizeRequest
from netfit_engine.data.table import Table
from netfit_engine.formats.describe import describe
from netfit_engine.formats.registry import export_model, import_model
from netfit_engine.model.jacobian import jacobian
from netfit_engine.model.predict import Predictor
from netfit_engine.operations.answers import evaluate_on, predict_on
from netfit_engine.operations.diagnosis import diagnose
from netfit_engine.operations.requests import (
    DiagnoseOptions,
    EvaluateOptions,
    ExportOptions,
    PredictOptions,
    ResponseRequest,
    RowsRequest,
)
from netfit_engine.operations.response import respond
from netfit_engine.operations.validation import validate

_OPERATIONS: dict[str, tuple[Any, Callable[[Predictor, Any], Document]]] = {
    "predict": (RowsRequest, lambda model, request: model.predict(request.to_query()).reply()),
    "jacobian": (RowsRequest, lambda model, request: jacobian(model, request.to_query())),
    "response": (ResponseRequest, lambda model, request: vars(respond(model, request))),
    "optimize": (OptimizeRequest, optimize),
    "control": (ControlRequest, control),
    "linearize": (LinearizeRequest, linearize),
}
"""The schema of each route that takes a JSON request, and what answers it."""

_UNTRAINED: Document = {
    "name": None,
    "version": None,
    "metrics": None,
    "stop_reason": None,
    "choice": None,
    "notes": [],
}


def load(path: str | PathLike[str]) -> Model:
    """Read a model from its weight JSON, or from a CSV that pyrenn saved."""
    with open_file(Path(path).expanduser()) as file:
        return local_model(file.read(), {})


def local_model(weights: bytes, facts: Document) -> Model:
    """`facts` are what is known of the model beside its weights."""
    backend = LocalBackend(weights)
    predictor = backend.predictor
    description = describe(predictor.model).model_dump(mode="json")
    return Model(backend, _UNTRAINED | facts | description | {"id": predictor.model_id})


class LocalBackend:
    def __init__(self, weights: bytes) -> None:
        self._limits = current_limits()
        model_id = f"model-{hashlib.sha256(weights).hexdigest()[:20]}"
        self.predictor = Predictor(import_model(weights, self._limits), model_id, self._limits)

    def ask(self, operation: str, request: Document) -> Document:
        schema, answer = _OPERATIONS[operation]
        return answer(self.predictor, validate(schema, request))

    def predict(self, data: Source | None, history: Source | None, options: Document) -> Document:
        wanted = validate(PredictOptions, options)
        table, past = (self._read(source) if source else None for source in (data, history))
        prediction = predict_on(self.predictor, table, past, wanted)
        if data and wanted.start is None and "tag_column" not in data.options:
            prediction.times = None  # they are not shown beside the caller's own rows
        return prediction.reply()

    def judge(self, operation: str, data: Sequence[Source], options: Document) -> Document:
        if operation == "diagnose":
            asked = validate(DiagnoseOptions, options)
            return asdict(diagnose(self.predictor, [self._read(s) for s in data], asked))
        wanted = validate(EvaluateOptions, options)
        metrics = evaluate_on(self.predictor.model, [self._read(s) for s in data], wanted)
        return metrics.model_dump(mode="json") | {"model": self.predictor.model_id}

    def export(self, format: str) -> bytes:
        wanted = validate(ExportOptions, {"format": format})
        return export_model(self.predictor.model, wanted.format).content

    def _read(self, source: Source) -> Table:
        return source.read(self._limits, self.predictor.model.inputs)[0]
