import asyncio
import shutil

import numpy as np
import pytest

from netfit_store import watcher
from netfit_store.errors import NotFound, StorageFull, StoreUnavailable
from netfit_store.settings import Settings
from netfit_store.store import Store
from netfit_store.watcher import JobWatcher
from tests.support.processes import wait_for
from tests.support.records import claim, entries, finish, line_model, run_job, submission
from tests.support.tables import table


def test_a_full_store_refuses_new_work_but_finishes_reads_and_deletes(open_store):
    store = open_store(max_stored_bytes=100_000)
    store.datasets.add("a", table(x=np.zeros(10_000)))
    job = store.jobs.submit(submission())
    with pytest.raises(StorageFull, match="NETFIT_MAX_STORED_BYTES"):
        store.datasets.add("b", table(x=np.zeros(10_000)))

    store = open_store(max_stored_bytes=1_000)
    for new_work in (
        lambda: store.jobs.submit(submission()),
        lambda: store.models.add(line_model()),
    ):
        with pytest.raises(StorageFull):
            new_work()
    assert finish(store, claim(store))
    assert store.models.load(store.jobs.get(job.id).model)
    store.datasets.delete("a")


def test_a_nearly_full_disk_refuses_new_work(open_store, tmp_path):
    open_store(data_dir=tmp_path, min_free_disk_bytes=0).datasets.add("a", table(x=[1]))
    store = open_store(data_dir=tmp_path, min_free_disk_bytes=shutil.disk_usage(tmp_path).total)

    with pytest.raises(StorageFull, match="NETFIT_MIN_FREE_DISK_BYTES"):
        store.jobs.submit(submission())
    assert store.datasets.get("a").rows == 1


@pytest.mark.parametrize(("rows", "reserve"), [(2_000_000, 0), (100_000, 2**60)])
def test_the_disk_comes_back_after_large_deletions_or_when_it_is_short(redis_server, rows, reserve):
    store = Store(Settings(redis_url=redis_server.url))
    redis = store.database.quick
    store.datasets.add("kept", table(x=[1]))
    store.datasets.add("large", table(x=np.arange(rows) / 7))
    settings = Settings(
        redis_url=redis_server.url, data_dir=redis_server.folder, min_free_disk_bytes=reserve
    )
    reclaim = Store(settings).quota.reclaim_disk
    reclaim()
    assert redis.info()["aof_current_size"] > 8 * rows

    store.datasets.delete("large")
    reclaim()

    wait_for(lambda: redis.info()["aof_current_size"] < 10_000)
    reclaim()
    assert redis.info()["aof_rewrites"] == 1


def test_deleting_works_with_redis_past_maxmemory(redis_url):
    store = Store(Settings(redis_url=redis_url))
    store.datasets.add("a", table(x=[1]))
    job = run_job(store, name="tanks")
    store.database.quick.config_set("maxmemory", 1000)

    with pytest.raises(StorageFull):
        store.jobs.submit(submission())
    with pytest.raises(StorageFull):
        store.leases.announce("one", slots=1)
    assert store.models.load("tanks")
    store.datasets.delete("a")
    store.models.delete("tanks")
    store.jobs.delete(job.id)
    assert store.models.list().items == store.jobs.list().items == []


def test_what_was_acknowledged_survives_a_kill_and_the_store_reconnects(redis_server):
    store = Store(Settings(redis_url=redis_server.url))
    store.datasets.add("a", table(x=[1, 2]))
    ended, waiting = run_job(store, name="tanks"), store.jobs.submit(submission())

    redis_server.kill()
    with pytest.raises(StoreUnavailable):
        store.jobs.submit(submission())
    redis_server.start()

    assert store.jobs.list().items == [waiting, ended]
    assert store.datasets.table("a").columns["x"].values.tolist() == [1, 2]
    assert claim(store).id == waiting.id


def test_figures_and_counters_are_the_same_from_every_process(store, open_store):
    store.leases.announce("one", slots=2)
    store.leases.announce("two", slots=3)
    store.leases.announce("gone", slots=1)
    store.leases.withdraw("gone", slots=1)
    run_job(store)
    store.jobs.submit(submission())
    store.counters.add({"calls": 1.5})
    other = open_store()
    other.counters.add({"calls": 2})

    figures = other.figures()

    assert (figures.workers, figures.slots, figures.queued_jobs, figures.models) == (2, 5, 1, 1)
    assert figures.ended_jobs == {"succeeded": 1, "failed": 0, "cancelled": 0}
    assert figures.run_seconds.count == figures.run_seconds.buckets[-1][1] == 1
    assert store.counters.read() == {"calls": 3.5}


def test_watchers_hear_of_progress_and_the_end_without_polling(store, monkeypatch):
    monkeypatch.setattr(watcher, "_REREAD_SECONDS", 3600)
    job = store.jobs.submit(submission())
    lease = claim(store)
    store.leases.check_in(lease, entries(0, 1), renew=False, can_pause=False)

    async def watch():
        async with asyncio.timeout(30), JobWatcher(store) as jobs:
            with pytest.raises(NotFound):
                await jobs.wait("none", 20)
            assert (await jobs.wait(job.id, 0.05)).status == "running"
            end = asyncio.create_task(jobs.wait(job.id, 3600))
            seen = []
            async for update in jobs.follow(job.id, start=1):
                seen += update.entries
                if not update.entries and not update.is_last:
                    finish(store, lease, history=entries(2))
            return seen, (await end).status

    assert asyncio.run(watch()) == (entries(1, 2), "succeeded")
