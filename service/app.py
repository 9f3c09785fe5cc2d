"""Puts the API together."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from engine.errors import NetfitError
from service import background, openapi
from service.context import Context
from service.gateway import Gateway, Handler
from service.problems import error_response
from service.routes import datasets, inference, jobs, models, operation, predictions
from service.settings import ServiceSettings
from service.validation import refuse_parameters
from store.models import netfit_version
from worker.logs import configure_logging

_PAGE = Path(__file__).parent / "web" / "static"
_SHORTCUTS: dict[str, Handler] = {
    "/v1/models/{ref}/predict": predictions.predict,
    "/v2/models/{name}/infer": inference.infer,
    "/v2/models/{name}/versions/{version}/infer": inference.infer_version,
}


def create_app() -> FastAPI:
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
            (NetfitError, HTTPException, RequestValidationError), _answer_error
        ),
        lifespan=lambda _: background.running(context),
    )
    for resource in (datasets, jobs, models, predictions, inference, operation):
        app.include_router(resource.router)
    app.add_route("/", _index, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_PAGE, check_dir=False))
    openapi.install(app)
    app.add_middleware(Gateway, context=context, shortcuts=_SHORTCUTS)
    return app


async def _index(_: Request) -> Response:
    return FileResponse(_PAGE / "index.html", headers={"Cache-Control": "no-cache"})


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = refuse_parameters(error.errors())
    return error_response(error, request.scope)
