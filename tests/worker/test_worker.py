import json
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.processes import START_SECONDS, environment, wait_for
from tests.support.records import claim, entries
from tests.worker.conftest import LEASE_SECONDS


def epochs(count, **options):
    training = {"algorithm": "backprop", "max_iterations": count, "restarts": 1, **options}
    return {"network": {"type": "mlp", "hidden": [20]}, "training": training}


QUICK, SLOW, ENDLESS = epochs(2), epochs(4_000), epochs(10**8)
SIZES = {"search": {"network.hidden": [[10], [20], [30]]}}
CELERY = (sys.executable, "-m", "celery", "-A", "netfit_cli")


def log_lines(site, job_id):
    lines = [line for worker in site.workers for line in worker.log.splitlines() if job_id in line]
    return [json.loads(line) for line in lines]


def kill_pools(site):
    """As the system does when it runs out of memory. Each worker forks a new process."""
    for worker in site.workers:
        for process in worker.descendants():
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture(scope="module")
def undisturbed(shared_site):
    return shared_site.result(shared_site.submit(SLOW))


def test_a_job_is_trained_and_its_model_records_its_origin(shared_site):
    job = shared_site.ended(shared_site.submit(epochs(3, seed=7), name="sine", request_id="r-1"))

    model = shared_site.store.models.get("sine")
    assert (job.status, job.stop_reason, job.model) == ("succeeded", "max_iterations", model.id)
    assert [entry.iteration for entry in shared_site.store.jobs.history(job.id)] == [0, 1, 2, 3]
    assert (model.origin.job, model.origin.datasets, model.origin.seed) == (job.id, ["sine"], 7)
    assert model.metrics == job.metrics
    first = log_lines(shared_site, job.id)[0]
    assert (first["message"], first["job_id"], first["request_id"]) == (
        "Job started",
        job.id,
        "r-1",
    )


def test_a_job_whose_message_was_lost_still_runs(shared_site):
    assert shared_site.ended(shared_site.submit(QUICK, is_lost=True)).status == "succeeded"


def test_a_job_that_diverges_fails_with_the_cause(shared_site):
    job = shared_site.ended(shared_site.submit(epochs(50, learning_rate=1e6)))

    assert (job.status, job.model) == ("failed", None)
    assert "diverged" in job.error.lower()


def test_a_long_job_runs_once_and_a_cancel_keeps_its_weights(shared_site):
    job_id = shared_site.submit(ENDLESS, name="endless")
    shared_site.until(job_id, lambda job: job.progress)
    shared_site.broker.send(shared_site.sent[-1:] * 5)
    time.sleep(1.5 * LEASE_SECONDS)

    job = shared_site.cancel(job_id)

    assert (job.status, job.version, job.interruptions) == ("cancelled", None, 0)
    assert shared_site.store.models.load(job.model)
    assert [line["attempt"] for line in log_lines(shared_site, job_id) if "attempt" in line] == [1]


def test_jobs_with_one_name_take_distinct_versions(shared_site):
    jobs = [shared_site.submit(QUICK, name="many") for _ in range(20)]

    assert sorted(shared_site.ended(job).version for job in jobs) == list(range(1, 21))


def test_a_killed_job_resumes_and_ends_as_if_undisturbed(shared_site, undisturbed):
    job_id = shared_site.submit(SLOW)
    shared_site.checkpointed(job_id)

    kill_pools(shared_site)

    assert shared_site.result(job_id) == undisturbed
    assert shared_site.ended(job_id).interruptions == 1
    assert "Job resumed" in [line["message"] for line in log_lines(shared_site, job_id)]


def test_a_job_outlives_a_redis_crash(shared_site, undisturbed):
    job_id = shared_site.submit(SLOW)
    shared_site.checkpointed(job_id)

    shared_site.redis.kill()
    time.sleep(1.1 * LEASE_SECONDS)
    shared_site.redis.start()

    assert shared_site.result(job_id) == undisturbed
    assert shared_site.ended(job_id).interruptions == 0
    assert shared_site.ended(shared_site.submit(QUICK)).status == "succeeded"
    shared_site.wait_for_slots(2)


def test_a_search_spreads_over_the_workers_and_survives_their_loss(shared_site):
    job_id = shared_site.submit(epochs(2_000) | SIZES)
    shared_site.checkpointed(f"{job_id}.1")
    models = shared_site.store.figures().models

    kill_pools(shared_site)

    job = shared_site.ended(job_id)
    assert (job.status, len(job.leaderboard)) == ("succeeded", 3)
    assert job.interruptions >= 1 and job.choice
    assert [row.status for row in job.leaderboard].count("chosen") == 1
    assert shared_site.store.figures().models == models + 1


