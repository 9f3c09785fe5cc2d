"""Backing up and restoring, whether or not the service is running."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from netfit_cli.exits import Exit, fail, say
from netfit_cli.hosting import redis_server
from netfit_cli.hosting.data_folder import DataFolder
from netfit_cli.hosting.environment import check_settings, require_redis_url
from netfit_engine.base.errors import NetfitError
from netfit_store.backup import backup, restore
from netfit_store.errors import StoreUnavailable
from netfit_store.settings import Settings
from netfit_store.store import Store


def back_up(file: Path, data_dir: Path) -> None:
    if not os.environ.get("NETFIT_REDIS_URL") and not DataFolder(data_dir).redis.is_dir():
        fail(
            f"{data_dir} holds no netfit data. Give the service's --data-dir, "
            "or set NETFIT_REDIS_URL.",
            Exit.BAD_INPUT,
        )
    say(f"Wrote {_transfer(backup, file, data_dir)} to {file}")


def restore_from(file: Path, data_dir: Path) -> None:
    say(f"Restored {_transfer(restore, file, data_dir)}")


def _transfer(action: Callable[[Store, Path], dict[str, int]], file: Path, data_dir: Path) -> str:
    check_settings()
    with _reachable_redis(data_dir) as url:
        try:
            with closing(Store(Settings(redis_url=url))) as store:
                counts = action(store, file)
        except StoreUnavailable as error:
            fail(str(error), Exit.UNAVAILABLE)
        except NetfitError as error:
            fail(str(error))
        except OSError as error:
            fail(f"Cannot use {file}: {error.strerror}.")
    kinds = ("dataset", "model", "job")
    return ", ".join(f"{counts[kind]} {kind}{'' if counts[kind] == 1 else 's'}" for kind in kinds)


@contextmanager
def _reachable_redis(data_dir: Path) -> Iterator[str]:
    """NETFIT_REDIS_URL, or else the folder's own Redis, which is started if it is not running."""
    recorded = DataFolder(data_dir).redis_url
    if os.environ.get("NETFIT_REDIS_URL") or (
        recorded.exists() and redis_server.answers(recorded.read_text())
    ):
        require_redis_url(data_dir)
        yield os.environ["NETFIT_REDIS_URL"]
        return
    folder = DataFolder.create(data_dir)
    os.umask(0o077)
    with redis_server.supervised(folder, folder.lock()) as (_, url):
        for number in (signal.SIGINT, signal.SIGTERM):  # the supervisor would only note them
            signal.signal(number, signal.default_int_handler)
        yield url
