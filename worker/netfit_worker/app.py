"""The Celery app, and the sending of its tasks."""

import logging
import os
from contextlib import suppress
from urllib.parse import quote, urlencode, urlsplit

from celery import Celery
from kombu import Queue
from kombu.exceptions import KombuError
from redis import RedisError
from redis.connection import parse_url
from redis.exceptions import NoPermissionError

from netfit_store.database import PREFIX, PRIORITY_SECONDS
from netfit_store.records import Task
from netfit_store.settings import Settings
from netfit_store.store import Store

logger = logging.getLogger(__name__)

KEY_PREFIX = PREFIX + "celery:"
QUEUES = STARTED, NEW = "started", "new"
"""Within a priority, workers take from the first before the second."""
TASK_NAMES = {"fit": "netfit.fit", "search": "netfit.search", "trial": "netfit.trial"}

_BROKER_ERRORS = (KombuError, RedisError, OSError)


def create_app(settings: Settings) -> Celery:
    # These are meant for another program, and Celery would put them above its configuration.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("netfit", set_as_current=False, fixups=[])
    app.conf.update(
        broker_url=_broker_url(settings.redis_url),
        task_queues=[Queue(name, routing_key=name) for name in QUEUES],
        task_default_queue=NEW,
        task_ignore_result=True,
        # The reaper sends lost tasks again, so Celery need neither retry nor track them.
        task_publish_retry=False,
        broker_transport_options={
            "global_keyprefix": KEY_PREFIX,
            "queue_order_strategy": "priority",
            "priority_steps": list(range(len(PRIORITY_SECONDS) + 2)),
            "sep": ":",
            "ack_emulation": False,
            "max_retries": 0,
            "socket_connect_timeout": 2,
            "socket_timeout": 5,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        # A busy worker must leave tasks to idle ones.
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        control_queue_expires=None,  # Expiry needs Redis 6.2.
    )
    return app


class Broker:
    """Celery's queues, from the sending side."""

    def __init__(self, settings: Settings) -> None:
        self._app = create_app(settings)

    def send(self, tasks: list[Task]) -> None:
        """A failure is only logged, since the reaper makes up for it."""
        try:
            with self._app.producer_or_acquire() as producer, producer.batch():
                for task in tasks:
                    self._app.send_task(
                        TASK_NAMES[task.kind],
                        (task.id, task.place),
                        task_id=f"{task.id}:{task.place}",
                        queue=NEW if task.is_new else STARTED,
                        priority=task.priority,
                        producer=producer,
                        ignore_result=True,
                    )
        except _BROKER_ERRORS as error:
            logger.warning("Could not send a task: %s", error)

    def is_empty(self) -> bool:
        """False also where that cannot be learned."""
        try:
            with self._app.pool.acquire(block=True) as connection:
                channel = connection.default_channel
                return not any(channel.queue_declare(name).message_count for name in QUEUES)
        except _BROKER_ERRORS:
            return False

    def close(self) -> None:
        self._app.close()


def missing_control_permission(store: Store) -> str | None:
    """Redis grants a subscription by pattern only to users who have that very pattern, or all."""
    redis = store.database.quick
    pattern = f"{KEY_PREFIX}/{redis.get_connection_kwargs().get('db', 0)}.celery.pidbox"
    with suppress(RedisError), redis.pubsub() as subscription:
        try:
            subscription.psubscribe(pattern)
            subscription.get_message(timeout=2)
        except NoPermissionError:
            return f"+psubscribe &{pattern}"
    return None


def _broker_url(redis_url: str) -> str:
    """The Redis that redis-py reads in a URL, as Celery spells it."""
    scheme, given = urlsplit(redis_url).scheme, parse_url(redis_url)  # type: ignore[no-untyped-call]
    username, password = (quote(given.get(part, ""), safe="") for part in ("username", "password"))
    login = f"{username}:{password}@" if username or password else ""
    database = given.get("db", 0)
    if scheme == "unix":
        return f"redis+socket://{login}{quote(given['path'])}?virtual_host={database}"
    host = given.get("host", "localhost")
    address = f"{login}{f'[{host}]' if ':' in host else host}:{given.get('port', 6379)}/{database}"
    if scheme == "redis":
        return f"redis://{address}"
    # Celery checks certificates only when asked.
    tls = {name: value for name, value in given.items() if name.startswith("ssl_")}
    return f"rediss://{address}?{urlencode({'ssl_cert_reqs': 'required'} | tls)}"
