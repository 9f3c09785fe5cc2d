"""The private folder that holds a service's data and secrets."""

import fcntl
import os
import secrets
import stat
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from netfit_cli.exits import fail

# The children of a killed service hold its lock for a moment longer than it does.
LOCK_PATIENCE_SECONDS = 2.0


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @classmethod
    def create(cls, path: Path) -> "DataFolder":
        """Make the folder if it is missing, and close it to other users."""
        path = path.resolve()
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = path.stat()
            if status.st_mode & stat.S_ISVTX:
                fail(f"{path} is shared by all users. Give netfit its own folder with --data-dir.")
            if status.st_uid == os.geteuid() and status.st_mode & 0o077:
                path.chmod(0o700)
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            fail(f"Cannot keep data in {path}: {error.strerror}. Choose another --data-dir.")
        return cls(path)

    @property
    def redis(self) -> Path:
        return self.path / "redis"

    @property
    def api_key(self) -> Path:
        return self.path / "api-key"

    @property
    def redis_password(self) -> Path:
        return self.path / "redis-password"

    @property
    def redis_url(self) -> Path:
        """Holds the address of the Redis that runs on this folder, for `netfit backup`."""
        return self.path / "redis-url"

    def lock(self) -> int:
        """Claim the folder until every process that holds the returned descriptor has ended."""
        descriptor = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    owner = os.read(descriptor, 20).decode()
                    fail(
                        f"Another netfit (process {owner}) is already using {self.path}. "
                        "Stop it, or choose another --data-dir."
                    )
                time.sleep(0.05)
        os.ftruncate(descriptor, 0)
        os.write(descriptor, str(os.getpid()).encode())
        return descriptor


def write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)


def kept_secret(path: Path) -> str:
    """The secret in `path`, drawn at random the first time. Racing processes get the same one."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            print(secrets.token_hex(24), file=draft, flush=True)
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    secret = path.read_text().strip()
    if not secret:
        fail(f"{path} is empty. Delete it, and netfit will create a new secret.")
    return secret
