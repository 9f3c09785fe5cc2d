"""From a job request to a queued job. Nothing is queued until it is known to be sound."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import orjson

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.fields import Options
from netfit_engine.base.limits import Limits
from netfit_engine.data.roles import DataOptions
from netfit_engine.data.table import Table
from netfit_engine.formats import weight_json
from netfit_engine.operations.cost import LOOK_UP, Cost, columns_cost
from netfit_engine.planning.planner import make_plan
from netfit_reading import Inline, from_matrices, from_pairs, from_rows
from netfit_service.context import Context
from netfit_service.schemas.jobs import JobData, JobRequest
from netfit_service.webhooks import check_destination
from netfit_store.errors import NotFound
from netfit_store.records import Idempotency, Job, Submission

logger = logging.getLogger(__name__)


async def submission_cost(context: Context, request: JobRequest) -> Cost:
    """Of `submit`, which is left to say what is wrong with the request."""
    cost = LOOK_UP
    with suppress(InvalidInput, NotFound):
        if request.initial_model is not None:
            cost += (await context.models.get(request.initial_model)).costs.export("json")
        if ids := request.data.stored:
            tables = await asyncio.to_thread(stored_tables, context, ids, lambda _: "")
            cost += columns_cost(tables, max(len(table.columns) for table in tables))
    # It is the limit on a job's memory that bounds its planning.
    return Cost(cost.seconds, min(cost.bytes, context.settings.max_request_memory_bytes))


def submit(
    context: Context,
    request: JobRequest,
    document: dict[str, Any],
    *,
    key: str | None,
    request_id: str,
) -> Job:
    store, settings = context.store, context.settings
    idempotency = None
    if key is not None:
        idempotency = Idempotency(key=key, fingerprint=_fingerprint(document))
        if earlier := store.jobs.replay(idempotency):
            return earlier
    if request.webhook is not None:
        check_destination(request.webhook, settings)

    initial, initial_id, weights = None, None, None
    if request.initial_model is not None:
        with referring("/initial_model"):
            initial_id, weights = store.models.fetch(request.initial_model)
        initial = weight_json.load(weights)
    data = request.data
    datasets = data.stored
    tables = stored_tables(
        context, datasets, lambda n: "/data/dataset" if data.dataset else f"/data/datasets/{n}"
    )
    if inline := _inline(data, settings):
        tables = [inline.table]
        request = _with_implied_columns(request, inline)

    try:
        plan = make_plan(request, DataOptions.of(data), tables, initial, settings)
    except InvalidInput as error:
        error.pointer = _as_sent(error.pointer, request, document)
        raise
    submission = Submission(
        plan=plan,
        name=request.name,
        datasets=datasets,
        initial_model=initial_id,
        webhook=request.webhook,
        request_id=request_id,
    )
    job = store.jobs.submit(
        submission, inline=tables[0] if inline else None, initial=weights, idempotency=idempotency
    )
    logger.info("A job was queued", extra={"job_id": job.id})
    return job


def stored_tables(
    context: Context, ids: Sequence[str], pointer: Callable[[int], str]
) -> list[Table]:
    """Each is looked up once, however often it is named. `pointer` takes a position."""
    tables: dict[str, Table] = {}
    for position, dataset in enumerate(ids):
        if dataset not in tables:
            with referring(pointer(position)):
                tables[dataset] = context.store.datasets.table(dataset)
    return [tables[dataset] for dataset in ids]


@contextmanager
def referring(pointer: str) -> Iterator[None]:
    """A field that names something absent is a bad field, not a missing page."""
    try:
        yield
    except NotFound as error:
        raise InvalidInput(str(error), pointer) from None


def _as_sent(pointer: str, request: JobRequest, document: dict[str, Any]) -> str:
    """The pointer, with an option under whichever of its names the caller used."""
    match pointer.split("/"):
        case ["", "network" | "training" as section, field, *rest]:
            options = getattr(request, section)
            names = options.names() if isinstance(options, Options) else {}
            for sent in document.get(section, ()):
                if names.get(sent) == field:
                    return "/".join(["", section, sent, *rest])
    return pointer


def _fingerprint(document: object) -> str:
    try:
        return hashlib.sha256(orjson.dumps(document, option=orjson.OPT_SORT_KEYS)).hexdigest()
    except orjson.JSONEncodeError:
        raise InvalidInput("The body is nested too deeply.") from None


def _inline(data: JobData, limits: Limits) -> Inline | None:
    if data.rows is not None:
        return from_rows(data.rows, limits)
    if data.pairs is not None:
        return from_pairs(data.pairs, limits)
    if data.P is not None and data.Y is not None:
        return from_matrices(data.P, data.Y, limits)
    return None


def _with_implied_columns(request: JobRequest, inline: Inline) -> JobRequest:
    """Pairs and matrices say which columns are inputs, even one that looks like an index."""
    if inline.targets is None:
        return request
    targets = inline.targets if request.targets is None else request.targets
    others = {*inline.targets, *targets, *request.data.columns().values()}
    implied = [name for name in inline.table.columns if name not in others]
    inputs = implied if request.inputs is None else request.inputs
    return request.replace(targets=targets, inputs=inputs)
