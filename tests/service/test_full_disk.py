"""`netfit serve`, started again with a reserve that its disk cannot meet."""

import gzip

import pytest

from tests.support.api import add_line, predict, problem, pyrenn_file
from tests.support.jobs import XOR, upload

TABLE = b"x1\n1\n"
LARGE_TABLE = TABLE + b"1\n" * 2**22


@pytest.fixture(scope="module")
def client(module_launcher):
    service = module_launcher.serve("--workers", 1)
    add_line(service.client, 2, "line")
    upload(service.client, TABLE)
    service.stop()
    service.env["NETFIT_MIN_FREE_DISK_BYTES"] = str(2**60)
    return service.start().client


def assert_refused(reply):
    assert "NETFIT_MIN_FREE_DISK_BYTES" in problem(reply, 507)["detail"]


def test_new_work_is_refused(client):
    assert_refused(client.post("/v1/jobs", json=XOR))
    assert_refused(client.post("/v1/datasets", content=TABLE + b"2\n"))
    assert_refused(client.post("/v1/models", content=pyrenn_file([1, 1])))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_only_a_small_file_may_take_of_the_reserve(client, pack):
    path, headers = "/v1/models/line/predict", {"Content-Type": "application/octet-stream"}
    assert client.post(path, content=pack(TABLE), headers=headers).status_code == 200
    assert_refused(client.post(path, content=pack(LARGE_TABLE), headers=headers))


def test_what_is_stored_can_be_read_used_and_deleted(client):
    assert predict(client, "line", inputs=[[1]])["outputs"] == [[3]]
    path = f"/v1/datasets/{client.get('/v1/datasets').json()['items'][0]['id']}"
    assert client.get(f"{path}/values").status_code == 200
    assert client.delete(path).status_code == 204
