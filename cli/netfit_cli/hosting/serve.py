"""The whole service on one machine: Redis, the API and a worker under one supervisor."""

import os
import sys
from pathlib import Path

import httpx

from netfit_cli.exits import say
from netfit_cli.hosting import redis_server
from netfit_cli.hosting.address import free_port, local_authority
from netfit_cli.hosting.data_folder import DataFolder
from netfit_cli.hosting.environment import check_settings, require_api_key
from netfit_cli.hosting.kernels import compile_kernels

# -P keeps the user's own cli.py or store.py, in the current folder, from being imported.
NETFIT = (sys.executable, "-P", "-m", "netfit_cli")


def run_all(*, host: str, port: int, data_dir: Path, workers: int | None, processes: int) -> None:
    redis_server.find_program()
    folder = DataFolder.create(data_dir)
    lock = folder.lock()
    port = free_port(host, port)
    url = f"http://{local_authority(host, port)}"
    require_api_key(host, folder.path)
    check_settings(for_api=True)
    compile_kernels(folder.path)
    os.umask(0o077)
    if os.environ.get("NETFIT_REDIS_URL"):
        say("netfit serve runs its own Redis. NETFIT_REDIS_URL is for netfit api and worker.")
    os.environ.pop("NETFIT_REDIS_PASSWORD_FILE", None)

    with redis_server.supervised(folder, lock) as (supervisor, redis_url):
        os.environ.update(NETFIT_REDIS_URL=redis_url, NETFIT_DATA_DIR=str(folder.path))
        listen = [f"--host={host}", f"--port={port}", f"--processes={processes}"]
        supervisor.start("API", [*NETFIT, "api", *listen])
        slots = [f"--workers={workers}"] if workers else []
        supervisor.start("worker", [*NETFIT, "worker", *slots])
        with httpx.Client(base_url=url, trust_env=False) as client:
            supervisor.wait_until(lambda: _is_ready(client), "The cause is shown above.")
        say(f"netfit is ready at {url}, with its data in {folder.path}. Ctrl-C stops it.")
        supervisor.watch()
        say("Stopping. Running jobs are saved, and go on at the next start.")


def _is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/health/ready").is_success
    except httpx.TransportError:
        return False
