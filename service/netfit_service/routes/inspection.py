"""Looking into a model: its residuals on measured data, and its response to one input."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from netfit_engine.operations.diagnosis import Diagnosis, chosen_inputs, diagnose
from netfit_engine.operations.requests import DiagnoseOptions, ResponseRequest
from netfit_engine.operations.response import CURVE_ROWS, MOST_STEPS, InputResponse, respond
from netfit_service import examples
from netfit_service.bodies import Body
from netfit_service.context import AppContext
from netfit_service.openapi import failures, other_content, request_body
from netfit_service.replies import json_reply, packed_reply
from netfit_service.routes.predictions import measured_tables
from netfit_service.schemas.common import Ref
from netfit_service.schemas.predictions import DiagnoseQuery, DiagnoseRequest

router = APIRouter(prefix="/v1/models/{ref}", tags=["predictions"])


@router.post(
    "/diagnose",
    name="diagnose",
    response_model=Diagnosis,
    responses={**other_content("application/octet-stream"), **failures(404, 413)},
    openapi_extra=request_body(DiagnoseRequest, file_example=examples.TABLE),
)
async def get_diagnosis(
    ref: Ref, request: Request, context: AppContext, options: Annotated[DiagnoseQuery, Query()]
) -> Response:
    """One target, measured and predicted, by recording, with checks of its residuals."""
    cached, body = await context.models.get(ref), Body(request, context.settings)
    predictor = cached.predictor
    tables, stored, pointer = await measured_tables(
        body, context, predictor, options, DiagnoseRequest
    )
    wanted: DiagnoseOptions = stored or options
    inputs, is_text = len(chosen_inputs(predictor.model, wanted)), options.format == "json"
    reply = json_reply if is_text else packed_reply
    return await body.run(
        cached.costs.diagnose(tables, wanted, inputs, is_text=is_text),
        lambda: reply(vars(diagnose(predictor, tables, wanted, pointer))),
    )


@router.post(
    "/response",
    response_model=InputResponse,
    responses=failures(404, 413),
    openapi_extra=request_body(ResponseRequest, examples=examples.RESPONSES),
)
async def get_response(ref: Ref, request: Request, context: AppContext) -> Response:
    """A dynamic model's response to a step in one input, or a static model's curve along it."""
    cached, body = await context.models.get(ref), Body(request, context.settings)
    wanted = await body.validated(ResponseRequest, await body.document())
    cost = cached.costs.response(MOST_STEPS, CURVE_ROWS)
    return await body.run(cost, lambda: json_reply(vars(respond(cached.predictor, wanted))))
