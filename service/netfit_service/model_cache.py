"""The models that this process has lately used, so that a warm prediction never asks Redis.

A model never changes, but what a ref means does. The store counts such changes, and every ref
is forgotten when the count moves.
"""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property

from netfit_engine.model.predict import Predictor
from netfit_engine.operations.cost import ModelCosts
from netfit_service.settings import ServiceSettings
from netfit_store.errors import NotFound
from netfit_store.records import ModelRecord
from netfit_store.store import Store

# Weights, the copies that a predictor makes of them, and the Python objects around them.
_BYTES_PER_WEIGHT = 24
_BYTES_PER_COLUMN = 1024
_BYTES_PER_MODEL = 64 * 2**10
_MAX_REFS = 10_000


@dataclass(frozen=True)
class CachedModel:
    id: str
    name: str | None
    version: int | None
    predictor: Predictor

    @cached_property
    def costs(self) -> ModelCosts:
        return ModelCosts(self.predictor)

    @property
    def served_as(self) -> str:
        return self.name if self.name and self.version else self.id

    @property
    def size(self) -> int:
        model = self.predictor.model
        columns = len(model.inputs) + len(model.targets)
        return (
            _BYTES_PER_MODEL + _BYTES_PER_WEIGHT * model.weight_count + _BYTES_PER_COLUMN * columns
        )


class ModelCache:
    """Used on the event loop only."""

    def __init__(self, store: Store, settings: ServiceSettings) -> None:
        self._store = store
        self._settings = settings
        self._ids: dict[str, str] = {}
        self._models: OrderedDict[str, CachedModel] = OrderedDict()
        self._loading: dict[str, asyncio.Task[CachedModel]] = {}
        self._size = 0
        self._generation: int | None = None

    async def get(self, ref: str) -> CachedModel:
        if cached := self._models.get(self._ids.get(ref, "")):
            self._models.move_to_end(cached.id)
            return cached
        if len(self._ids) >= _MAX_REFS:
            self.forget_refs()
        # If refs are forgotten during the read, its answer may be stale, and goes with them.
        ids = self._ids
        _, cached = await self.look_up(ref)
        ids[ref] = cached.id
        return cached

    async def look_up(self, ref: str) -> tuple[ModelRecord, CachedModel]:
        """What the ref means now. If that is deleted before it has loaded, what it means then."""
        deleted = None
        while True:
            record = await asyncio.to_thread(self._store.models.get, ref)
            if cached := self._models.get(record.id):
                return record, cached
            if record.id not in self._loading:
                self._loading[record.id] = asyncio.create_task(self._load(record))
            try:
                return record, await asyncio.shield(self._loading[record.id])
            except NotFound:
                if record.id == deleted:
                    raise
                deleted = record.id

    def forget_refs(self) -> None:
        """For changes that this process knows of, so that the caller's next request sees them."""
        self._ids = {}

    async def notice_changes(self) -> None:
        generation = await asyncio.to_thread(self._store.models.generation)
        if generation != self._generation:
            self._generation = generation
            self.forget_refs()

    async def _load(self, record: ModelRecord) -> CachedModel:
        try:
            predictor = await asyncio.to_thread(
                lambda: Predictor(self._store.models.load(record.id), record.id, self._settings)
            )
        finally:
            del self._loading[record.id]
        cached = CachedModel(record.id, record.name, record.version, predictor)
        self._models[record.id] = cached
        self._size += cached.size
        while self._size > self._settings.model_cache_bytes and len(self._models) > 1:
            self._size -= self._models.popitem(last=False)[1].size
        return cached
