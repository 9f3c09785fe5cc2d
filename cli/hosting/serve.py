"""The whole service on one machine: Redis, the API and a worker under one supervisor."""

import os
import sys
from pathlib import Path

import httpx

from cli.exits import say
from cli.hosting import redis_server
from cli.hosting.address import free_port, local_authority
from cli.hosting.data_folder import DataFolder, kept_secret
from cli.hosting.environment import check_settings, require_api_key
from cli.hosting.kernels import compile_kernels
from cli.hosting.supervisor import Supervisor

# -P keeps the user's own cli.py or store.py, in the current folder, from being imported.
NETFIT = (sys.executable, "-P", "-m", "cli")


def run_all(*, host: str, port: int, data_dir: Path, workers: int | None, processes: int) -> None:
    redis_server.find_program()
    folder = DataFolder.create(data_dir)
    lock = folder.lock()
    port = free_port(host, port)
    url = f"http://{local_authority(host, port)}"
    os.umask(0o077)
    require_api_key(host, folder.path)
    if os.environ.get("NETFIT_REDIS_URL"):
        say("netfit serve runs its own Redis. NETFIT_REDIS_URL is for netfit api and worker.")

    with redis_server.on_socket(folder, kept_secret(folder.redis_password)) as redis:
        os.environ.update(NETFIT_REDIS_URL=redis.url, NETFIT_DATA_DIR=str(folder.path))
        os.environ.pop("NETFIT_REDIS_PASSWORD_FILE", None)
        check_settings()
        compile_kernels(folder.path)
        api = [*NETFIT, "api", f"--host={host}", f"--port={port}", f"--processes={processes}"]
        worker = [*NETFIT, "worker", *([f"--workers={workers}"] if workers else [])]
        redis_log = folder.redis / "redis.log"

        with redis_log.open("w") as log, Supervisor(lock) as supervisor:
            supervisor.start("Redis server", redis.command, log=log.fileno())
            supervisor.wait_until(lambda: redis_server.answers(redis.url), f"See {redis_log}.")
            supervisor.start("API", api)
            supervisor.start("worker", worker)
            with httpx.Client(base_url=url, trust_env=False) as client:
                supervisor.wait_until(lambda: _is_ready(client), "The cause is shown above.")
            say(f"netfit is ready at {url}, with its data in {folder.path}. Ctrl-C stops it.")
            supervisor.watch()


def _is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/health/ready").is_success
    except httpx.TransportError:
        return False
