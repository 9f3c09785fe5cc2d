"""Uploaded tables."""

import asyncio
import hashlib
import zlib
from typing import Annotated

import numpy as np
import orjson
from fastapi import APIRouter, Query, Request, Response

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import match_columns
from netfit_engine.data.table import Table
from netfit_service import examples
from netfit_service.bodies import Body
from netfit_service.context import AppContext
from netfit_service.dataset_values import values_cost, values_reply
from netfit_service.openapi import failures, other_content, request_body
from netfit_service.schemas.datasets import (
    Dataset,
    DatasetFilter,
    DatasetList,
    DatasetValues,
    UploadQuery,
    ValuesQuery,
)
from netfit_service.uploads import receive_files
from netfit_store.datasets import Datasets
from netfit_store.errors import NotFound

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


@router.post(
    "",
    status_code=201,
    responses=failures(413, 507),
    openapi_extra=request_body(file_example=examples.TABLE),
)
async def upload_dataset(
    request: Request,
    response: Response,
    context: AppContext,
    query: Annotated[UploadQuery, Query()],
) -> Dataset:
    """Store a file, sent as the body or as a multipart upload, and show what was understood.

    The same file and options give the same id, for as long as netfit reads them alike.
    """
    datasets, options = context.store.datasets, query.read_options()
    await asyncio.to_thread(context.store.quota.require)
    async with receive_files(Body(request, context.settings)) as files:
        upload = files["file"]
        reading = await context.read(upload, options)
        await asyncio.to_thread(upload.path.unlink)  # Redis may need its room
    upload.digest.update(options.model_dump_json(exclude_defaults=True).encode())
    dataset = await asyncio.to_thread(
        datasets.add,
        await asyncio.to_thread(_id_for, upload.digest.hexdigest(), reading.table, datasets),
        reading.table,
        name=query.name or upload.filename,
        options=options.model_dump(mode="json", exclude_defaults=True),
        details=reading.understood.model_dump(mode="json"),
    )
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return Dataset.of(dataset)


def _id_for(file_digest: str, table: Table, datasets: Datasets) -> str:
    """The id covers the reading too, so that one id never stands for two tables."""
    fingerprint = _fingerprint(table)
    first_id = f"data-{file_digest[:32]}"  # as 0.1.0 named what it stored
    if datasets.find(first_id) and _fingerprint(datasets.table(first_id)) == fingerprint:
        return first_id
    return f"data-{hashlib.sha256(f'{file_digest} {fingerprint}'.encode()).hexdigest()[:32]}"


def _fingerprint(table: Table) -> int:
    """A checksum is enough, since it only tells readings of one file apart."""
    checksum = 0
    for column in table.columns.values():
        # The mean is left out, as its last digit depends on the processor.
        summary = column.summary.model_dump(exclude_defaults=True, exclude={"mean"})
        checksum = zlib.crc32(orjson.dumps([summary, list(column.labels)]), checksum)
        checksum = zlib.crc32(np.ascontiguousarray(column.load_values()).data, checksum)
    return checksum


@router.get("", responses=failures(404))
async def list_datasets(
    context: AppContext, query: Annotated[DatasetFilter, Query()]
) -> DatasetList:
    """Newest first."""
    store = context.store

    def listed() -> DatasetList:
        page = store.datasets.list(cursor=query.cursor, limit=query.limit)
        items = page.items
        if query.model:
            model = store.models.get(query.model)
            names = model.inputs + model.targets
            items = [item for item in items if _has_columns(store.datasets, item.id, names)]
        return DatasetList(items=items, next=page.next)

    return await asyncio.to_thread(listed)


def _has_columns(datasets: Datasets, dataset_id: str, names: list[str]) -> bool:
    try:
        match_columns(names, datasets.table(dataset_id))
    except (InvalidInput, NotFound):
        return False
    return True


@router.get("/{dataset_id}", responses=failures(404))
async def get_dataset(dataset_id: str, context: AppContext) -> Dataset:
    """Each column's type, range and missing count, and how the file was read."""
    return Dataset.of(await asyncio.to_thread(context.store.datasets.get, dataset_id))


@router.get(
    "/{dataset_id}/values",
    response_model=DatasetValues,
    responses={**other_content("application/octet-stream"), **failures(404)},
)
async def get_dataset_values(
    dataset_id: str, request: Request, context: AppContext, query: Annotated[ValuesQuery, Query()]
) -> Response:
    """The values of a range of rows, by column."""
    table = await asyncio.to_thread(context.store.datasets.table, dataset_id)
    cost = values_cost(table, query)
    return await context.lanes.run(request, cost, lambda: values_reply(table, query))


@router.delete("/{dataset_id}", status_code=204, responses=failures(404, 409))
async def delete_dataset(dataset_id: str, context: AppContext) -> None:
    """Refused while a job still needs the dataset."""
    await asyncio.to_thread(context.store.datasets.delete, dataset_id)
