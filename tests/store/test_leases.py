import time

import pytest

from tests.support.records import blob_keys, claim, entries, finish, submission


def expire(store, lease):
    """The worker falls silent, and a reaper that has watched all along notices."""
    store.leases.reap()
    store.database.quick.zadd("netfit:leases", {lease.id: 1})
    return store.leases.reap()


def order(store, lease):
    return store.leases.check_in(lease, renew=False, can_pause=True).order


def start_search(store, *trials, unawaited=0):
    job = store.jobs.submit(submission(search=True))
    store.leases.issue_trials(claim(store), trials, [], unawaited=unawaited)
    return job


def results(store, lease, start=0):
    return [trial.result or trial.lost for trial in store.leases.issued_trials(lease, start)]


def test_a_dead_workers_job_resumes_and_its_late_writes_do_nothing(store):
    job = store.jobs.submit(submission())
    store.jobs.submit(submission())
    old = claim(store)
    store.leases.save(old, b"weights", entries(0, 1))
    store.leases.check_in(old, entries(2), renew=True, can_pause=True)

    assert expire(store, old).requeued == [job.id]
    assert not finish(store, old)
    new = claim(store, "there")

    assert (new.id, store.leases.checkpoint(new)) == (job.id, b"weights")
    assert order(store, old) == "lost"
    assert not store.leases.save(old, b"stale", entries(9))
    assert not any([finish(store, old), store.leases.fail(old, "no"), store.leases.release(old)])
    assert finish(store, new, history=entries(2, 3))
    assert not finish(store, new)
    assert store.jobs.history(job.id) == entries(0, 1, 2, 3)
    assert (len(store.models.list().items), len(blob_keys(store))) == (1, 1)
    assert store.jobs.get(job.id).interruptions == 1


def test_three_deaths_with_no_new_checkpoint_fail_a_job(store):
    job = store.jobs.submit(submission())
    for saves in (False, False, True, False):
        lease = claim(store)
        if saves:
            store.leases.save(lease, b"weights")
        assert expire(store, lease).failed == []
        store.leases.release(claim(store))

    assert expire(store, claim(store)).failed == [job.id]
    assert "died 3 times" in store.jobs.get(job.id).error


def test_an_outage_is_not_a_death(open_store):
    store = open_store(lease_seconds=0.4)
    store.jobs.submit(submission())
    lease = claim(store)
    time.sleep(0.5)

    assert store.leases.reap().requeued == []
    assert finish(store, lease)


def test_leases_know_how_many_share_their_machine(store):
    for _ in range(3):
        store.jobs.submit(submission())
    leases = [claim(store, machine) for machine in ("here", "there", "here")]

    standings = [store.leases.check_in(lease, renew=False, can_pause=True) for lease in leases]

    assert [standing.sharing for standing in standings] == [2, 1, 2]
    assert {standings[0].rank, standings[2].rank} == {0, 1}


def test_the_last_trial_requeues_its_search_with_results_in_order(store):
    job = start_search(store, "a", "b")
    a, b = claim(store), claim(store, "there")
    assert (a.trial, b.trial, a.job) == ("a", "b", job.id)
    assert [listed.status for listed in store.jobs.list().items] == ["running"]

    store.leases.finish_trial(b, "B")
    assert claim(store) is None
    store.leases.finish_trial(a, "A")
    search = claim(store)
    assert search.is_search and results(store, search) == ["A", "B"]

    store.leases.issue_trials(search, ["c"], [])
    for _ in range(3):
        expire(store, claim(store))
    search = claim(store)
    assert "died 3 times" in results(store, search, start=2)[0]
    finish(store, search)
    assert store.jobs.get(job.id).trials == 3
    store.jobs.delete(job.id)
    assert store.figures().stored_bytes == store.models.list().items[0].bytes


