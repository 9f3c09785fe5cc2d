"""The commands that run the service or a part of it."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_DATA_DIR = Path("netfit-data")

Host = Annotated[
    str, Option(envvar="NETFIT_HOST", help="Address to listen on. Beyond loopback, needs a key.")
]
Port = Annotated[int, Option(envvar="NETFIT_PORT", min=0, max=65535, help="Port to listen on.")]
DataDir = Annotated[
    Path,
    Option(
        envvar="NETFIT_DATA_DIR",
        callback=lambda value: Path(value).expanduser(),
        help="Private folder for data and secrets.",
    ),
]
Workers = Annotated[
    int | None,
    Option(
        envvar="NETFIT_WORKERS", min=1, help="Jobs trained at once.", show_default="one per core"
    ),
]
Processes = Annotated[
    int, Option(envvar="NETFIT_API_PROCESSES", min=1, help="API processes on the port.")
]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    workers: Workers = None,
    processes: Processes = 1,
) -> None:
    """Run the API, a worker and Redis together."""
    from netfit_cli.hosting.serve import run_all

    run_all(host=host, port=port, data_dir=data_dir, workers=workers, processes=processes)


def api(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    processes: Processes = 1,
) -> None:
    """Run only the API, against NETFIT_REDIS_URL."""
    _limit_blas_threads()

    from netfit_cli.hosting.address import free_port
    from netfit_cli.hosting.api import run_api
    from netfit_cli.hosting.environment import require_api_key

    port = free_port(host, port)
    require_api_key(host, data_dir)
    _prepare_part(data_dir, for_api=True)
    run_api(host=host, port=port, processes=processes)


def worker(workers: Workers = None, data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Run only a worker, against NETFIT_REDIS_URL."""
    _limit_blas_threads()
    _prepare_part(data_dir)

    from netfit_store.settings import Settings
    from netfit_worker.main import run

    raise SystemExit(run(Settings(workers=workers)))


def redis(
    host: Annotated[str, Option(help="Address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="Port to listen on.")] = 6379,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    password_file: Annotated[
        Path | None,
        Option(
            envvar="NETFIT_REDIS_PASSWORD_FILE",
            help="Holds the password, and is created if missing.",
            show_default="in the data folder",
        ),
    ] = None,
) -> None:
    """Run only Redis, durable and with a password, on a port."""
    from netfit_cli.hosting import redis_server
    from netfit_cli.hosting.data_folder import DataFolder, kept_secret

    os.umask(0o077)
    folder = DataFolder.create(data_dir)
    os.set_inheritable(folder.lock(), True)
    password = kept_secret(password_file or folder.redis_password)
    command = redis_server.on_port(folder, password, host, port).command
    os.execv(command[0], command)


def compile_(data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Compile the numerical kernels now, and not at the first start."""
    from netfit_cli.hosting.kernels import compile_kernels

    compile_kernels(data_dir)


def backup(
    file: Annotated[Path, Argument(dir_okay=False, help="The zip file to write.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Write every dataset, job and model to one file."""
    from netfit_cli.hosting.backup import back_up

    back_up(file, data_dir)


def restore(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="From netfit backup.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Fill an empty service from a backup."""
    from netfit_cli.hosting.backup import restore_from

    restore_from(file, data_dir)


def _limit_blas_threads() -> None:
    """netfit runs BLAS on one thread. Apple's Accelerate can be told so only before NumPy loads,
    and its threads are not safe in a worker's forked processes."""
    os.environ.update(VECLIB_MAXIMUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def _prepare_part(data_dir: Path, *, for_api: bool = False) -> None:
    from netfit_cli.hosting.environment import check_settings, check_store, require_redis_url
    from netfit_cli.hosting.kernels import compile_kernels

    require_redis_url(data_dir)
    check_settings(for_api=for_api)
    check_store()
    compile_kernels(data_dir)
