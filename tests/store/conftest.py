import pytest

from netfit_store.settings import Settings
from netfit_store.store import Store


@pytest.fixture(scope="module")
def shared_redis(module_launcher):
    return module_launcher.redis()


@pytest.fixture
def sent():
    """The tasks that the stores have sent."""
    return []


@pytest.fixture
def open_store(shared_redis, sent):
    """Makes stores with chosen settings, over one Redis that starts empty."""
    stores = []

    def open_store(**settings):
        stores.append(Store(Settings(**{"redis_url": shared_redis.url, **settings}), sent.extend))
        return stores[-1]

    open_store().database.quick.flushall()
    yield open_store
    for store in stores:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()
