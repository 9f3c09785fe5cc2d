"""The wait for the first start's compilation, and for a command, each as a whole process.

A command's figure is the median of five runs, against a running service.
"""

import os
import statistics
import subprocess
import sys
from tempfile import TemporaryDirectory

from benchmarks.harness import print_table, timed
from benchmarks.speed.bench import Bench, ms


def _run(words: str, **settings: str) -> None:
    command = [sys.executable, "-m", "netfit_cli", *words.split()]
    subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)


def start_up(bench: Bench) -> None:
    """Compiling the kernels, and starting a command"""
    url, rows = str(bench.client.base_url), []
    for words in ("--help", "list jobs"):
        times = [timed(lambda words=words: _run(words, NETFIT_URL=url)) for _ in range(5)]
        rows.append([f"netfit {words}", ms(statistics.median(times))])
    if not bench.brief:
        with TemporaryDirectory() as empty:
            seconds = timed(lambda: _run("compile", NUMBA_CACHE_DIR=empty, NETFIT_DATA_DIR=empty))
        rows.append(["netfit compile, with an empty cache", ms(seconds)])
    print_table(["Command", "ms"], rows)
