"""Runs a Celery worker until it is told to stop."""

import logging
import os
import secrets
import signal
import socket
import warnings
from contextlib import suppress
from functools import partial
from typing import Any

import billiard
from celery import signals
from celery.exceptions import SecurityWarning
from celery.worker.consumer import Consumer
from celery.worker.control import inspect_command
from kombu import Connection
from kombu.utils.url import maybe_sanitize_url

from netfit_engine.equations.loading import compile_kernels
from netfit_store.errors import StoreUnavailable
from netfit_store.settings import Settings
from netfit_store.store import Store
from netfit_worker.app import TASK_NAMES, Broker, create_app, missing_control_permission
from netfit_worker.host import Abandoned, Host
from netfit_worker.logs import configure_logging
from netfit_worker.reaper import reaper
from netfit_worker.routine import Routine
from netfit_worker.slot import Slot

logger = logging.getLogger(__name__)

_ANNOUNCEMENTS_PER_LEASE = 5
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run(settings: Settings) -> int:
    """Returns the exit code. On SIGTERM or SIGINT, running jobs are saved and handed back."""
    configure_logging(settings.log_level)
    # Run as root, Celery advises a --uid option that netfit does not have.
    warnings.filterwarnings("ignore", "You're running the worker with superuser", SecurityWarning)
    compile_kernels()  # once, before the pool forks
    broker, host = Broker(settings), Host(settings)
    store = Store(settings, broker.send)
    handlers = {number: signal.signal(number, lambda *_: host.stop()) for number in _STOP_SIGNALS}
    _wait_for_redis(store, host)  # Only Redis can say whether remote control is allowed.
    for number, handler in handlers.items():
        signal.signal(number, handler)
    if host.is_stopping:
        return 0
    name = f"{secrets.token_hex(4)}@{socket.gethostname()}"
    # The pool inherits this slot unused, and so with no connection or lock of the parent's.
    slot = Slot(Store(settings, Broker(settings).send), host)
    routines = [
        Routine(
            partial(store.leases.announce, name, host.slots),
            settings.lease_seconds / _ANNOUNCEMENTS_PER_LEASE,
        ),
        reaper(store, broker),
    ]
    main_process = os.getpid()

    class PromptConsumer(Consumer):  # type: ignore[misc]
        """Celery's pauses between tries grow to 30 s while jobs wait, and no setting holds them."""

        def ensure_connected(self, conn: Connection) -> Connection:
            _wait_for_redis(store, host)
            return super().ensure_connected(conn)

    def work(task_id: str, place: int) -> None:
        # A service manager may send SIGTERM to the pool as well, which would die of it mid-job.
        previous = signal.signal(signal.SIGTERM, lambda number, _: os.kill(main_process, number))
        try:
            slot.work(task_id, place)
        finally:
            signal.signal(signal.SIGTERM, previous)

    def on_ready(**_: object) -> None:
        for routine in routines:
            routine.start()
        logger.info("Worker ready", extra={"slots": host.slots, "cores": host.cores})

    app = create_app(settings)
    if permission := missing_control_permission(store):
        logger.warning("`celery inspect` and Flower need the Redis permission %s", permission)
        app.conf.worker_enable_remote_control = False
    for task_name in TASK_NAMES.values():
        app.task(name=task_name, shared=False)(work)
    inspect_command(name="stats")(_stats)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Celery then leaves logging alone.
    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: host.stop(), weak=False)
    billiard.set_start_method("fork", force=True)  # On macOS it would spawn.
    worker = app.Worker(
        hostname=name,
        concurrency=host.slots,
        consumer_cls=PromptConsumer,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
    )
    try:
        worker.start()
    finally:
        for routine in routines:
            routine.stop()
        with suppress(StoreUnavailable):
            store.leases.withdraw(name, host.slots)
    return int(worker.exitcode or 0)


def _stats(state: Any, **_: object) -> Any:
    """Celery's own would show Redis's password, in the URL that it takes for a socket's host."""
    stats = state.consumer.controller.stats()
    stats["broker"]["hostname"] = maybe_sanitize_url(stats["broker"]["hostname"])
    return stats


def _wait_for_redis(store: Store, host: Host) -> None:
    try:
        store.ping()
    except StoreUnavailable as error:
        logger.warning("Waiting for Redis: %s", error)
        with suppress(Abandoned):
            host.persist(store.ping)
