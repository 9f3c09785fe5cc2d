"""Puts the API together."""

from pathlib import Path

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.routing import iter_route_contexts
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from netfit_service import background, openapi
from netfit_service.context import Context
from netfit_service.gateway import Gateway, Handler
from netfit_service.problems import refuse_parameters
from netfit_service.routes import (
    acting,
    datasets,
    inference,
    inspection,
    jobs,
    models,
    operation,
    predictions,
)
from netfit_service.settings import ServiceSettings
from netfit_store.models import netfit_version
from netfit_worker.logs import configure_logging

_PAGE = Path(__file__).parent / "web" / "static"
_SHORTCUTS: dict[str, Handler] = {
    "/v1/models/{ref}/predict": predictions.predict,
    "/v1/models/{ref}/control": acting.plan_moves,
    "/v2/models/{name}/infer": inference.infer,
    "/v2/models/{name}/versions/{version}/infer": inference.infer_version,
}


def create_app() -> Gateway:
    """The factory for uvicorn. Settings come from the environment."""
    settings = ServiceSettings()
    configure_logging(settings.log_level)
    context = Context(settings)
    app = FastAPIOffline(
        title="netfit",
        version=netfit_version(),
        summary="Trains small neural networks on measured data and serves their predictions.",
        description="To try it, run the `line` example of `POST /v1/jobs`. The other examples "
        "use the model that it makes.",
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(
            (Exception, HTTPException, RequestValidationError), _pass_to_gateway
        ),
        lifespan=lambda _: background.running(context),
    )
    for resource in (datasets, jobs, models, predictions, inspection, acting, inference, operation):
        app.include_router(resource.router)
    app.add_route("/", _index, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_PAGE))
    openapi.install(app)
    return Gateway(app, context, _SHORTCUTS)


async def _index(_: Request) -> Response:
    return FileResponse(_PAGE / "index.html")


async def _pass_to_gateway(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        raise refuse_parameters(error.errors())
    if isinstance(error, HTTPException) and error.status_code == 405:
        error.headers = {"Allow": _allowed_methods(request)}
    raise error


def _allowed_methods(request: Request) -> str:
    """Starlette names only those of the first route that has the path."""
    methods = {
        method
        for route in iter_route_contexts(request.app.routes)
        if route.methods and route.path_regex.match(request.scope["path"])
        for method in route.methods
    }
    return ", ".join(sorted(methods or ["GET"]))
