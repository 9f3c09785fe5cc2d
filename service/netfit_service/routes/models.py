"""The registry: models, their versions and their aliases."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from netfit_engine.formats.describe import Description, describe
from netfit_engine.formats.registry import export_model, import_model
from netfit_engine.formats.weight_document import WeightDocument
from netfit_engine.model import model as engine
from netfit_engine.operations.cost import LOOK_UP, text_cost
from netfit_engine.operations.requests import ExportOptions
from netfit_service import examples
from netfit_service.bodies import Body
from netfit_service.context import AppContext
from netfit_service.openapi import failures, other_content, request_body
from netfit_service.schemas.common import NAME_PATTERN, PagingQuery, Ref
from netfit_service.schemas.models import (
    AliasCondition,
    AliasList,
    AliasRequest,
    ImportQuery,
    Model,
    ModelFilter,
    ModelList,
)
from netfit_service.uploads import receive_files
from netfit_store.errors import NotFound
from netfit_store.records import Alias

router = APIRouter(prefix="/v1/models", tags=["models"])

ModelName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["line"])]
AliasName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["production"])]


@router.post(
    "",
    status_code=201,
    name="import_model",
    responses=failures(413, 507),
    openapi_extra=request_body(WeightDocument, file_example=examples.PYRENN_FILE),
)
async def import_file(
    request: Request,
    response: Response,
    context: AppContext,
    query: Annotated[ImportQuery, Query()],
) -> Model:
    """Store the body, which is a weight JSON or a pyrenn CSV, as a model."""
    settings = context.settings

    def read() -> tuple[engine.Model, Description]:
        model = import_model(path.read_bytes(), settings)
        return model, describe(model)

    async with receive_files(Body(request, settings), limit="max_model_bytes") as files:
        path = files["file"].path
        cost = await asyncio.to_thread(lambda: text_cost(path.read_bytes()))
        # A short file may describe much, so this is never done on the event loop.
        model, description = await context.lanes.run(request, cost + LOOK_UP, read)
    record = await asyncio.to_thread(context.store.models.add, model, name=query.name)
    context.models.forget_refs()
    response.headers["Location"] = f"/v1/models/{record.id}"
    return Model.of(record, description)


@router.get("")
async def list_models(context: AppContext, query: Annotated[ModelFilter, Query()]) -> ModelList:
    """Newest first."""
    return ModelList(**dict(await asyncio.to_thread(context.store.models.list, **dict(query))))


@router.get("/{ref}", responses=failures(404))
async def get_model(ref: Ref, request: Request, context: AppContext) -> Model:
    """Columns, structure, metrics and origin."""
    record, cached = await context.models.look_up(ref)
    return await context.lanes.run(
        request, cached.costs.describe(), lambda: Model.of(record, describe(cached.predictor.model))
    )


@router.get(
    "/{ref}/export",
    name="export_model",
    response_model=WeightDocument,
    responses={
        **other_content("application/octet-stream", "text/csv", "text/x-c"),
        **failures(404),
    },
)
async def export_file(
    ref: Ref, request: Request, context: AppContext, query: Annotated[ExportOptions, Query()]
) -> Response:
    """The weight JSON, a pyrenn CSV, an ONNX model, a C99 file, a CasADi function or an FMU."""
    cached = await context.models.get(ref)
    cost = cached.costs.export(query.format) + LOOK_UP  # a format's library loads on first use
    export = await context.lanes.run(
        request, cost, lambda: export_model(cached.predictor.model, query.format)
    )
    stem = f"{cached.name}-{cached.version}" if cached.version else cached.id
    return Response(
        export.content,
        media_type=export.media_type,
        headers={"Content-Disposition": f'attachment; filename="{stem}{export.suffix}"'},
    )


@router.get("/{name}/versions", responses=failures(404))
async def list_versions(name: ModelName, context: AppContext, paging: PagingQuery) -> ModelList:
    """The versions of a name, newest first."""
    await asyncio.to_thread(context.store.models.resolve, name)
    return await list_models(context, ModelFilter(name=name, **dict(paging)))


@router.put(
    "/{name}/aliases/{alias}",
    responses=failures(404, 409, 413),
    openapi_extra=request_body(AliasRequest, examples=examples.ALIASES),
)
async def set_alias(
    name: ModelName, alias: AliasName, request: Request, context: AppContext
) -> Alias:
    """Point an alias at a version, in one step. Every API process follows within a second."""
    body = Body(request, context.settings)
    wanted = await body.validated(AliasRequest, await body.document())
    moved = await asyncio.to_thread(
        context.store.models.set_alias, name, alias, wanted.version, expected=wanted.expected
    )
    context.models.forget_refs()
    return moved


@router.get("/{name}/aliases", responses=failures(404))
async def list_aliases(name: ModelName, context: AppContext) -> AliasList:
    """All the aliases of a name."""
    return AliasList(items=await asyncio.to_thread(context.store.models.aliases, name), next=None)


@router.get("/{name}/aliases/{alias}", responses=failures(404))
async def get_alias(name: ModelName, alias: AliasName, context: AppContext) -> Alias:
    """The version that an alias points at."""
    for found in (await list_aliases(name, context)).items:
        if found.alias == alias:
            return found
    raise NotFound(f"{name} has no alias {alias!r}. Set it with PUT.")


@router.delete("/{name}/aliases/{alias}", status_code=204, responses=failures(404, 409))
async def delete_alias(
    name: ModelName,
    alias: AliasName,
    context: AppContext,
    query: Annotated[AliasCondition, Query()],
) -> None:
    """Without `production`, the bare name means the latest version again."""
    await asyncio.to_thread(context.store.models.delete_alias, name, alias, expected=query.expected)
    context.models.forget_refs()


@router.delete("/{ref}", status_code=204, responses=failures(404, 409))
async def delete_model(ref: Ref, context: AppContext) -> None:
    """Refused while an alias points at the model."""
    await asyncio.to_thread(context.store.models.delete, ref)
    context.models.forget_refs()
