"""Two API processes with small limits, over their own Redis and with no worker."""

import gzip

import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import add_line, predict, problem
from tests.support.jobs import XOR, submit
from tests.support.processes import wait_for

LIMITS = {
    "max_json_bytes": 2000,
    "max_upload_bytes": 5000,
    "max_queued_jobs": 2,
    "max_stored_bytes": 300_000,
    "model_cache_bytes": 1,
}


@pytest.fixture(scope="module")
def database(module_launcher):
    return module_launcher.redis()


@pytest.fixture(scope="module")
def pair(module_launcher, database):
    apis = [module_launcher.api(database.url, wait=False, **LIMITS) for _ in range(2)]
    for api in apis:
        api.wait_until_ready()
    return [api.client for api in apis]


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {s.name: s.value for family in families for s in family.samples if not s.labels}


def status(client, ref):
    return client.post(f"/v1/models/{ref}/predict", json={"inputs": [[1]]}).status_code


def warm_model(pair):
    """A model in the first process's cache, with no change left for that process to notice."""
    model, marker = add_line(pair[0], 1), add_line(pair[0], 2)
    assert status(pair[0], marker) == 200
    pair[1].delete(f"/v1/models/{marker}")
    wait_for(lambda: status(pair[0], marker) == 404)
    assert status(pair[0], model) == 200
    return model


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("path", "size", "setting"),
    [
        ("/v1/jobs", 2001, "NETFIT_MAX_JSON_BYTES"),
        ("/v1/datasets", 5001, "NETFIT_MAX_UPLOAD_BYTES"),
    ],
)
def test_a_body_past_its_limit_is_refused(pair, path, size, setting, streamed):
    content = iter([b" "] * size) if streamed else b" " * size
    assert setting in problem(pair[0].post(path, content=content), 413)["detail"]


def test_a_body_is_counted_after_decompression(pair):
    bomb = gzip.compress(b" " * 1_000_000)
    problem(pair[0].post("/v1/jobs", content=bomb, headers={"Content-Encoding": "gzip"}), 413)
    assert "NETFIT_MAX_UPLOAD_BYTES" in pair[0].post("/v1/datasets", content=bomb).json()["detail"]


def test_jobs_say_why_they_wait_and_the_queue_has_a_limit(pair):
    jobs = [submit(client, XOR) for client in pair]
    assert "No worker" in pair[0].get(f"/v1/jobs/{jobs[1]['id']}").json()["waiting"]
    assert samples(pair[0])["netfit_queue_depth"] == 2
    reply = pair[0].post("/v1/jobs", json=XOR)
    assert "NETFIT_MAX_QUEUED_JOBS" in problem(reply, 429)["detail"]
    assert reply.headers["retry-after"]
    for job in jobs:
        assert pair[0].post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"


def test_aliases_and_deletions_reach_the_other_process(pair, name):
    first, second = pair
    old, new = add_line(first, 1, name), add_line(first, 2, name)
    assert predict(second, name, inputs=[[1]])["model"] == new
    first.put(f"/v1/models/{name}/aliases/production", json={"version": 1})
    wait_for(lambda: predict(second, name, inputs=[[1]])["model"] == old)
    assert status(second, new) == 200
    first.delete(f"/v1/models/{new}")
    wait_for(lambda: status(second, new) == 404)


def test_metrics_count_the_predictions_of_every_process(pair):
    model = add_line(pair[0], 1)
    samples(pair[1])
    before = samples(pair[0])["netfit_predict_seconds_count"]
    for client in pair * 5:
        predict(client, model, inputs=[[1]])
    for client in pair:
        wait_for(lambda c=client: samples(c)["netfit_predict_seconds_count"] == before + 10)


def test_warm_predictions_do_not_ask_redis(pair, database):
    model = warm_model(pair)
    with redis.Redis.from_url(database.url) as connection, connection.monitor() as monitor:
        for _ in range(20):
            predict(pair[0], model, inputs=[[1]])
        connection.echo("finished")
        while "finished" not in (command := monitor.next_command()["command"]):
            assert model not in command


def test_a_full_store_refuses_uploads_but_predicts_and_deletes(pair):
    client, stored = pair[0], []
    model = add_line(client, 1)
    for number in range(100):
        reply = client.post("/v1/datasets", content=f"y\n{number}\n" + "1\n" * 2000)
        if reply.is_error:
            break
        stored.append(reply.headers["location"])
    assert "NETFIT_MAX_STORED_BYTES" in problem(reply, 507)["detail"]
    assert status(pair[1], model) == 200
    assert {client.delete(path).status_code for path in stored} == {204}


def test_unknown_routes_and_methods_are_problems_too(pair):
    problem(pair[0].get("/v1/absent"), 404)
    reply = pair[0].patch("/v1/jobs")
    problem(reply, 405)
    assert {"GET", "POST"} <= set(reply.headers["allow"].split(", "))


def test_an_outage_gives_503_but_warm_models_still_answer(pair, database):
    client, model = pair[0], warm_model(pair)
    database.kill()
    try:
        reply = client.post("/v1/jobs", json=XOR)
        problem(reply, 503)
        assert reply.headers["retry-after"]
        assert client.get("/health/ready").status_code == 503
        assert client.get("/health/live").status_code == status(client, model) == 200
    finally:
        database.start()
    assert client.post("/v1/jobs", json=XOR).status_code == 202
