"""Uploaded tables."""

from collections.abc import Mapping
from typing import Any

import orjson

from netfit_engine.data.table import Table
from netfit_store import tables
from netfit_store.blobs import Blob, stage
from netfit_store.database import Database, Fields
from netfit_store.errors import Conflict, NotFound
from netfit_store.quota import Quota
from netfit_store.records import Dataset, DatasetEntry, Page


class Datasets:
    def __init__(self, database: Database, quota: Quota) -> None:
        self._database = database
        self._quota = quota

    def add(
        self,
        dataset_id: str,
        table: Table,
        *,
        name: str | None = None,
        options: Mapping[str, Any] | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """Where the id is taken, the dataset that has it stays, and takes any new name."""
        size = {"rows": table.rows, "column_count": len(table.columns)}
        entry = {"name": name, "options": options or {}, **size}
        if existing := self.find(dataset_id):
            text = orjson.dumps(entry | {"name": name or existing.name}).decode()
            if fields := self._database.write("label_dataset", id=dataset_id, entry=text):
                return self._dataset(fields)
        packed = tables.pack(table)
        quota = self._quota.require(packed.size)
        fields = self._database.write(
            "add_dataset",
            id=dataset_id,
            entry=orjson.dumps(entry).decode(),
            details=orjson.dumps(details or {}).decode(),
            blobs={"table_blob": stage(self._database, packed.pieces)},
            quota=quota,
        )
        if fields is None:
            raise Quota.exceeded(quota)
        return self._dataset(fields)

    def find(self, dataset_id: str) -> Dataset | None:
        try:
            return self.get(dataset_id)
        except NotFound:
            return None

    def get(self, dataset_id: str) -> Dataset:
        return self._dataset(self._fields(dataset_id))

    def table(self, dataset_id: str) -> Table:
        """Each column is fetched from Redis on first use."""
        return tables.unpack(Blob(self._database, self._fields(dataset_id)["table_blob"]))

    def list(self, *, cursor: str | None = None, limit: int = 50) -> Page[DatasetEntry]:
        return self._database.page(
            "list_datasets",
            lambda fields: DatasetEntry(**_entry(fields)),
            cursor=cursor,
            limit=limit,
        )

    def delete(self, dataset_id: str) -> None:
        reply = self._database.write("delete_dataset", id=dataset_id)
        if reply is None:
            raise no_dataset(dataset_id)
        if job := reply.get("needed_by"):
            raise Conflict(
                f"The job {job} still needs this dataset. Wait for its end, or cancel it."
            )

    def _fields(self, dataset_id: str) -> Fields:
        fields: Fields | None = self._database.read("get_dataset", id=dataset_id)
        if fields is None:
            raise no_dataset(dataset_id)
        return fields

    def _dataset(self, fields: Fields) -> Dataset:
        header = tables.read_header(Blob(self._database, fields["table_blob"]))
        return Dataset(
            **_entry(fields), columns=header.columns, details=orjson.loads(fields["details"])
        )


def no_dataset(dataset_id: str) -> NotFound:
    return NotFound(f"There is no dataset {dataset_id!r}. Upload the file, and use the id given.")


def _entry(fields: Fields) -> Fields:
    shown = {name: fields[name] for name in ("id", "bytes", "created_at")}
    return {**shown, **orjson.loads(fields["entry"])}
