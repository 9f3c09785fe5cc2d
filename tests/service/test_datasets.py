import gzip
import hashlib
import io

import numpy as np
import pytest
from scipy.io import savemat

from netfit_engine.data.summary import number_column
from netfit_engine.data.table import Table
from netfit_store.settings import Settings
from netfit_store.store import Store
from tests.support.api import add_line, pointers, problem
from tests.support.jobs import upload

TABLE = b"u,y,kind\n0.5,1,a\n1.5,,b\n4,-200,a\n"


def test_an_upload_shows_what_was_understood(client):
    reply = client.post("/v1/datasets", content=TABLE)
    dataset = reply.json()
    assert reply.status_code == 201
    assert dataset["rows"] == 3
    shown = {key: dataset["columns"][0][key] for key in ("name", "type", "missing", "min", "mean")}
    assert shown == {"name": "u", "type": "number", "missing": 0, "min": 0.5, "mean": 2.0}
    assert dataset["understood"]["first_rows"][1] == [1.5, None, "b"]
    assert client.get(reply.headers["location"]).json() == dataset


@pytest.mark.parametrize(
    "sent",
    [
        {"content": TABLE, "headers": {"Content-Type": "application/json"}},
        {"content": TABLE, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": [TABLE[:7], TABLE[7:]]},
        {"files": {"file": ("a.csv", TABLE)}},
        {"files": {"anything": ("b.csv", TABLE, "text/csv")}},
    ],
)
def test_a_file_has_one_id_however_it_is_sent(client, sent):
    assert client.post("/v1/datasets", **sent).json()["id"] == upload(client, TABLE)


def test_options_change_the_reading_and_the_id(client):
    dataset = client.post("/v1/datasets?missing=-200", content=TABLE).json()
    assert dataset["id"] != upload(client, TABLE)
    assert dataset["columns"][1]["missing"] == 2


def test_a_large_multipart_upload_arrives_whole_and_keeps_its_name(client):
    content = b"a,b\r\n" + b"1.25,-3\r\n" * 1_200_000
    dataset = client.post("/v1/datasets", files={"file": ("größe.csv", content)}).json()
    assert (dataset["rows"], dataset["name"]) == (1_200_000, "größe.csv")
    assert upload(client, content) == dataset["id"]
    assert client.delete(f"/v1/datasets/{dataset['id']}").status_code == 204


def test_a_gzipped_body_is_read(client):
    headers = {"Content-Encoding": "gzip"}
    reply = client.post("/v1/datasets", content=gzip.compress(TABLE), headers=headers)
    assert reply.json()["rows"] == 3


def test_options_are_never_silently_ignored(client):
    assert pointers(client.post("/v1/datasets?mising=-200", content=TABLE)) == ["/mising"]
    reply = client.post("/v1/datasets", files={"file": TABLE}, data={"missing": "-200"})
    assert "query" in problem(reply, 422)["detail"]


@pytest.mark.parametrize("content_type", ["multipart/form-data", "multipart/form-data; boundary=b"])
@pytest.mark.parametrize(
    "content", [b"", TABLE, b'--b\r\nContent-Disposition: form-data; name="f"\r\n\r\n' + TABLE]
)
def test_a_broken_form_is_refused(client, content, content_type):
    reply = client.post("/v1/datasets", content=content, headers={"Content-Type": content_type})
    assert "multipart" in problem(reply, 422)["detail"]


def test_lists_go_from_newest_to_oldest_in_pages(client, name):
    ids = [upload(client, f"{name},y\n{number},2\n3,5\n") for number in range(3)]
    first = client.get("/v1/datasets?limit=2").json()
    second = client.get("/v1/datasets", params={"limit": 1, "cursor": first["next"]}).json()
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]
    client.delete(f"/v1/datasets/{ids[0]}")
    problem(client.get(f"/v1/datasets/{ids[0]}"), 404)


def test_values_come_by_column(client):
    path = f"/v1/datasets/{upload(client, TABLE)}/values"
    values = client.get(path, params={"start": 1, "stop": 99}).json()
    assert (values["start"], values["stop"], values["rows"]) == (1, 3, None)
    assert values["columns"]["y"] == [None, -200]
    assert [values["labels"]["kind"][int(i)] for i in values["columns"]["kind"]] == ["b", "a"]
    raw = client.get(path, params={"columns": ["y", "u"], "format": "binary"}).content
    np.testing.assert_array_equal(np.frombuffer(raw, "<f8"), [1, np.nan, -200, 0.5, 1.5, 4])
    assert pointers(client.get(path, params={"columns": "z"})) == ["/columns"]


