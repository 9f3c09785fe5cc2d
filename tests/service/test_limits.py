"""Small requests that ask for gigabytes, sent to an API whose memory and processor time are capped.

Past the cap on time the system ends the process, and past that on memory an allocation fails.
Either way, the reply would not name the limit.
"""

import gzip
import io
import zlib
from dataclasses import replace

import numpy as np
import polars as pl
import psutil
import pytest
import xlsxwriter

from netfit_engine.formats import weight_json
from tests.support.api import add_line, import_model, pointers, problem
from tests.support.jobs import XOR, upload
from tests.support.models import linear_model

pytestmark = pytest.mark.skipif(
    not hasattr(psutil.Process, "rlimit"), reason="only Linux can cap a running process"
)

SPARE_BYTES = 512 * 2**20
SPARE_CPU_SECONDS = 60


def gzip_bomb():
    """The first 4 GiB of a stream. A block that follows a full flush can be repeated as it is."""
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    first, further = (
        packer.compress(b"0\n" * 2**21) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2)
    )
    return first + further * 1023


def workbook(cells):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for (row, column), value in cells.items():
            sheet.write(row, column, value)
    return file.getvalue()


def parquet(value, rows, columns=1):
    file = io.BytesIO()
    names = (pl.repeat(value, rows).alias(f"c{number}") for number in range(columns))
    pl.select(names).write_parquet(file)
    return file.getvalue()


BOMBS = {
    "gzip": gzip_bomb,
    "xlsx with a far cell": lambda: workbook({(0, 0): "a", (10**6, 16_000): 1}),
    "xlsx with one text in every cell": lambda: workbook(
        dict.fromkeys(np.ndindex(5_000, 10), "a" * 30_000)
    ),
    "parquet with many rows": lambda: parquet(True, 10**7, columns=20),
    "parquet with long texts": lambda: parquet("a" * 10**5, 10**4),
}


@pytest.fixture(scope="module")
def api(module_launcher):
    api = module_launcher.api(module_launcher.redis().url, max_upload_bytes=64 * 2**20)
    # Libraries start their threads on first use, and the stacks count as memory.
    for content in (b"a\n1\n", parquet(1.0, 3), workbook({(0, 0): "a", (1, 0): 1})):
        upload(api.client, content)
    for process in (psutil.Process(api.pid), *api.descendants()):
        memory = process.memory_info().data + SPARE_BYTES
        seconds = int(sum(process.cpu_times()[:2])) + SPARE_CPU_SECONDS
        process.rlimit(psutil.RLIMIT_DATA, (memory, memory))
        process.rlimit(psutil.RLIMIT_CPU, (seconds, seconds))
    return api.client


def assert_refused(reply, status, setting):
    assert f"NETFIT_{setting}" in problem(reply, status)["detail"]


@pytest.mark.parametrize(
    ("fields", "setting"),
    [
        ({"network": {"type": "mlp", "hidden": [10**5, 10**5]}}, "MAX_WEIGHTS"),
        ({"network": {"type": "mlp", "hidden": [1000, 1000]}}, "MAX_DENSE_WEIGHTS"),
        ({"network": {"type": "narx", "input_delays": [10**9]}}, "MAX_DELAY"),
        (
            {"network": {"type": "mlp", "hidden": [200, 200]}, "training": {"algorithm": "bfgs"}},
            "MAX_JOB_MEMORY_BYTES",
        ),
        (
            {
                "search": {
                    "training.seed": list(range(900)),
                    "training.max_iterations": list(range(1, 900)),
                    "network.hidden": [[size] for size in range(1, 900)],
                }
            },
            "MAX_TRIALS",
        ),
    ],
)
def test_a_huge_network_or_search_is_refused(api, fields, setting):
    assert_refused(api.post("/v1/jobs", json=XOR | fields), 422, setting)


def test_a_huge_number_of_steps_is_refused(api):
    model = import_model(api, weight_json.dump(linear_model(output_gains={1: 0.5})))
    reply = api.post(f"/v1/models/{model}/predict", json={"steps": 10**10, "initial": "zero"})
    assert_refused(reply, 422, "MAX_PREDICT_STEPS")


def test_a_request_that_unpacks_to_gigabytes_is_refused(api):
    reply = api.post("/v1/jobs", content=gzip_bomb(), headers={"Content-Encoding": "gzip"})
    assert_refused(reply, 413, "MAX_JSON_BYTES")


@pytest.mark.parametrize("make", BOMBS.values(), ids=BOMBS)
def test_a_file_that_unpacks_to_gigabytes_is_refused(api, make):
    assert_refused(api.post("/v1/datasets", content=make()), 422, "MAX_UPLOAD_BYTES")


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/models/{}/predict", "/v2/models/{}/infer"])
def test_a_request_of_millions_of_objects_is_refused_unparsed(api, path):
    content = gzip.compress(b'{"inputs": [' + b"{}," * 30_000_000 + b"{}]}", 1)
    headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
    reply = api.post(path.format(add_line(api, 1.0)), content=content, headers=headers)
    assert reply.is_client_error
    assert "NETFIT_MAX_REQUEST_MEMORY_BYTES" in reply.text


def test_a_long_list_of_wrong_values_is_refused_at_its_first(api):
    assert pointers(api.post("/v1/jobs", json=XOR | {"inputs": [1] * 1_200_000})) == ["/inputs/0"]


def test_a_job_that_lists_one_dataset_many_times_is_refused_unread(api):
    dataset = upload(api, b"x,y\n" + b"1,2\n3,\n2,1\n" * 40_000)
    reply = api.post("/v1/jobs", json={"data": {"datasets": [dataset] * 1500}, "targets": ["y"]})
    assert_refused(reply, 422, "MAX_JOB_MEMORY_BYTES")


def test_a_small_model_whose_start_needs_gigabytes_is_refused(api):
    model = linear_model({0: 1.0}, {10_000: 0.5})
    members = (replace(model.members[0], history="fit"),)
    ref = import_model(api, weight_json.dump(replace(model, members=members)))
    reply = api.post(f"/v1/models/{ref}/predict", json={"inputs": [[1]], "initial": "zero"})
    assert_refused(reply, 422, "MAX_REQUEST_MEMORY_BYTES")
    assert_refused(api.get(f"/v1/models/{ref}/export?format=c"), 422, "MAX_REQUEST_MEMORY_BYTES")
