"""The Redis that netfit runs itself, after a power cut and in a container."""

import random
import subprocess
import sys
from contextlib import contextmanager

import pytest

from netfit_cli.hosting import redis_server
from netfit_cli.hosting.data_folder import DataFolder
from netfit_store.settings import Settings
from netfit_store.store import Store
from tests.support.processes import Redis
from tests.support.tables import table


@pytest.fixture
def folder(launcher):
    return DataFolder.create(launcher.new_folder())


@pytest.fixture
def running(launcher, folder):
    @contextmanager
    def running():
        with redis_server.on_socket(folder, "secret") as server:
            redis = launcher.run(Redis(server, folder.path))
            yield Store(Settings(redis_url=redis.url))
            redis.kill()

    return running


@pytest.fixture
def written(running, folder):
    """Redis's file, what it held with one dataset, and what a second added."""
    with running() as store:
        store.datasets.add("kept", table(x=[1, 0, 0]))
        [file] = folder.redis.glob("appendonlydir/*.incr.aof")
        acknowledged = file.read_bytes()
        store.datasets.add("torn", table(x=[0, 0, 0]))
    return file, acknowledged, file.read_bytes()[len(acknowledged) :]


def test_zeros_at_the_end_of_its_file_lose_nothing_that_was_acknowledged(running, written):
    file, acknowledged, further = written
    rng = random.Random(0)

    for cut in [0, 1, 4, 5, len(further) - 1, *rng.sample(range(len(further)), 10)]:
        file.write_bytes(acknowledged + further[:cut] + bytes(rng.choice([1, 4096, 3 * 2**20])))
        with running() as store:
            assert [dataset.id for dataset in store.datasets.list().items] == ["kept"]
            assert store.datasets.table("kept").columns["x"].values.tolist() == [1, 0, 0]


def test_damage_elsewhere_is_left_as_it_is(running, written):
    file, acknowledged, further = written
    damaged = acknowledged[:-100] + bytes(100) + further
    file.write_bytes(damaged)

    with pytest.raises(RuntimeError, match="redis-check-aof"), running():
        pass
    assert file.read_bytes() == damaged


def test_the_quota_follows_a_containers_memory(running, monkeypatch):
    monkeypatch.setattr(redis_server, "memory_limit", lambda: 2**30)

    with running() as store:
        assert store.figures().max_stored_bytes == 2**29


def test_a_worker_limits_blas_before_numpy_loads(tmp_path):
    program = """if True:
        import os, sys
        def report(event, arguments):
            if event == "import" and arguments[0] == "numpy":
                print(os.environ.get("VECLIB_MAXIMUM_THREADS"), flush=True)
                os._exit(0)
        sys.addaudithook(report)
        from netfit_cli.main import app
        app(["worker"])
    """
    env = {"NETFIT_REDIS_URL": f"unix://{tmp_path}/absent.sock"}

    assert subprocess.check_output([sys.executable, "-c", program], env=env, timeout=120) == b"1\n"