def test_reduced_values_keep_every_spike(client):
    signal = np.sin(np.arange(10_007) / 50)
    signal[[123, 9_999]] = 7, -9
    dataset = upload(client, "y\n" + "\n".join(map(str, signal)))
    values = client.get(f"/v1/datasets/{dataset}/values?points=101").json()
    rows, reduced = values["rows"], values["columns"]["y"]
    assert len(rows) == len(reduced) == 100
    assert (rows[0], rows[-1], max(reduced), min(reduced)) == (0, 10_006, 7, -9)
    assert abs(rows[reduced.index(7)] - 123) < 201


def test_a_large_file_is_stored_whole_and_once(client):
    content = b"u,y\n" + b"0.123456789012,7.123456789012\n" * 600_000 + b"1,2\n"
    sent = [{"files": {"file": ("large.csv", content)}}, {"content": content}]
    first, second = (client.post("/v1/datasets", **form).json() for form in sent)
    assert first == second
    assert (first["rows"], first["columns"][0]["max"]) == (600_001, 1.0)
    client.delete(f"/v1/datasets/{first['id']}")


def test_a_table_in_long_form_becomes_columns_by_the_options_in_its_reply(client):
    log = b"time,tag,value\n0,a,1\n0,b,2\n1,b,3\n2,a,4\n"
    options = client.post("/v1/datasets", content=log).json()["understood"]["long_form"]
    dataset = client.post("/v1/datasets", content=log, params=options).json()
    values = client.get(f"/v1/datasets/{dataset['id']}/values").json()["columns"]
    assert values == {"time": [0, 1, 2], "a": [1, None, 4], "b": [2, 3, None]}


def test_a_file_uploaded_again_gets_todays_reading(launcher, redis_url):
    """Two datasets stand under the ids of 0.1.0, and one of them was read wrongly."""
    client, store = (
        launcher.api(redis_url).client,
        Store(Settings(redis_url=redis_url), lambda tasks: None),
    )
    misread, same = b"u\n1\n2\n3\n", b"u\n1\n2\n"
    old = {
        file: f"data-{hashlib.sha256(file + b'{}').hexdigest()[:32]}" for file in (misread, same)
    }
    for dataset_id in old.values():
        table = Table(2, {"u": number_column("u", np.array([1.0, 2.0]))})
        details = {"format": "text", "notes": [], "first_rows": []}
        store.datasets.add(dataset_id, table, details=details)

    today = client.post("/v1/datasets", content=misread).json()

    assert today["rows"] == 3
    assert client.post("/v1/datasets", content=misread).json()["id"] == today["id"] != old[misread]
    assert client.get(f"/v1/datasets/{old[misread]}/values").json()["columns"] == {"u": [1, 2]}
    assert client.post("/v1/datasets", content=same).json()["id"] == old[same]


def test_a_mat_file_that_crashes_its_parser_is_refused(client):
    file = io.BytesIO()
    savemat(file, {"u": [1.0, 2.0], "y": [3.0, 4.0]})
    whole, doubles = file.getvalue(), b"\x09\0\0\0\x10\0\0\0"
    damaged = whole.replace(doubles, b"\x0e" + doubles[1:])

    refusal = client.post("/v1/datasets", content=damaged)

    assert (refusal.status_code, "damaged" in refusal.text) == (422, True)
    assert client.post("/v1/datasets", content=whole).json()["rows"] == 2


def test_known_bytes_take_their_new_name_and_show_their_options(client, name):
    text = f"{name},y\n1,-200\n3,5\n"
    first = client.post("/v1/datasets?name=old.csv&missing=-200", content=text).json()
    again = client.post("/v1/datasets?name=new.csv&missing=-200", content=text).json()

    assert again["id"] == first["id"]
    assert (again["name"], again["options"]) == ("new.csv", {"missing": ["-200"]})
    assert client.post("/v1/datasets?missing=-200", content=text).json() == again


def test_the_list_keeps_to_the_datasets_that_fit_a_model(client, name):
    fitting, other = (upload(client, f"{x},y1,{name}\n1,2,3\n") for x in ("X1", "x2"))
    page = client.get("/v1/datasets", params={"model": add_line(client, 2.0)}).json()
    assert {fitting, other} & {item["id"] for item in page["items"]} == {fitting}
