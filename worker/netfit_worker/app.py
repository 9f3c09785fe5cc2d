"""The Celery app. Its one task takes no arguments: it only says that a job may be waiting."""

from urllib.parse import parse_qs, quote, urlsplit

from celery import Celery

from netfit_store.database import PREFIX
from netfit_store.settings import Settings

TASK_NAME = "netfit.work"
WAKE_QUEUE = PREFIX + "wake"


def create_app(settings: Settings) -> Celery:
    app = Celery("netfit", set_as_current=False)
    app.conf.update(
        broker_url=_broker_url(settings.redis_url),
        task_default_queue=WAKE_QUEUE,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        # The reaper replaces lost messages, so Celery need neither retry nor track them.
        task_publish_retry=False,
        broker_transport_options={
            "ack_emulation": False,
            "max_retries": 0,
            "socket_connect_timeout": 2,
            "socket_timeout": 5,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        # A busy worker must leave messages to idle ones.
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
    )
    return app


def _broker_url(redis_url: str) -> str:
    """Celery spells a Unix socket in its own way, and checks certificates only when asked."""
    url = urlsplit(redis_url)
    query = parse_qs(url.query)
    if url.scheme == "unix":
        password = f":{quote(query['password'][0], safe='')}@" if "password" in query else ""
        database = query.get("db", ["0"])[0]
        return f"redis+socket://{url.netloc or password}{url.path}?virtual_host={database}"
    if url.scheme == "rediss" and "ssl_cert_reqs" not in query:
        return f"{redis_url}{'&' if query else '?'}ssl_cert_reqs=required"
    return redis_url
