from pathlib import Path

import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput
from netfit_store import backup as backup_module
from netfit_store.backup import backup, restore
from netfit_store.errors import Conflict, StoreUnavailable
from netfit_store.records import Idempotency
from tests.support.records import claim, entries, finish, line_model, run_job, slope_of, submission
from tests.support.tables import table

KEY = Idempotency(key="order 7", fingerprint="a")


def fill(store):
    """One of everything."""
    store.datasets.add("line", table(x=[1, 2], y=[2, 4]), name="line.csv")
    run_job(store, slope=1, name="tanks", datasets=["line"], webhook="http://receiver.invalid/")
    store.models.add(line_model(2), name="tanks")
    store.models.delete(store.models.add(line_model(3), name="tanks").id)
    store.models.set_alias("tanks", "production", 1)
    store.jobs.submit(submission(datasets=["line"], name="tanks"), idempotency=KEY)
    store.leases.save(claim(store), b"half way", entries(0, 1))
    store.jobs.submit(submission(search=True, seconds=100), inline=table(x=[3], y=[6]))
    store.leases.issue_trials(claim(store), ["a", "b"], [])
    store.leases.finish_trial(claim(store), "A")


def check_filled(store):
    assert store.datasets.table("line").columns["y"].values.tolist() == [2, 4]
    with pytest.raises(Conflict):
        store.datasets.delete("line")
    assert [slope_of(store.models.load(ref)) for ref in ("tanks", "tanks:2")] == [1, 2]
    assert store.outbox.take(limit=9, hold_seconds=9)[0].job.version == 1

    lease = claim(store, "there")
    assert (lease.id, store.leases.checkpoint(lease)) == (store.jobs.replay(KEY).id, b"half way")
    finish(store, lease, history=entries(1, 2))
    assert store.jobs.history(lease.id) == entries(0, 1, 2)
    assert store.jobs.get(lease.id).version == 4

    trial = claim(store, "there")
    assert store.leases.materials(trial).tables[0].columns["y"].values.tolist() == [6]
    store.leases.finish_trial(trial, trial.trial.upper())
    ended = store.leases.issued_trials(claim(store, "there"))
    assert [trial.result for trial in ended] == ["A", "B"]
    newest = store.jobs.submit(submission())
    assert store.jobs.list().items[0].id == newest.id


@pytest.fixture
def file(store, tmp_path):
    """A backup of a store that has been emptied since."""
    fill(store)
    backup(store, tmp_path / "backup.zip")
    store.database.quick.flushall()
    return tmp_path / "backup.zip"


def test_everything_moves_to_a_fresh_redis(store, file):
    assert restore(store, file) == {"dataset": 1, "model": 2, "name": 1, "job": 3, "delivery": 1}

    check_filled(store)
    assert file.stat().st_mode & 0o077 == 0


def test_a_backup_of_layout_1_keeps_its_unsent_webhook(store):
    restore(store, Path(__file__).parent / "fixtures" / "layout-1.zip")

    [delivery] = store.outbox.take(limit=9, hold_seconds=9)
    assert (delivery.job.version, delivery.job.plan.request.training.max_iterations) == (1, None)
    assert delivery.job.plan == store.jobs.get(delivery.id).plan


def test_many_records_and_large_tables_come_back_as_they_were(store, tmp_path):
    values = np.random.default_rng(0).normal(size=700_000)
    store.datasets.add("large", table(x=values))
    for _ in range(210):
        store.jobs.submit(submission())
    jobs = store.jobs.list(limit=300)
    backup(store, tmp_path / "backup.zip")
    store.database.quick.flushall()

    restore(store, tmp_path / "backup.zip")

    assert store.jobs.list(limit=300) == jobs
    np.testing.assert_array_equal(store.datasets.table("large").columns["x"].values, values)


@pytest.mark.parametrize("ends", [False, True])
def test_a_job_may_go_on_during_a_backup(store, tmp_path, monkeypatch, ends):
    store.jobs.submit(submission(name="tanks"))
    lease = claim(store)
    store.leases.save(lease, b"old")
    steps = [lambda: finish(store, lease) if ends else store.leases.save(lease, b"new")]
    open_blob = backup_module.Blob

    def open_after_a_step(*arguments):
        while steps:
            steps.pop()()
        return open_blob(*arguments)

    monkeypatch.setattr(backup_module, "Blob", open_after_a_step)
    backup(store, tmp_path / "backup.zip")
    store.database.quick.flushall()
    restore(store, tmp_path / "backup.zip")

    if ends:
        assert store.jobs.get(lease.id).model == store.models.resolve("tanks:1")
    else:
        assert store.leases.checkpoint(claim(store)) == b"new"


def test_a_restore_that_was_cut_short_can_be_run_again(store, file, monkeypatch):
    allowed = iter(range(3))
    stage = backup_module.stage

    def stage_until_the_outage(*arguments):
        if next(allowed, None) is None:
            raise StoreUnavailable
        return stage(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(backup_module, "stage", stage_until_the_outage)
        restore(store, file)

    restore(store, file)
    check_filled(store)


def test_a_store_in_use_is_not_overwritten(store, file):
    store.models.add(line_model())

    with pytest.raises(Conflict, match="fresh"):
        restore(store, file)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: data.replace(b"half", b"hulk")]
)
def test_a_damaged_backup_restores_nothing(store, file, damage):
    file.write_bytes(damage(file.read_bytes()))

    with pytest.raises(InvalidInput, match="damaged"):
        restore(store, file)
    assert store.database.quick.dbsize() == 0
