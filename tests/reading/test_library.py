"""The reader in a caller's own process."""

import bz2
import subprocess
import sys

import pytest

from netfit_engine.base.limits import Limits
from netfit_reading import ReadOptions, read_table


def test_importing_it_loads_nothing_heavy():
    code = "import sys, netfit_reading; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "fastexcel", "h5py", "nptdms", "pandas"} & set(loaded)


@pytest.mark.parametrize("level", [1, 6, 9])
def test_a_compressed_file_is_unpacked_outside_its_own_folder(tmp_path, level):
    path = tmp_path / "log.csv.bz2"
    path.write_bytes(bz2.compress(b"u,y\n" + b"1,2\n" * 300_000, level))
    beside = []

    def look():
        beside.extend(tmp_path.iterdir())

    reading = read_table(path, ReadOptions(), Limits(), 2**28, check_disk=look)
    assert reading.table.rows == 300_000
    assert set(beside) == {path}
