"""The Redis that netfit runs itself: durable, and closed to anyone without its password."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from netfit_cli.exits import fail, say
from netfit_cli.hosting.address import local_authority
from netfit_cli.hosting.data_folder import DataFolder, kept_secret, write_private
from netfit_cli.hosting.supervisor import Supervisor
from netfit_engine.base.machine import memory_limit

# A socket's path may have 103 bytes on macOS and 107 on Linux.
MAX_SOCKET_PATH = 103

OPTIONS = {
    "appendonly": "yes",
    "appendfsync": "always",  # what was acknowledged survives a power cut
    "aof-use-rdb-preamble": "no",  # so that Redis 7, Redis 8 and Valkey read each other's files
    "save": "",
    "maxmemory-policy": "noeviction",
    "loglevel": "warning",
}


@dataclass(frozen=True)
class RedisServer:
    command: tuple[str, ...]
    url: str


def find_program() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        native = (
            "brew install redis" if sys.platform == "darwin" else "sudo apt install redis-server"
        )
        fail(
            "netfit needs redis-server or valkey-server, and neither is on PATH. Install one with"
            f"\n\n    {native}\n\nor\n\n    conda install -c conda-forge redis-server\n"
        )
    return program


@contextmanager
def on_socket(folder: DataFolder, password: str) -> Iterator[RedisServer]:
    """Configure a Redis that opens no port."""
    with _socket_path(folder) as socket:
        listen = {"port": "0", "unixsocket": str(socket), "unixsocketperm": "600"}
        yield _configure(folder, password, listen, f"unix://:{quote(password, safe='')}@{socket}")


@contextmanager
def supervised(folder: DataFolder, lock: int) -> Iterator[tuple[Supervisor, str]]:
    """Run the folder's Redis. Gives its URL, and a supervisor for the processes that use it."""
    log = folder.redis / "redis.log"
    with (
        on_socket(folder, kept_secret(folder.redis_password)) as server,
        log.open("w") as output,
        Supervisor(lock) as supervisor,
    ):
        supervisor.start("Redis server", server.command, log=output.fileno())
        supervisor.wait_until(lambda: answers(server.url), f"The cause is in {log}.")
        yield supervisor, server.url


def on_port(folder: DataFolder, password: str, host: str, port: int) -> RedisServer:
    """Configure a Redis that other machines can reach."""
    url = f"redis://:{quote(password, safe='')}@{local_authority(host, port)}"
    return _configure(folder, password, {"bind": host, "port": str(port)}, url)


def answers(url: str) -> bool:
    """Whether the Redis at `url` is up and has loaded its data."""
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    try:
        with redis.Redis.from_url(url, socket_timeout=2, retry=Retry(NoBackoff(), 0)) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False


def _configure(folder: DataFolder, password: str, listen: dict[str, str], url: str) -> RedisServer:
    folder.redis.mkdir(mode=0o700, exist_ok=True)
    _cut_trailing_zeros(folder.redis)
    options = OPTIONS | listen | {"dir": str(folder.redis), "requirepass": password}
    if limit := memory_limit():  # Redis itself sees only the whole machine's memory.
        options["maxmemory"] = str(limit)
    # A file, since anyone can read a command line. Redis quotes strings as JSON does.
    lines = [f"{name} {json.dumps(value, ensure_ascii=False)}\n" for name, value in options.items()]
    config = folder.redis / "redis.conf"
    write_private(config, "".join(lines))
    write_private(folder.redis_url, url)
    # On standard input: Redis takes a path with ? or [ for a pattern, and starts with no config.
    return RedisServer(("/bin/sh", "-c", 'exec "$0" - <"$1"', find_program(), str(config)), url)


def _cut_trailing_zeros(folder: Path) -> None:
    """After a power cut, Redis's newest file may end in zeros where data never reached the disk.

    Every command ends in a line break, so they belong to none that was acknowledged. Redis drops a
    last command that is cut short, and refuses to start on any other damage.
    """
    parts = folder.glob("appendonlydir/appendonly.aof.*.incr.aof")  # Redis 6 has a single file.
    path = max(parts, key=lambda part: int(part.suffixes[1][1:]), default=folder / "appendonly.aof")
    if not path.exists():
        return
    with path.open("r+b") as file:
        size = end = file.seek(0, os.SEEK_END)
        kept = b""
        while end and not kept:
            start = file.seek(max(end - 2**20, 0))
            kept = file.read(end - start).rstrip(b"\0")
            end = start + len(kept)
        if end < size:
            file.truncate(end)
            say(f"Removed {size - end:,} bytes of an unfinished write from the end of {path}")


@contextmanager
def _socket_path(folder: DataFolder) -> Iterator[Path]:
    """A path in the data folder or, if that is too long or unfit for a URL, a temporary one."""
    path = folder.redis / "redis.sock"
    if len(str(path)) <= MAX_SOCKET_PATH and quote(str(path)) == str(path):
        yield path
    else:
        with tempfile.TemporaryDirectory(prefix="netfit-", dir="/tmp") as short:
            yield Path(short, path.name)
