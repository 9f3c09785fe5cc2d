import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from netfit_engine.limits import Limits
from netfit_reading import Arrival, ReadOptions, decoding, files, read_arriving

TABLE = "u,y\n" + "".join(f"{row},{row / 8}\n" for row in range(120_000))


@pytest.fixture
def arrive(tmp_path, monkeypatch):
    """Reads a file while it is written in parts that end within a line."""
    for module in (decoding, files):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2**17)

    def arrive(content, *, abandoned=False):
        arrival = Arrival(tmp_path / "upload", len(content))
        with arrival.path.open("wb", buffering=0) as file, ThreadPoolExecutor(1) as pool:
            reading = pool.submit(read_arriving, arrival, ReadOptions(), Limits(), 2**28)
            for start in range(0, len(content), 10_007):
                file.write(content[start : start + 10_007])
                arrival.advance(file.tell())
            if abandoned:
                arrival.abandon()
            else:
                arrival.advance(file.tell(), complete=True)
            return reading.result()

    return arrive


@pytest.mark.parametrize(
    "text",
    [TABLE, "\ufeff" + TABLE.replace("\n", "\r"), TABLE + "1,défaut\n2,3\nTotal,9\n"],
    ids=["clean", "carriage returns", "late word"],
)
def test_an_arriving_file_reads_as_a_whole_one(arrive, read, cells, text):
    early, whole = arrive(text.encode()), read(text)
    assert early.understood == whole.understood
    assert cells(early) == cells(whole)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(TABLE.encode(), 1),
        b'{"u":1,"y":2}\n' * 20_000,
        (TABLE + "1,défaut\n2,3\n").encode("cp1252"),
        (TABLE + "1,2,3\n2,3\n").encode(),
    ],
    ids=["gzip", "JSON Lines", "late code page", "late fault"],
)
def test_any_other_file_is_left_until_it_is_whole(arrive, content):
    assert arrive(content) is None


def test_a_file_that_never_ends_gives_nothing(arrive):
    assert arrive(TABLE.encode(), abandoned=True) is None
