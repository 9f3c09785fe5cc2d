import time
from dataclasses import replace

import pytest

from netfit_store.records import Task
from netfit_store.settings import Settings
from netfit_store.store import Store
from netfit_worker.app import Broker, create_app
from netfit_worker.host import Host
from netfit_worker.monitor import LeaseMonitor
from tests.support.processes import wait_for
from tests.support.records import claim, finish, submission


def test_a_lone_job_has_every_core_and_jobs_together_divide_them(redis_url):
    settings = Settings(redis_url=redis_url, cores=5)
    store, host = Store(settings), Host(settings)
    for _ in range(2):
        store.jobs.submit(submission())

    with LeaseMonitor(store, claim(store, host.machine), host) as first:
        assert first.cores() == 5
        lease = claim(store, host.machine)
        with LeaseMonitor(store, lease, host) as second:
            wait_for(lambda: sorted([first.cores(), second.cores()]) == [2, 3])
            finish(store, lease)
        wait_for(lambda: first.cores() == 5)
        first.max_threads = 4
        assert first.cores() == 4


def test_celery_delivers_tasks_in_the_order_of_their_places(redis_url):
    settings = Settings(redis_url=redis_url)
    broker = Broker(settings)
    store = Store(settings, broker.send)
    assert broker.is_empty()
    for seconds in (100, 10, 1000, 1, 10, 100, 1):
        store.jobs.submit(submission(seconds=seconds))
    for job in store.jobs.list().items[1:3]:
        store.leases.release(store.leases.claim(job.id, 10**13, "here"))
    waiting = store.database.quick.zrange("netfit:sent", 0, -1, withscores=True)
    assert store.database.quick.llen("netfit:celery:new:1") == 2
    assert not broker.is_empty()

    app, delivered = create_app(settings), []
    with app.connection() as connection, app.amqp.TaskConsumer(connection) as consumer:
        consumer.register_callback(lambda body, _: delivered.append(tuple(body[0])))
        consumer.register_callback(lambda _, message: message.ack())
        for _ in range(9):
            connection.drain_events(timeout=10)

    current = [(task.decode(), place) for task, place in waiting]
    assert [task for task in delivered if task in current] == current
    assert broker.is_empty()


def test_sending_with_redis_down_raises_nothing(redis_server, caplog):
    broker = Broker(Settings(redis_url=redis_server.url))
    redis_server.kill()

    broker.send([Task(kind="fit", id="job", priority=1, is_new=True, place=1)])

    assert not broker.is_empty()
    assert "Could not send" in caplog.text


def test_a_job_that_keeps_losing_its_turns_gets_longer_ones(redis_url):
    settings = Settings(redis_url=redis_url)
    store, host = Store(settings), Host(settings)
    store.jobs.submit(submission(seconds=100))
    lease = claim(store)
    store.jobs.submit(submission(seconds=1))

    with LeaseMonitor(store, replace(lease, wasted_turns=20), host) as monitor:
        time.sleep(0.2)
        assert monitor.interruption() is None
    with LeaseMonitor(store, lease, host) as monitor:
        wait_for(lambda: monitor.interruption() == "pause")
        assert monitor.was_wasted()
        while monitor.was_wasted():
            monitor.wants_checkpoint()
            time.sleep(0.01)


@pytest.mark.parametrize(
    ("redis_url", "broker_url"),
    [
        ("redis://:secret@db:6379/2", "redis://:secret@db:6379/2"),
        ("redis://db?password=a%40b&username=u&db=2&socket_timeout=9", "redis://u:a%40b@db:6379/2"),
        ("redis://[::1]:7", "redis://[::1]:7/0"),
        ("rediss://db", "rediss://db:6379/0?ssl_cert_reqs=required"),
        (
            "rediss://db?ssl_ca_certs=ca",
            "rediss://db:6379/0?ssl_cert_reqs=required&ssl_ca_certs=ca",
        ),
        ("unix://:a%40b@/a%20b/r.sock?db=3", "redis+socket://:a%40b@/a%20b/r.sock?virtual_host=3"),
        ("unix:///r.sock?password=a%40b", "redis+socket://:a%40b@/r.sock?virtual_host=0"),
    ],
)
def test_celery_is_given_the_same_redis(redis_url, broker_url, monkeypatch):
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", "memory://")

    conf = create_app(Settings(redis_url=redis_url)).conf

    assert (conf.broker_read_url, conf.broker_write_url) == (broker_url, broker_url)
    assert conf.result_backend is None
