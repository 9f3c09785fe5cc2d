"""Using a model: predict, jacobian and evaluate."""

import asyncio
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.data.table import Table
from netfit_engine.model import query as engine
from netfit_engine.model.aligned import predict_table
from netfit_engine.model.jacobian import jacobian
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Prediction
from netfit_engine.operations.answers import evaluate_on, predict_on
from netfit_engine.operations.requests import EvaluateOptions
from netfit_engine.operations.validation import validate
from netfit_service import examples, scheduling
from netfit_service.access import needs_full_key
from netfit_service.bodies import Body
from netfit_service.context import AppContext, Context
from netfit_service.openapi import failures, other_content, request_body
from netfit_service.replies import json_reply, prediction_reply
from netfit_service.schemas.common import FileQuery, Ref
from netfit_service.schemas.predictions import (
    EvaluateQuery,
    EvaluateRequest,
    Evaluation,
    Jacobian,
    JacobianRequest,
    PredictQuery,
    PredictRequest,
    ReplyFormat,
)
from netfit_service.submission import referring
from netfit_service.uploads import receive_files

router = APIRouter(prefix="/v1/models/{ref}", tags=["predictions"])

_NO_QUERY = PredictQuery()


@router.post(
    "/predict",
    response_model=Prediction,
    responses={**other_content("text/csv", "application/octet-stream"), **failures(404, 409, 413)},
    openapi_extra=request_body(
        PredictRequest,
        examples=examples.PREDICTIONS,
        file_example=examples.TABLE,
        further_parts=("history",),
    ),
)
async def predict(
    ref: Ref,
    request: Request,
    context: AppContext,
    options: Annotated[PredictQuery, Query()] = _NO_QUERY,
) -> Response:
    """Predict on rows, on a stored dataset, or on a file sent as the body.

    A dynamic model runs free on its own outputs, from a `history`, a `state` or an `initial`.
    """
    predictor = (await context.models.get(ref)).predictor
    model, body = predictor.model, Body(request, context.settings)
    form = options.format or _accepted_format(body)
    if not await body.is_document():
        tables = await _read_files(body, context, predictor, options, further_parts=("history",))
        table, past = tables.get("file"), tables.get("history")
        return await asyncio.to_thread(
            lambda: prediction_reply(predict_on(predictor, table, past, options), model, form)
        )

    if options is not _NO_QUERY:
        _refuse_file_options(options)
    document = await body.document("inputs")
    if len(document) == 1 and isinstance(document.get("inputs"), (list, np.ndarray)):
        query = engine.Query(document["inputs"])  # the commonest request needs no more checking
    else:
        wanted = validate(PredictRequest, document)
        query = wanted.to_query()
        if wanted.dataset:
            if request.state.role != "full":
                raise needs_full_key()
            query.inputs = await _stored_table(context, wanted.dataset, "/dataset")
            roles = ColumnRoles.of(wanted)
            return await asyncio.to_thread(
                lambda: prediction_reply(predict_table(predictor, query, roles), model, form)
            )
    return await scheduling.run(
        model, query, lambda: prediction_reply(predictor.predict(query), model, form)
    )


@router.post(
    "/jacobian",
    response_model=Jacobian,
    responses=failures(404, 409, 413),
    openapi_extra=request_body(JacobianRequest, examples=examples.PREDICTIONS),
)
async def get_jacobian(ref: Ref, request: Request, context: AppContext) -> Response:
    """The outputs' derivatives at each row; for a dynamic model, the local A, B, C and D."""
    predictor = (await context.models.get(ref)).predictor
    document = await Body(request, context.settings).document("inputs")
    query = validate(JacobianRequest, document).to_query()
    return await asyncio.to_thread(lambda: json_reply(jacobian(predictor, query)))


@router.post(
    "/evaluate",
    responses=failures(404, 413),
    openapi_extra=request_body(EvaluateRequest, file_example=examples.TABLE),
)
async def evaluate(
    ref: Ref, request: Request, context: AppContext, options: Annotated[EvaluateQuery, Query()]
) -> Evaluation:
    """Score a model, in the targets' units, on stored datasets or on a file sent as the body."""
    cached = await context.models.get(ref)
    model, body = cached.predictor.model, Body(request, context.settings)
    wanted: EvaluateOptions = options
    if await body.is_document():
        _refuse_file_options(options)
        stored = validate(EvaluateRequest, await body.document())
        wanted, pointer = stored, "/datasets" if stored.datasets else "/dataset"
        ids = [stored.dataset] if stored.dataset else stored.datasets or []
        tables = [await _stored_table(context, dataset, pointer) for dataset in ids]
    else:
        pointer = ""
        tables = [(await _read_files(body, context, cached.predictor, options))["file"]]
    metrics = await asyncio.to_thread(evaluate_on, model, tables, wanted, pointer)
    return Evaluation(model=cached.id, **dict(metrics))


def _accepted_format(body: Body) -> ReplyFormat:
    return "csv" if body.headers.get(b"accept", b"").lower().startswith(b"text/csv") else "json"


def _refuse_file_options(options: FileQuery) -> None:
    for name in options.model_dump(exclude_defaults=True, exclude={"format"}):
        raise InvalidInput(
            f"The query parameter {name} is for a file. With a JSON request, put options in the "
            "body. A file of JSON Lines needs the Content-Type application/jsonl.",
            f"/{name}",
        )


async def _read_files(
    body: Body,
    context: Context,
    predictor: Predictor,
    options: FileQuery,
    further_parts: tuple[str, ...] = (),
) -> dict[str, Table]:
    codings = predictor.model.inputs
    async with receive_files(body, further_parts=further_parts) as files:
        return {
            name: (await context.read(upload, options.read_options(), codings)).table
            for name, upload in files.items()
        }


async def _stored_table(context: Context, dataset_id: str, pointer: str) -> Table:
    with referring(pointer):
        return await asyncio.to_thread(context.store.datasets.table, dataset_id)
