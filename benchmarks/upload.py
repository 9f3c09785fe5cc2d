"""How fast a clean CSV is stored, and what it costs the API and its other callers.

    python -m benchmarks.upload [--megabytes 100 1000]

Each file has ten columns of normal random numbers with six decimals, and is in the page cache.

The upload is timed from the first byte sent to the 201, on a new `netfit api` and Redis for each
size, after one small upload. Meanwhile another process asks for /health/ready every 10 ms and
samples the API's resident memory; the table gives its largest rise, as a multiple of the
numbers' 8 bytes each.
"""

import argparse
import http.client
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.harness import Launcher, machine, print_table, timed

COLUMNS = 10
BYTES_PER_ROW = 95


def write_csv(path: Path, megabytes: int) -> int:
    """Returns the number of rows."""
    random, rows = np.random.default_rng(0), 10**6 // BYTES_PER_ROW
    with path.open("wb") as file:
        for part in range(megabytes):
            frame = pl.DataFrame(random.normal(size=(rows, COLUMNS)))
            frame.write_csv(file, include_header=part == 0, float_precision=6)
    return rows * megabytes


def watch(url: str, pid: int, running: Path) -> tuple[list[float], int]:
    """The latency of each health check, and the largest rise in memory, while `running` exists."""
    api = psutil.Process(pid)
    resting = api.memory_info().rss
    latencies, rise = [], 0
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        running.touch()
        while running.exists():
            latencies.append(timed(lambda: client.get("/health/ready").raise_for_status()))
            rise = max(rise, api.memory_info().rss - resting)
            time.sleep(0.01)
    return latencies, rise


def send(url: str, path: Path) -> None:
    """With sendfile, so that the client takes next to no processor time from the service."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.putrequest("POST", "/v1/datasets")
    connection.putheader("Content-Length", str(path.stat().st_size))
    connection.endheaders()
    with path.open("rb") as file:
        connection.sock.sendfile(file)
    reply = connection.getresponse()
    if reply.status != 201:
        raise RuntimeError(reply.read().decode())
    connection.close()


def measure(megabytes: int, folder: Path) -> list[str]:
    path, running = folder / "data.csv", folder / "running"
    numeric_bytes = write_csv(path, megabytes) * COLUMNS * 8
    with Launcher() as launcher, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        service = launcher.api(launcher.redis().url)
        service.client.post("/v1/datasets", content=b"u,y\n1,2\n").raise_for_status()
        watching = pool.submit(watch, service.url, service.pid, running)
        while not running.exists() and not watching.done():
            time.sleep(0.01)
        try:
            seconds = timed(lambda: send(service.url, path))
        finally:
            running.unlink(missing_ok=True)
        latencies, rise = watching.result()
    return [
        f"{megabytes} MB",
        f"{seconds:.2f}",
        f"{rise / numeric_bytes:.2f}",
        *(f"{1000 * value:.0f}" for value in (np.median(latencies), max(latencies))),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    sizes = parser.parse_args().megabytes
    print(machine(), end="\n\n")
    header = ["CSV", "Upload, s", "Memory / numbers", "Health check, median ms", "Slowest, ms"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, (measure(megabytes, Path(folder)) for megabytes in sizes))


if __name__ == "__main__":
    main()
