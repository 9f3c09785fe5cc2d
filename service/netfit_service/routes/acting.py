"""Acting on a model: optimize, control and linearize."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from netfit_engine.acting import control, linearize, optimize
from netfit_engine.acting.requests import ControlRequest, LinearizeRequest, OptimizeRequest
from netfit_engine.model.predict import Predictor
from netfit_engine.operations.acting_cost import control_cost, linearize_cost, optimize_cost
from netfit_engine.operations.cost import Cost, ModelCosts
from netfit_service import examples
from netfit_service.bodies import Body, Document
from netfit_service.context import AppContext, Context
from netfit_service.openapi import failures, request_body
from netfit_service.replies import json_reply
from netfit_service.schemas.acting import ControlPlan, LinearModel, Optimum
from netfit_service.schemas.common import Ref

router = APIRouter(prefix="/v1/models/{ref}", tags=["predictions"])

LagRef = Annotated[str, Path(description="As for predict.", examples=["lag"])]


@router.post(
    "/optimize",
    name="optimize",
    response_model=Optimum,
    responses=failures(404, 413),
    openapi_extra=request_body(OptimizeRequest, examples=examples.OPTIMA),
)
async def find_optimum(ref: Ref, request: Request, context: AppContext) -> Response:
    """The best inputs of a static model, or of a dynamic one at rest."""
    return await _answer(ref, request, context, OptimizeRequest, optimize_cost, optimize.optimize)


@router.post(
    "/control",
    name="control",
    response_model=ControlPlan,
    responses=failures(404, 409, 413),
    openapi_extra=request_body(ControlRequest, examples=examples.PLANS),
)
async def plan_moves(ref: LagRef, request: Request, context: AppContext) -> Response:
    """A dynamic model's next inputs. Apply the first row, measure, and ask again."""
    return await _answer(ref, request, context, ControlRequest, control_cost, control.control)


@router.post(
    "/linearize",
    name="linearize",
    response_model=LinearModel,
    responses=failures(404, 413),
    openapi_extra=request_body(LinearizeRequest, examples=examples.LINEAR_MODELS),
)
async def get_linear_model(ref: Ref, request: Request, context: AppContext) -> Response:
    """The matrices, poles, gains and frequency response at a rest point."""
    answer = linearize.linearize
    return await _answer(ref, request, context, LinearizeRequest, linearize_cost, answer)


async def _answer(
    ref: str,
    request: Request,
    context: Context,
    schema: type[Document],
    cost_of: Callable[[ModelCosts, Predictor, Document], Cost],
    answer: Callable[[Predictor, Document], dict[str, object]],
) -> Response:
    cached, body = await context.models.get(ref), Body(request, context.settings)
    wanted = await body.validated(schema, await body.document())
    cost = await body.run(Cost(), lambda: cost_of(cached.costs, cached.predictor, wanted))
    return await body.run(cost, lambda: json_reply(answer(cached.predictor, wanted)))
