"""Settings that the command line works out, and hands to its processes as variables."""

import os
from pathlib import Path
from urllib.parse import quote, urlsplit

from netfit_cli.exits import Exit, fail, say
from netfit_cli.hosting.data_folder import DataFolder, kept_secret
from netfit_service.loopback import is_loopback


def require_api_key(host: str, data_dir: Path) -> None:
    """Never serve other machines without a key."""
    if is_loopback(host) or os.environ.get("NETFIT_API_KEY", "").strip():
        return
    path = DataFolder.create(data_dir).api_key
    os.environ["NETFIT_API_KEY"] = kept_secret(path)
    say(f"Other machines can reach this address, so requests need the API key in {path}")


def require_redis_url(data_dir: Path) -> None:
    """Complete NETFIT_REDIS_URL, which defaults to the Redis that runs on the data folder."""
    url = os.environ.get("NETFIT_REDIS_URL")
    recorded = DataFolder(data_dir).redis_url
    if not url and not recorded.exists():
        fail(
            "NETFIT_REDIS_URL is not set, and no netfit serve has used the folder "
            f"{data_dir}. Set it, or give the --data-dir of a running netfit serve.",
            Exit.BAD_INPUT,
        )
    if not url:
        url = recorded.read_text()
    elif password_file := os.environ.get("NETFIT_REDIS_PASSWORD_FILE"):
        url = _with_password(url, Path(password_file))
    os.environ["NETFIT_REDIS_URL"] = url


def check_settings(*, for_api: bool = False) -> None:
    """Name a bad setting now, before a process can fail on it."""
    from pydantic import ValidationError

    from netfit_service.settings import ServiceSettings
    from netfit_store.settings import Settings

    try:
        ServiceSettings() if for_api else Settings()
    except ValidationError as error:
        faults = (
            f"NETFIT_{str(fault['loc'][0]).upper()}: {fault['msg']}"
            if fault["loc"]
            else fault["msg"]
            for fault in error.errors()
        )
        fail("\n".join(faults), Exit.BAD_INPUT)


def check_store() -> None:
    """Stop at what waiting cannot mend. A Redis that does not answer may still come."""
    from netfit_engine.base.errors import NetfitError
    from netfit_store.errors import MissingPermission, StoreUnavailable
    from netfit_store.settings import Settings
    from netfit_store.store import Store

    try:
        store = Store(Settings())
    except ValueError as error:
        fail(f"NETFIT_REDIS_URL: {error}", Exit.BAD_INPUT)
    try:
        store.ping()
    except NetfitError as error:
        if isinstance(error, MissingPermission) or not isinstance(error, StoreUnavailable):
            fail(str(error))
    finally:
        store.close()


def _with_password(url: str, password_file: Path) -> str:
    try:
        password = quote(password_file.read_text().strip(), safe="")
    except OSError as error:
        fail(f"Cannot read NETFIT_REDIS_PASSWORD_FILE, {password_file}: {error.strerror}.")
    parts = urlsplit(url)
    address = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=f"{parts.username or ''}:{password}@{address}").geturl()
