"""Which tasks the store sends, and with what priority."""

import random
import time

import pytest

from tests.store.test_leases import order, start_search
from tests.support.records import claim, finish, submission


def submit(store, seconds, **options):
    return store.jobs.submit(submission(seconds=seconds, **options)).id


def set_clock(store, job, seconds):
    store.database.quick.hset(f"netfit:job:{job}", "clock_ms", seconds * 1000)


def let_time_pass(store):
    """As if every waiting task had been sent long ago."""
    redis = store.database.quick
    for task in redis.zrange("netfit:sent", 0, -1):
        redis.hset(b"netfit:job:" + task, mapping={"sent_at": 0, "displaces_at": 0})


def test_every_turn_of_a_job_and_a_trial_is_a_task_with_its_id(store, sent):
    search = start_search(store, "a").id
    store.leases.finish_trial(claim(store), "A")
    job = submit(store, 10)

    assert [(task.kind, task.id, task.is_new) for task in sent] == [
        ("search", search, True),
        ("trial", f"{search}.1", False),
        ("search", search, False),
        ("fit", job, True),
    ]


def test_shorter_jobs_have_a_lower_priority_number_and_cancelled_ones_the_lowest(store, sent):
    for seconds in (1e-7, 1, 15, 300, 1e20):
        submit(store, seconds)
    lease = claim(store)
    store.leases.save(lease, b"weights")
    store.leases.release(lease)
    store.jobs.cancel(lease.id)

    assert [task.priority for task in sent] == [1, 1, 2, 3, 4, 1, 0]


def test_a_task_that_comes_twice_is_claimed_once(store, sent):
    submit(store, 1)

    leases = [store.leases.claim(sent[0].id, sent[0].place, "here") for _ in range(2)]

    assert leases[0] and not leases[1]


def test_one_longer_task_gives_way_to_one_shorter_job_and_keeps_its_place(store):
    start_search(store, "a", "b")
    a, b = claim(store), claim(store)
    submit(store, 10)
    let_time_pass(store)
    assert order(store, a) is None
    short = submit(store, 1)
    let_time_pass(store)

    assert (order(store, a), order(store, b)) == ("pause", None)

    store.leases.save(a, b"half way")
    store.leases.release(a)
    assert claim(store).id == short
    assert store.leases.checkpoint(claim(store)) == b"half way"


def test_a_job_that_proves_long_gives_way_like_one(store):
    job = submit(store, 0.1)
    lease = claim(store)
    submit(store, 0.1)
    let_time_pass(store)
    set_clock(store, job, 3)

    assert order(store, lease) == "pause"


def test_the_trials_of_a_search_that_proves_long_go_behind_short_jobs(store):
    search = submit(store, 0.1, search=True)
    store.leases.issue_trials(claim(store), list("abc"), [])
    short = submit(store, 0.1)
    set_clock(store, search, 3)

    assert [claim(store).job for _ in range(4)] == [short, search, search, search]


def test_even_the_shortest_job_gives_way_to_a_cancelled_one(store):
    cancelled, _ = submit(store, 1000), submit(store, 0.1)
    running, handed_over = claim(store), claim(store)
    store.leases.save(handed_over, b"weights")
    store.leases.release(handed_over)
    store.jobs.cancel(cancelled)
    time.sleep(0.05)

    assert order(store, running) == "pause"


def test_wasted_turns_are_counted_until_one_is_not(store):
    submit(store, 10)
    counts = []
    for was_wasted in (True, True, False, False):
        lease = claim(store)
        counts.append(lease.wasted_turns)
        store.leases.release(lease, was_wasted=was_wasted)

    assert counts == [0, 1, 2, 0]


def test_a_task_is_sent_again_only_once_it_is_known_to_be_lost(store, sent):
    lost, _, behind = (submit(store, 10) for _ in range(3))
    let_time_pass(store)
    store.leases.reap()
    assert len(sent) == 3

    store.leases.claim(sent[1].id, sent[1].place, "here")
    for _ in range(2):
        store.leases.reap()
    assert [task.id for task in sent[3:]] == [lost]

    let_time_pass(store)
    store.leases.reap(queues_are_empty=True)
    assert [task.id for task in sent[4:]] == [behind, lost]


@pytest.mark.parametrize("seed", range(3))
def test_lost_and_doubled_tasks_end_every_job_once_and_do_not_multiply(store, sent, seed):
    rng = random.Random(seed)
    jobs = [submit(store, rng.choice([1, 10, 100])) for _ in range(30)]
    queue, claimed, sendings, losses = [], [], 0, 0

    while len(claimed) < len(jobs):
        for task in sent:
            copies = rng.choice([0, 1, 1, 2])
            queue += [task] * copies
            sendings, losses = sendings + 1, losses + (copies == 0)
        sent.clear()
        queue.sort(key=lambda task: task.priority)
        if queue and (lease := store.leases.claim((task := queue.pop(0)).id, task.place, "here")):
            claimed.append(lease.id)
            finish(store, lease)
        let_time_pass(store)
        store.leases.reap(queues_are_empty=not queue)

    assert sorted(claimed) == sorted(jobs)
    assert sendings == len(jobs) + losses