def test_a_short_job_overtakes_a_search_and_a_cancel_keeps_the_best_trial(shared_site):
    search = shared_site.submit(ENDLESS | SIZES)
    for trial in (1, 2):
        shared_site.checkpointed(f"{search}.{trial}")

    assert shared_site.ended(shared_site.submit(QUICK)).status == "succeeded"

    job = shared_site.cancel(search)
    assert job.status == "cancelled"
    assert shared_site.store.models.load(job.model)
    figures = shared_site.store.figures()
    assert (figures.busy_slots, figures.queued_trials) == (0, 0)


def test_a_long_job_gives_way_to_short_ones_and_ends_as_if_undisturbed(shared_site, undisturbed):
    job_id = shared_site.submit(SLOW)
    shared_site.checkpointed(job_id)

    short = [shared_site.submit(epochs(10**8, max_seconds=1)) for _ in range(3)]

    assert shared_site.result(job_id) == undisturbed
    assert {shared_site.ended(other).status for other in short} == {"succeeded"}
    assert "Job resumed" in [line["message"] for line in log_lines(shared_site, job_id)]


def test_a_short_search_goes_before_many_long_ones(shared_site):
    long = [shared_site.submit(epochs(10**8, max_seconds=600) | SIZES) for _ in range(30)]
    shared_site.until(long[0], lambda job: job.status == "running")

    short = shared_site.submit({"training": {"max_seconds": 1}})

    assert shared_site.ended(short).status == "succeeded"
    starts = [shared_site.cancel(job_id).started_at for job_id in reversed(long)]
    assert starts.count(None) >= 27


def test_celerys_own_tools_show_what_runs_where(shared_site):
    job_id = shared_site.submit(ENDLESS)
    shared_site.until(job_id, lambda job: job.progress)

    env = environment(redis_url=shared_site.redis.url) | {"CELERY_BROKER_URL": "memory://"}
    command = [*CELERY, "inspect", "active", "--json", "--timeout", "3"]
    active = json.loads(subprocess.check_output(command, env=env))

    shared_site.cancel(job_id)
    [task] = [task for tasks in active.values() for task in tasks]
    assert (len(active), task["name"], task["args"][0]) == (2, "netfit.fit", job_id)
    assert task["id"].startswith(job_id)


def test_a_displaced_search_keeps_its_time(shared_site):
    search = shared_site.submit(epochs(10**8, max_seconds=600) | SIZES)
    shared_site.checkpointed(f"{search}.1")
    others = [shared_site.submit(epochs(10**8, max_seconds=200)) for _ in range(2)]
    for job_id in others:
        shared_site.until(job_id, lambda job: job.progress)

    def seconds_spent():
        return shared_site.store.database.read("get_job", id=search)["elapsed"]

    spent = seconds_spent()
    time.sleep(0.5)
    assert seconds_spent() == spent > 0
    assert "busy" in shared_site.store.jobs.get(search).waiting

    for job_id in others:
        shared_site.cancel(job_id)
    wait_for(lambda: seconds_spent() > spent)
    assert shared_site.cancel(search).model


def test_a_job_that_kills_every_worker_fails_and_the_queue_moves_on(site):
    site.start_worker(checkpoint_seconds=3600)
    job_id = site.submit(ENDLESS)

    for deaths in range(3):
        site.until(job_id, lambda job, n=deaths: job.status == "running" and job.interruptions == n)
        kill_pools(site)

    job = site.ended(job_id)
    assert (job.status, job.model) == ("failed", None)
    assert "died 3 times" in job.error
    assert site.ended(site.submit(QUICK)).status == "succeeded"


def test_a_job_whose_checkpoint_cannot_be_used_starts_again(site, undisturbed):
    job_id = site.submit(epochs(4_000, max_seconds=600))
    lease = claim(site.store, "an earlier netfit")
    site.store.leases.save(lease, b'{"version": 0}', entries(0, 1, 2))
    site.store.leases.release(lease)
    site.store.database.quick.hset(f"netfit:job:{job_id}", "clock_ms", 600_000)

    site.start_worker()

    assert site.result(job_id) == undisturbed


def test_a_worker_waits_for_redis_and_can_be_stopped_meanwhile(site):
    site.redis.kill()
    workers = [site.start_worker(), site.start_worker()]
    wait_for(lambda: all("Waiting for Redis" in worker.log for worker in workers), START_SECONDS)

    assert workers[0].stop() == 0
    site.redis.start()

    assert site.ended(site.submit(QUICK)).status == "succeeded"


def test_a_stopped_worker_hands_its_job_over(site, undisturbed):
    settings = {"checkpoint_seconds": 3600, "lease_seconds": 3600}
    job_id = site.submit(SLOW)
    first = site.start_worker(**settings)
    site.until(job_id, lambda job: job.progress)

    first.signal_group(signal.SIGTERM)

    assert first.popen.wait(60) == 0
    job = site.store.jobs.get(job_id)
    assert (job.status, job.interruptions) == ("queued", 0)
    assert "No worker is alive" in job.waiting
    site.start_worker(**settings)
    assert site.result(job_id) == undisturbed
    assert "Job resumed" in site.workers[-1].log
