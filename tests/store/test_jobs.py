import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from netfit_store.errors import Conflict, KeyReused, NotFound, QueueFull
from netfit_store.records import Idempotency
from tests.support.records import (
    blob_keys,
    claim,
    entries,
    finish,
    line_model,
    run_job,
    slope_of,
    submission,
)
from tests.support.tables import table

KEY = Idempotency(key="order 7", fingerprint="a")


def test_a_job_goes_from_queued_to_succeeded(store):
    job = store.jobs.submit(submission(name="tanks"), inline=table(x=[1, 2], y=[2, 4]))
    assert (job.status, job.progress, job.has_ended) == ("queued", None, False)

    lease = claim(store)
    store.leases.check_in(lease, entries(0, 25), renew=True, can_pause=True)
    job = store.jobs.get(job.id)
    assert (job.status, job.progress.iteration, job.progress.fraction) == ("running", 25, 0.25)
    materials = store.leases.materials(lease)
    assert materials.tables[0].columns["y"].values.tolist() == [2, 4]
    assert materials.origin.request == job.plan.request
    assert len(materials.origin.inline_data_sha256) == 64

    finish(store, lease, history=entries(26))
    job = store.jobs.get(job.id)
    assert (job.status, job.stop_reason, job.metrics) == ("succeeded", "converged", {"rmse": 0.5})
    assert job.created_at <= job.started_at <= job.ended_at
    assert abs(job.ended_at.timestamp() - time.time()) < 60
    assert store.jobs.history(job.id) == entries(0, 25, 26)
    assert store.models.get("tanks:1").id == job.model
    assert len(blob_keys(store)) == 1
    assert store.jobs.list(status="succeeded").items == [job]
    assert store.jobs.list(status="running").items == []


def test_a_waiting_job_says_why(store):
    job = store.jobs.submit(submission())
    assert "No worker is alive" in job.waiting

    store.leases.announce("one", slots=1)
    assert store.jobs.get(job.id).waiting is None
    claim(store)
    assert "busy" in store.jobs.submit(submission()).waiting


def test_one_key_makes_one_job_however_many_send_it(store):
    assert store.jobs.replay(KEY) is None

    def submit(_):
        return store.jobs.submit(submission(), inline=table(x=[1]), idempotency=KEY).id

    with ThreadPoolExecutor(8) as threads:
        ids = set(threads.map(submit, range(8)))

    assert ids == {store.jobs.replay(KEY).id}
    assert (len(store.jobs.list().items), len(blob_keys(store))) == (1, 1)
    other = Idempotency(key=KEY.key, fingerprint="b")
    with pytest.raises(KeyReused):
        store.jobs.replay(other)
    with pytest.raises(KeyReused):
        store.jobs.submit(submission(), idempotency=other)


def test_a_full_queue_refuses_jobs_until_one_starts(open_store):
    store = open_store(max_queued_jobs=1)
    store.jobs.submit(submission())
    with pytest.raises(QueueFull, match="NETFIT_MAX_QUEUED_JOBS"):
        store.jobs.submit(submission(), inline=table(x=[1]))
    assert blob_keys(store) == []

    claim(store)
    assert store.jobs.submit(submission()).status == "queued"


def test_a_job_outlives_its_initial_model(store):
    model = store.models.add(line_model(7))
    store.jobs.submit(
        submission(initial_model=model.id), initial=store.models.weight_json(model.id)
    )

    store.models.delete(model.id)

    assert slope_of(store.leases.materials(claim(store)).initial) == 7


def test_cancelling_a_job_that_never_ran_ends_it_at_once(store):
    job = store.jobs.cancel(store.jobs.submit(submission()).id)

    assert (job.status, job.stop_reason, job.model) == ("cancelled", "cancelled", None)
    assert claim(store) is None
    assert store.jobs.cancel(job.id) == job


def test_a_cancelled_job_keeps_its_weights_but_takes_no_version(store):
    job = store.jobs.submit(submission(name="tanks"))
    lease = claim(store)

    assert store.jobs.cancel(job.id).cancel_requested
    assert store.leases.check_in(lease, renew=False, can_pause=True).order == "cancel"
    finish(store, lease, slope=5)

    job = store.jobs.get(job.id)
    assert (job.status, job.version) == ("cancelled", None)
    assert slope_of(store.models.load(job.model)) == 5
    assert store.models.list(name="tanks").items == []


def test_only_a_finished_job_can_be_deleted_and_its_model_stays(store):
    ended, waiting = run_job(store), store.jobs.submit(submission())
    with pytest.raises(Conflict, match="Cancel it first"):
        store.jobs.delete(waiting.id)

    store.jobs.delete(ended.id)

    assert store.models.get(ended.model).origin.job == ended.id
    for action in (store.jobs.get, store.jobs.history, store.jobs.cancel, store.jobs.delete):
        with pytest.raises(NotFound):
            action(ended.id)


def test_finished_records_expire_with_their_keys_and_bytes(open_store):
    store = open_store(job_retention_seconds=0.01)
    store.jobs.submit(submission(), idempotency=KEY)
    finish(store, claim(store), history=entries(0, 1))
    waiting = store.jobs.submit(submission())
    time.sleep(0.02)

    store.leases.reap()

    assert [job.id for job in store.jobs.list().items] == [waiting.id]
    assert store.jobs.replay(KEY) is None
    store.jobs.delete(store.jobs.cancel(waiting.id).id)
    assert store.figures().stored_bytes == store.models.list().items[0].bytes


def test_a_long_history_comes_back_whole(store):
    job = store.jobs.submit(submission())
    history = entries(*range(10_000))

    finish(store, claim(store), history=history)

    assert store.jobs.history(job.id) == history
    assert not store.jobs.update(job.id).is_last
    assert store.jobs.update(job.id, 9_999).entries == history[-1:]
    assert store.jobs.update(job.id, 10**30).is_last


def test_a_webhook_stays_in_the_outbox_until_it_is_settled(store):
    job = run_job(store, webhook="http://receiver.invalid/hook")
    run_job(store)

    (first,) = store.outbox.take(limit=9, hold_seconds=60)
    assert (first.url, first.attempt, first.job) == (job.webhook, 1, job)
    assert store.outbox.take(limit=9, hold_seconds=60) == []
    store.outbox.retry(first.id, after_seconds=0)
    assert store.outbox.take(limit=9, hold_seconds=0)[0].attempt == 2
    assert store.outbox.take(limit=9, hold_seconds=0)[0].id == first.id

    store.outbox.settle(first.id, delivered=True)
    store.outbox.retry(first.id, after_seconds=0)
    assert store.outbox.take(limit=9, hold_seconds=0) == []
    assert store.jobs.get(job.id).webhook_status == "delivered"