def test_a_search_goes_on_without_its_last_trials_and_never_sees_them_early(store):
    start_search(store, "a", "b", "c", unawaited=2)
    a, b, c = claim(store), claim(store), claim(store)
    store.leases.finish_trial(b, "B")
    assert claim(store) is None
    store.leases.finish_trial(a, "A")
    search = claim(store)
    assert results(store, search) == ["A", None, None]

    store.leases.finish_trial(c, "C")
    assert claim(store) is None
    store.leases.issue_trials(search, [], [])
    assert results(store, claim(store)) == ["A", "B", "C"]


def test_a_cancelled_search_waits_for_every_trial(store):
    job = start_search(store, "a", "b", unawaited=1)
    a, b = claim(store), claim(store)
    store.leases.finish_trial(a, "A")
    store.jobs.cancel(job.id)
    assert claim(store) is None
    store.leases.finish_trial(b, "B")
    assert results(store, claim(store)) == ["A", "B"]


def test_a_search_that_fails_takes_its_trials_with_it(store):
    job = start_search(store, "a", "b", unawaited=1)
    a, b = claim(store), claim(store)
    store.leases.finish_trial(a, "A")
    store.leases.fail(claim(store), "broken")

    assert not store.leases.finish_trial(b, "B")
    store.jobs.delete(job.id)
    assert (store.figures().busy_slots, store.figures().stored_bytes) == (0, 0)


def test_a_searchs_clock_stops_while_other_work_holds_every_slot(open_store):
    store = open_store(lease_seconds=3600)
    store.leases.announce("one", slots=1)
    began = time.monotonic()
    search = start_search(store, "a")
    trial = claim(store)
    time.sleep(0.1)
    store.jobs.submit(submission(seconds=1))
    store.leases.release(trial)
    held = time.monotonic() - began

    other = claim(store)
    assert "busy" in store.jobs.get(search.id).waiting
    time.sleep(held + 0.1)
    finish(store, other)

    assert 0.09 < claim(store).elapsed < held + 0.01
    assert store.jobs.get(search.id).waiting is None


def test_a_searchs_clock_runs_while_any_trial_holds_a_slot(open_store):
    store = open_store(lease_seconds=3600)
    start_search(store, "a", "b")
    a, _ = claim(store), claim(store)
    store.leases.release(a)
    time.sleep(0.1)

    assert claim(store).elapsed > 0.09


def test_a_jobs_clock_stops_soon_after_its_worker_dies(open_store):
    store = open_store(lease_seconds=0.3)
    store.jobs.submit(submission())
    lease = claim(store)
    time.sleep(0.2)
    expire(open_store(), lease)

    assert claim(store, "there").elapsed == pytest.approx(0.1, abs=0.002)


def test_cancelling_a_search_cancels_its_trials_and_keeps_their_weights(store):
    job = start_search(store, "running", "paused", "waiting")
    running, paused = claim(store), claim(store)
    store.leases.save(paused, b"weights")
    store.leases.release(paused)

    store.jobs.cancel(job.id)

    assert order(store, running) == "cancel"
    paused = claim(store)
    assert (paused.trial, paused.standing.order) == ("paused", "cancel")
    assert claim(store) is None
    store.leases.finish_trial(running, "R")
    store.leases.finish_trial(paused, "P")
    search = claim(store)
    assert results(store, search) == ["R", "P", ""]
    finish(store, search)
    assert store.jobs.get(job.id).status == "cancelled"


@pytest.mark.parametrize("search", [False, True])
@pytest.mark.parametrize("has_weights", [False, True])
def test_a_cancel_waits_for_a_worker_only_to_keep_weights(store, search, has_weights):
    job = start_search(store, "a", "b") if search else store.jobs.submit(submission())
    lease = claim(store)
    if has_weights:
        store.leases.save(lease, b"weights")

    store.jobs.cancel(job.id)
    expire(store, lease)

    job = store.jobs.get(job.id)
    if has_weights:
        assert "cancelled job's best weights" in job.waiting
        assert store.leases.checkpoint(claim(store, "there")) == b"weights"
    else:
        assert (job.status, job.model) == ("cancelled", None)
        assert claim(store, "there") is None
