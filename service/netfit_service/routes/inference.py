"""The Open Inference Protocol (KServe V2), with the binary tensor extension."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from netfit_service import examples, tensors
from netfit_service.bodies import Body
from netfit_service.context import AppContext
from netfit_service.openapi import failures, other_content, request_body
from netfit_service.schemas.common import Ref
from netfit_service.schemas.inference import (
    InferenceRequest,
    InferenceResponse,
    Live,
    ModelMetadata,
    ModelReady,
    Ready,
    ServerMetadata,
)
from netfit_store.models import netfit_version

router = APIRouter(prefix="/v2", tags=["inference"])

Version = Annotated[str, Path(examples=["1"])]

_LISTED_VERSIONS = 1000
_INFER_RESPONSES = {**other_content("application/octet-stream"), **failures(404, 409, 413)}
_INFER_BODY = request_body(InferenceRequest, examples=examples.INFERENCES)


@router.get("")
async def server_metadata() -> ServerMetadata:
    return ServerMetadata(
        name="netfit", version=netfit_version(), extensions=["binary_tensor_data"]
    )


@router.get("/health/live")
async def server_live() -> Live:
    return Live(live=True)


@router.get("/health/ready")
async def server_ready(context: AppContext) -> Ready:
    await asyncio.to_thread(context.store.ping)
    return Ready(ready=True)


@router.get("/models/{name}", responses=failures(404))
async def model_metadata(name: Ref, context: AppContext) -> ModelMetadata:
    """The model's tensors, and the versions of its name."""
    cached = await context.models.get(name)
    versions = []
    if cached.name and cached.version:
        listing = context.store.models.list
        page = await asyncio.to_thread(listing, name=cached.name, limit=_LISTED_VERSIONS)
        versions = [str(record.version) for record in reversed(page.items) if record.version]
    inputs, outputs = tensors.describe(cached.predictor.model)
    return ModelMetadata(
        name=cached.served_as, versions=versions, platform="netfit", inputs=inputs, outputs=outputs
    )


@router.get("/models/{name}/ready", responses=failures(404))
async def model_ready(name: Ref, context: AppContext) -> ModelReady:
    """Loads the model into this process."""
    return ModelReady(name=(await context.models.get(name)).served_as, ready=True)


@router.post(
    "/models/{name}/infer",
    response_model=InferenceResponse,
    responses=_INFER_RESPONSES,
    openapi_extra=_INFER_BODY,
)
async def infer(name: Ref, request: Request, context: AppContext) -> Response:
    """The tensor `inputs` gives the tensor `outputs`.

    A dynamic model also takes `history_inputs` and `history_outputs`, or the `state` of its last
    reply, or the parameter `initial`.
    """
    cached = await context.models.get(name)
    body = Body(request, context.settings)
    asked, query = await tensors.read_request(body, cached.predictor.model, cached.id)

    def answer() -> Response:
        prediction = cached.predictor.predict(query)
        return tensors.write_reply(asked, prediction, cached.served_as, cached.version)

    return await body.run(cached.costs.predict(query), answer)


@router.get("/models/{name}/versions/{version}", responses=failures(404))
async def version_metadata(name: Ref, version: Version, context: AppContext) -> ModelMetadata:
    return await model_metadata(f"{name}:{version}", context)


@router.get("/models/{name}/versions/{version}/ready", responses=failures(404))
async def version_ready(name: Ref, version: Version, context: AppContext) -> ModelReady:
    return await model_ready(f"{name}:{version}", context)


@router.post(
    "/models/{name}/versions/{version}/infer",
    response_model=InferenceResponse,
    responses=_INFER_RESPONSES,
    openapi_extra=_INFER_BODY,
)
async def infer_version(
    name: Ref, version: Version, request: Request, context: AppContext
) -> Response:
    return await infer(f"{name}:{version}", request, context)
