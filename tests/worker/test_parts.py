import pytest

from netfit_store.settings import Settings
from netfit_store.store import Store
from netfit_worker.app import create_app
from netfit_worker.host import Host
from netfit_worker.monitor import LeaseMonitor
from netfit_worker.wake import Waker
from tests.support.processes import wait_for
from tests.support.records import finish, submission


def test_a_lone_job_has_every_core_and_jobs_together_divide_them(redis_url):
    settings = Settings(redis_url=redis_url, cores=5)
    store, host = Store(settings), Host(settings)
    for _ in range(2):
        store.jobs.submit(submission())

    with LeaseMonitor(store, store.leases.claim(host.machine), host) as first:
        assert first.cores() == 5
        lease = store.leases.claim(host.machine)
        with LeaseMonitor(store, lease, host) as second:
            wait_for(lambda: sorted([first.cores(), second.cores()]) == [2, 3])
            finish(store, lease)
        wait_for(lambda: first.cores() == 5)


def test_a_wake_up_call_is_json_with_no_arguments(redis_url):
    settings = Settings(redis_url=redis_url)
    Waker(settings).wake()

    with create_app(settings).connection() as connection:
        message = connection.default_channel.basic_get("netfit:wake", no_ack=True)
    assert message.content_type == "application/json"
    assert message.decode()[:2] == [[], {}]


def test_the_reaper_sends_just_the_missing_wake_up_calls(redis_url):
    settings = Settings(redis_url=redis_url)
    store, waker = Store(settings), Waker(settings)

    def calls_after_reaping():
        reaped = store.leases.reap()
        waker.top_up(reaped.waiting, reaped.slots)
        return store.database.quick.llen("netfit:wake")

    for _ in range(5):
        store.jobs.submit(submission())
    waker.wake(2)
    assert calls_after_reaping() == 1  # for a worker that is not counted yet

    store.leases.announce("one", slots=3)
    waker.wake()
    assert calls_after_reaping() == 3

    waker.wake(9)
    assert calls_after_reaping() == 3


def test_waking_with_redis_down_raises_nothing(redis_server, caplog):
    waker = Waker(Settings(redis_url=redis_server.url))
    redis_server.kill()

    waker.top_up(1, 1)
    waker.wake()

    assert "Could not wake" in caplog.text


@pytest.mark.parametrize(
    ("redis_url", "broker_url"),
    [
        ("redis://:secret@db:6379/2", "redis://:secret@db:6379/2"),
        ("rediss://db", "rediss://db?ssl_cert_reqs=required"),
        ("unix://:a%40b@/a%20b/r.sock?db=3", "redis+socket://:a%40b@/a%20b/r.sock?virtual_host=3"),
        ("unix:///r.sock?password=a%40b", "redis+socket://:a%40b@/r.sock?virtual_host=0"),
    ],
)
def test_celery_is_given_the_same_redis(redis_url, broker_url):
    assert create_app(Settings(redis_url=redis_url)).conf.broker_url == broker_url
