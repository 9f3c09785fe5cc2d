"""A ref moves on, and its old model is deleted, between two reads."""

import asyncio

import pytest

from netfit_service.model_cache import ModelCache
from netfit_service.settings import ServiceSettings
from netfit_store import models
from netfit_store.errors import NotFound
from tests.support.records import line_model, slope_of


def from_the_store(store, ref):
    return store.models.load(ref)


def from_the_cache(store, ref):
    return asyncio.run(ModelCache(store, ServiceSettings()).get(ref)).predictor.model


@pytest.fixture(autouse=True)
def promotion_during_the_read(store, monkeypatch):
    for slope in (1, 2):
        store.models.add(line_model(slope), name="tanks")
    store.models.set_alias("tanks", "production", 1)

    def open_after_a_promotion(*arguments):
        monkeypatch.undo()
        store.models.set_alias("tanks", "production", 2)
        store.models.delete("tanks:1")
        return models.Blob(*arguments)

    monkeypatch.setattr(models, "Blob", open_after_a_promotion)


@pytest.mark.parametrize("load", [from_the_store, from_the_cache])
@pytest.mark.parametrize("ref", ["tanks", "tanks@production"])
def test_the_new_version_answers(store, load, ref):
    assert slope_of(load(store, ref)) == 2


@pytest.mark.parametrize("load", [from_the_store, from_the_cache])
def test_the_deleted_version_is_not_found(store, load):
    with pytest.raises(NotFound):
        load(store, "tanks:1")
