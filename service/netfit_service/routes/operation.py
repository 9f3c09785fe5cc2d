"""Health checks and metrics."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from netfit_engine.base.schema import Schema
from netfit_service.context import AppContext

router = APIRouter(tags=["operation"])


class Health(Schema):
    status: Literal["ok"] = "ok"


@router.get("/health/live")
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/health/ready")
async def ready(context: AppContext) -> Health:
    """Redis answers too."""
    await asyncio.to_thread(context.store.ping)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(context: AppContext) -> Response:
    """Prometheus metrics for the whole service, the same from any API process."""
    return Response(await context.metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
