import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import endless_job, pointers, predict, problem
from tests.support.jobs import XOR, finished, submit, train, upload
from tests.support.processes import wait_for

ROWS = [{"u": u, "y": 2 * u + 1} for u in (0.5, 3, 1, 7, 2, 4.5)]
LINE = {"data": {"rows": ROWS}, "targets": ["y"], "network": {"type": "mlp", "hidden": []}}


def events(reply):
    blocks = reply.text.strip().split("\n\n")
    return [dict(line.split(": ", 1) for line in block.splitlines()) for block in blocks]


def test_a_job_is_accepted_with_its_address_and_its_defaults(client):
    reply = client.post("/v1/jobs", json=XOR)
    job = reply.json()
    assert reply.status_code == 202
    assert reply.headers["location"] == f"/v1/jobs/{job['id']}"
    assert (job["request"]["inputs"], job["request"]["targets"]) == (["x1", "x2"], ["y1"])
    assert job["request"]["training"]["max_iterations"] == 100
    assert {"progress", "model", "stop_reason", "metrics", "error"} <= job.keys()


def test_prefer_wait_answers_with_the_result(client, name):
    reply = client.post("/v1/jobs", json=LINE | {"name": name}, headers={"Prefer": "wait=60"})
    job = reply.json()
    assert (reply.status_code, job["status"], job["version"]) == (200, "succeeded", 1)
    answer = predict(client, name, inputs=[[10]])
    assert answer["model"] == job["model"]
    assert answer["outputs"] == [[pytest.approx(21, abs=1e-3)]]


def test_a_retrained_name_answers_with_the_new_model_at_once(client, name):
    for _ in range(3):
        job = train(client, LINE | {"name": name})
        assert predict(client, name, inputs=[[1]])["model"] == job["model"]


def test_a_wait_that_runs_out_gives_202_and_cancel_keeps_the_weights(client, name):
    request = endless_job() | {"name": name}
    reply = client.post("/v1/jobs", json=request, headers={"Prefer": "respond-async, wait=1"})
    path = reply.headers["location"]
    try:
        assert reply.status_code == 202
        wait_for(lambda: client.get(path).json()["progress"])
        problem(client.delete(path), 409)
    finally:
        assert client.post(f"{path}/cancel").status_code == 200
    job = finished(client, reply.json()["id"])
    assert (job["status"], job["version"]) == ("cancelled", None)
    assert len(predict(client, job["model"], inputs=[[0.1]])["outputs"]) == 1
    problem(client.get(f"/v1/models/{name}"), 404)
    assert client.delete(path).status_code == 204
    problem(client.get(path), 404)


def test_curl_needs_no_content_type(client):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert client.post("/v1/jobs", content=json.dumps(XOR), headers=headers).status_code == 202


def test_left_out_columns_are_shown_with_the_reason(client):
    rows = "".join(f"2024-01-0{day},{day % 3},{day % 4}\n" for day in range(1, 9))
    dataset = upload(client, "time,u,y\n" + rows)
    job = submit(client, LINE | {"data": {"dataset": dataset}})
    assert job["request"]["inputs"] == ["u"]
    assert job["request"]["data"]["datasets"] == [dataset]
    assert [(item["column"], bool(item["reason"])) for item in job["left_out"]] == [("time", True)]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"colour": 1}, ["/colour"]),
        ({"name": "a b"}, ["/name"]),
        ({"name": "a\n"}, ["/name"]),
        ({"network": {"type": "rnn"}}, ["/network/type"]),
        ({"network": {"type": "mlp", "hidden": [3, 0]}}, ["/network/hidden/1"]),
        ({"network": {"type": "mlp", "activation": ["soft"]}}, ["/network/activation/0"]),
        ({"network": {"type": "narx", "dOut": [0]}}, ["/network/dOut/0"]),
        ({"network": {"type": "narx", "dOut": [500]}}, ["/network/dOut"]),
        ({"network": {"output_delays": [1, 1]}}, ["/network/output_delays"]),
        ({"training": {"k_max": -1, "seed": 2**63}}, ["/training/k_max", "/training/seed"]),
        ({"training": {"k_max": 1, "steps": 1}}, ["/training/steps"]),
        ({"training": {"rate": 0.1}}, ["/training/rate"]),
        ({"training": {"regularization": "much"}}, ["/training/regularization"]),
        ({"training": {"a/b": 1}}, ["/training/a~1b"]),
        ({"targets": ["z"]}, ["/targets/0"]),
        ({"data": {}}, ["/data"]),
        ({"data": {"rows": ROWS, "dataset": "a"}}, ["/data"]),
        ({"data": {"P": [[1, 2]]}}, ["/data"]),
        ({"data": {"rows": 3}}, ["/data/rows"]),
        ({"data": {"datasets": ["absent"]}}, ["/data/datasets/0"]),
        ({"initial_model": "absent"}, ["/initial_model"]),
        ({"webhook": "http://127.0.0.1/hook"}, ["/webhook"]),
    ],
)
def test_a_bad_field_is_pointed_at_as_it_was_sent(client, change, expected):
    assert pointers(client.post("/v1/jobs", json=LINE | change)) == expected


