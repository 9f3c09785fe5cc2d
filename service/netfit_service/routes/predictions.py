"""Using a model: predict, jacobian and evaluate."""

import asyncio
from typing import Annotated, TypeVar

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
from netfit_engine.operations.answers import evaluate_on, table_query
from netfit_engine.operations.requests import EvaluateOptions
from netfit_service import examples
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
    StoredTables,
)
from netfit_service.submission import stored_tables
from netfit_service.uploads import receive_files

router = APIRouter(prefix="/v1/models/{ref}", tags=["predictions"])

Stored = TypeVar("Stored", bound=StoredTables)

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
    cached, body = await context.models.get(ref), Body(request, context.settings)
    predictor, roles = cached.predictor, None
    form = options.format or _accepted_format(body)
    if await body.is_document():
        if options is not _NO_QUERY:
            _refuse_file_options(options)
        document = await body.document("inputs")
        if len(document) == 1 and isinstance(document.get("inputs"), (list, np.ndarray)):
            query = engine.Query(document["inputs"])  # the commonest request needs no more checking
        else:
            wanted = await body.validated(PredictRequest, document)
            query = wanted.to_query()
            if wanted.dataset:
                if request.state.role != "full":
                    raise needs_full_key()
                (query.inputs,) = await _stored_tables(context, [wanted.dataset], "/dataset")
                roles = ColumnRoles.of(wanted)
    else:
        tables = await _read_files(body, context, predictor, options, further_parts=("history",))
        query = table_query(predictor.model, tables.get("file"), tables.get("history"), options)
        roles = ColumnRoles.of(options)

    def answer() -> Response:
        prediction = predict_table(predictor, query, roles) if roles else predictor.predict(query)
        return prediction_reply(prediction, predictor.model, form)

    return await body.run(cached.costs.predict(query, roles), answer)


@router.post(
    "/jacobian",
    response_model=Jacobian,
    responses=failures(404, 409, 413),
    openapi_extra=request_body(JacobianRequest, examples=examples.PREDICTIONS),
)
async def get_jacobian(ref: Ref, request: Request, context: AppContext) -> Response:
    """The outputs' derivatives at each row; for a dynamic model, the local A, B, C and D."""
    cached, body = await context.models.get(ref), Body(request, context.settings)
    query = (await body.validated(JacobianRequest, await body.document("inputs"))).to_query()
    cost = cached.costs.jacobian(query)
    return await body.run(cost, lambda: json_reply(jacobian(cached.predictor, query)))


@router.post(
    "/evaluate",
    response_model=Evaluation,
    responses=failures(404, 413),
    openapi_extra=request_body(EvaluateRequest, file_example=examples.TABLE),
)
async def evaluate(
    ref: Ref, request: Request, context: AppContext, options: Annotated[EvaluateQuery, Query()]
) -> Response:
    """Score a model, in the targets' units, on stored datasets or on a file sent as the body."""
    cached = await context.models.get(ref)
    model, body = cached.predictor.model, Body(request, context.settings)
    tables, stored, pointer = await measured_tables(
        body, context, cached.predictor, options, EvaluateRequest
    )
    wanted: EvaluateOptions = stored or options

    def answer() -> Response:
        metrics = evaluate_on(model, tables, wanted, pointer)
        content = Evaluation(model=cached.id, **dict(metrics)).model_dump_json()
        return Response(content, media_type="application/json")

    return await body.run(cached.costs.evaluate(tables, wanted), answer)


async def measured_tables(
    body: Body, context: Context, predictor: Predictor, options: FileQuery, schema: type[Stored]
) -> tuple[list[Table], Stored | None, str]:
    """The body's file; or stored tables, with their request and the field that names them."""
    if not await body.is_document():
        return [(await _read_files(body, context, predictor, options))["file"]], None, ""
    _refuse_file_options(options)
    stored = await body.validated(schema, await body.document())
    pointer = "/datasets" if stored.datasets else "/dataset"
    ids = [stored.dataset] if stored.dataset else stored.datasets or []
    return await _stored_tables(context, ids, pointer), stored, pointer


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


async def _stored_tables(context: Context, ids: list[str], pointer: str) -> list[Table]:
    return await asyncio.to_thread(stored_tables, context, ids, lambda _: pointer)
