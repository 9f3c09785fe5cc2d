"""The app for Celery's own tools: `celery -A netfit_cli inspect active`, or Flower."""

import os
from pathlib import Path

from celery import signals

from netfit_cli.hosting.commands import DEFAULT_DATA_DIR
from netfit_cli.hosting.environment import require_redis_url
from netfit_store.settings import Settings
from netfit_worker.app import create_app


def _refuse_worker(**_: object) -> None:
    raise SystemExit("This app only watches. Start a worker with `netfit worker`.")


require_redis_url(Path(os.environ.get("NETFIT_DATA_DIR") or DEFAULT_DATA_DIR).expanduser())
signals.celeryd_init.connect(_refuse_worker)
app = create_app(Settings())
