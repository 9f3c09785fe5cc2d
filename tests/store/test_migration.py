"""The mechanism, shown on an invented earlier layout in which documents were written backwards."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from zipfile import ZipFile

import orjson
import pytest

from netfit_store.backup import backup, restore
from netfit_store.errors import LayoutMismatch
from netfit_store.migrations import LAYOUT_VERSION, MIGRATIONS, Migration
from tests.store.test_backup import check_filled, fill
from tests.support.command import netfit
from tests.support.records import blob_keys, claim, entries, finish, line_model, submission

EARLIER, LATER = LAYOUT_VERSION - 1, LAYOUT_VERSION + 1
DOCUMENTS = {"dataset": "entry", "model": "about", "job": "submission", "delivery": "job"}


def reverse(kind, fields):
    return {DOCUMENTS[kind]: fields[DOCUMENTS[kind]][::-1]} if kind in DOCUMENTS else {}


def make_earlier(store):
    redis = store.database.quick
    for kind, field in DOCUMENTS.items():
        for record in redis.zrange(f"netfit:index:{kind}", 0, -1):
            key = f"netfit:{kind}:{record.decode()}"
            redis.hset(key, field, redis.hget(key, field).decode()[::-1])
    redis.hset("netfit:meta", "layout", EARLIER)


def contents(store):
    redis = store.database.quick
    read = {b"hash": redis.hgetall, b"set": redis.smembers}
    keys = set(redis.keys()) - {b"netfit:migration"}
    return {key: read.get(redis.type(key), redis.dump)(key) for key in keys}


@pytest.fixture
def migrate_with(monkeypatch):
    def migrate_with(changes=reverse, *, restarts_jobs=False):
        monkeypatch.setitem(MIGRATIONS, EARLIER, Migration(changes, restarts_jobs))

    migrate_with()
    return migrate_with


@pytest.fixture(params=["in place", "from a backup"])
def upgrade(request, store, tmp_path):
    def upgrade():
        make_earlier(store)
        if request.param == "from a backup":
            backup(store, tmp_path / "backup.zip")
            assert store.database.layout() == EARLIER
            store.database.quick.flushall()
            restore(store, tmp_path / "backup.zip")
        store.ping()
        assert store.database.layout() == LAYOUT_VERSION

    return upgrade


def test_every_record_is_migrated_and_jobs_go_on(store, migrate_with, upgrade):
    fill(store)
    [running] = store.database.quick.zrange("netfit:leases", 0, -1)
    store.database.write("release", id=running.decode(), fence=1, entries=[], wasted_turns=0)

    upgrade()

    check_filled(store)
    assert not store.database.quick.exists("netfit:migration")


def test_a_migration_that_is_cut_short_anywhere_changes_nothing(store, migrate_with):
    fill(store)
    expected = contents(store)
    make_earlier(store)
    before = contents(store)

    for records in range(8):
        allowed = iter(range(records))

        def until_killed(kind, fields, allowed=allowed):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            return reverse(kind, fields)

        migrate_with(until_killed)
        with pytest.raises(KeyboardInterrupt):
            store.ping()
        assert contents(store) == before

    migrate_with()
    store.ping()
    assert contents(store) == expected


def test_many_processes_may_start_at_once(store, open_store, migrate_with):
    for _ in range(450):
        store.jobs.submit(submission())
    expected = contents(store)
    make_earlier(store)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda other: other.ping(), [open_store() for _ in range(6)]))

    assert contents(store) == expected
    assert not store.database.quick.exists("netfit:migration")


def test_an_older_process_may_work_on_until_the_switch(store, migrate_with):
    deleted, kept = (store.models.add(line_model()).id for _ in range(2))
    make_earlier(store)
    older = {"layout": EARLIER, "blobs": {}, "quota": 10**9}

    def reverse_beside_an_older_process(kind, fields):
        if fields["id"] == kept:
            store.database.write("delete_model", id=deleted, **older)
            store.database.write("import_model", id="late", about=fields["about"], **older)
        return reverse(kind, fields)

    migrate_with(reverse_beside_an_older_process)

    assert [model.id for model in store.models.list().items] == ["late", kept]
    with pytest.raises(LayoutMismatch):
        store.database.write("delete_model", id=kept, **older)


def test_jobs_that_start_again_keep_nothing_of_their_first_run(store, migrate_with, upgrade):
    job, search = (store.jobs.submit(submission(search=search)).id for search in (False, True))
    store.leases.save(claim(store), b"half way", entries(0, 1, 2))
    store.leases.issue_trials(claim(store), ["a", "b", "c"], [], entries(0))
    store.leases.finish_trial(claim(store), "A")
    store.leases.save(claim(store), b"half a trial")
    for started in (job, search):
        store.database.quick.hset(f"netfit:job:{started}", "clock_ms", 50_000)
    migrate_with(restarts_jobs=True)

    upgrade()

    figures = store.figures()
    assert (figures.queued_jobs, figures.busy_slots, figures.queued_trials) == (2, 0, 0)
    assert (blob_keys(store), store.jobs.get(search).trials) == ([], 0)
    for started in (job, search):
        lease = claim(store, "there")
        assert (lease.id, lease.elapsed, lease.checkpoint_blob) == (started, 0, None)
        assert store.leases.issued_trials(lease) == []
        finish(store, lease, history=entries(0, 1))
        assert store.jobs.history(started) == entries(0, 1)
        store.models.delete(store.jobs.get(started).model)
        store.jobs.delete(started)
    assert claim(store, "there") is None
    assert store.figures().stored_bytes == 0


@pytest.mark.parametrize("search", [False, True])
def test_a_cancelled_job_does_not_start_again(store, migrate_with, upgrade, search):
    job = store.jobs.submit(submission(search=search, webhook="http://receiver.invalid/")).id
    lease = claim(store)
    if search:
        store.leases.issue_trials(lease, ["a", "b"], [])
        lease = claim(store)
    store.leases.save(lease, b"half way")
    store.jobs.cancel(job)
    migrate_with(restarts_jobs=True)

    upgrade()

    assert store.outbox.take(limit=9, hold_seconds=9)[0].job.status == "cancelled"
    assert (store.jobs.get(job).status, claim(store, "there")) == ("cancelled", None)
    assert blob_keys(store) == []


def test_the_queues_of_layout_1_become_tasks(store, sent, monkeypatch):
    monkeypatch.setitem(MIGRATIONS, EARLIER, replace(MIGRATIONS[1], changes=reverse))
    job, redis = store.jobs.submit(submission()).id, store.database.quick
    redis.rename("netfit:sent", "netfit:queue")
    redis.rpush(f"netfit:waiting:{job}", f"{job}.1")
    make_earlier(store)
    sent.clear()

    store.ping()

    assert [task.id for task in sent] == [claim(store).id] == [job]
    assert not redis.exists("netfit:queue", f"netfit:waiting:{job}")


def test_a_later_layout_is_refused_and_left_as_it_is(store, tmp_path):
    fill(store)
    store.database.quick.hset("netfit:meta", "layout", LATER)
    before = contents(store)
    with ZipFile(tmp_path / "later.zip", "w") as archive:
        archive.writestr("manifest.json", orjson.dumps({"layout": LATER}))

    for use in (
        store.ping,
        store.leases.reap,
        lambda: store.jobs.submit(submission()),
        lambda: backup(store, tmp_path / "backup.zip"),
        lambda: restore(store, tmp_path / "later.zip"),
    ):
        with pytest.raises(LayoutMismatch, match=f"layout {LATER}.*Upgrade netfit"):
            use()
    assert contents(store) == before


def test_a_worker_does_not_start_on_a_later_layout(store, tmp_path):
    store.database.quick.hset("netfit:meta", "layout", LATER)

    result = netfit("worker", cwd=tmp_path, redis_url=store.settings.redis_url)

    assert result.returncode == 1
    assert "Upgrade netfit" in result.stderr and "Traceback" not in result.stderr