@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_a_number_that_is_not_finite_is_pointed_at(client, number):
    body = '{"data": {"pairs": [[[0], [1]], [[1], [%s]]]}}' % number  # noqa: UP031
    assert pointers(client.post("/v1/jobs", content=body)) == ["/data/pairs/1/1/0"]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"\\ud800": NaN}'])
def test_a_body_that_is_no_json_object_is_refused(client, body):
    problem(client.post("/v1/jobs", content=body), 422)


def test_an_idempotency_key_gives_one_job(client, name):
    def post(request, key=name):
        return client.post("/v1/jobs", json=request, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(6) as pool:
        ids = {reply.json()["id"] for reply in pool.map(post, [LINE] * 6)}
    assert len(ids) == 1
    assert post(dict(reversed(LINE.items())), f'"{name}"').json()["id"] in ids
    assert "Idempotency-Key" in problem(post(XOR), 422)["detail"]


def test_events_are_the_history_and_end_with_the_job(client):
    path = f"/v1/jobs/{submit(client, XOR)['id']}"
    reply = client.get(f"{path}/events")
    *entries, end = events(reply)
    history = client.get(f"{path}/history").json()["items"]
    assert reply.headers["content-type"].startswith("text/event-stream")
    assert history[0]["iteration"] == 0
    assert [json.loads(entry["data"]) for entry in entries] == history
    assert (end["event"], json.loads(end["data"])["status"]) == ("end", "succeeded")
    resumed = client.get(f"{path}/events", headers={"Last-Event-ID": entries[1]["id"]})
    assert events(resumed) == [*entries[2:], end]
    problem(client.get("/v1/jobs/absent/events"), 404)


def test_events_can_show_the_job_as_it_changes(client):
    path = f"/v1/jobs/{submit(client, endless_job())['id']}"
    try:
        with client.stream("GET", f"{path}/events?job=true") as stream:
            kinds = (line for line in stream.iter_lines() if line.startswith("event:"))
            assert next(kinds) == "event: job"
            client.post(f"{path}/cancel")
            assert list(kinds)[-1] == "event: end"
    finally:
        client.post(f"{path}/cancel")


def test_the_filled_request_gives_the_same_model_again(client):
    dataset = upload(client, "u,y\n" + "".join(f"{u % 7},{u % 7 % 3}\n" for u in range(30)))
    request = {"data": {"dataset": dataset}, "targets": ["y"], "network": {"hidden": [3]}}
    first = train(client, request)
    assert train(client, first["request"])["metrics"] == first["metrics"]


def test_a_search_shows_its_leaderboard_and_choice(client):
    job = train(client, XOR | {"search": {"network.hidden": [[2], [3]]}})
    assert len(job["leaderboard"]) == 2
    assert [row["status"] for row in job["leaderboard"]].count("chosen") == 1
    assert job["choice"]
    assert client.get("/v1/jobs?limit=1").json()["items"] == [job]


def test_a_job_continues_from_a_named_model(client, name):
    first = train(client, LINE | {"name": name})
    second = train(client, {"name": name, "data": LINE["data"], "initial_model": name})
    assert (second["request"]["initial_model"], second["version"]) == (first["model"], 2)


def test_a_wait_on_a_second_prefer_line_is_applied(client):
    reply = client.post(
        "/v1/jobs", json=XOR, headers=[("Prefer", "respond-async"), ("Prefer", "wait=60")]
    )
    assert (reply.status_code, reply.headers["Preference-Applied"]) == (200, "wait=60")


def test_bad_readings_are_counted_once_the_job_has_ended(client):
    rows = [{"x": x, "y": x + x % 3 / 10 + 900 * (x in (20, 50))} for x in range(100)]
    rows.append({"x": 7.5, "y": None})
    job = train(
        client,
        {"data": {"rows": rows}, "inputs": ["x"], "targets": ["y"], "network": {"hidden": []}},
    )
    assert [(part["column"], part["rows"]) for part in job["left_out"]] == [("y", 1), ("y", 2)]
    assert job["metrics"]["rows_scored"] == 98
    assert job["metrics"]["targets"]["y"]["rmse"] < 0.1
    assert client.get(f"/v1/models/{job['model']}").json()["left_out"] == job["left_out"][1:]
