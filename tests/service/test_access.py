import json

import httpx
import pytest
from pydantic import ValidationError

from netfit_service.access import Access
from netfit_service.problems import Refusal
from netfit_service.settings import ServiceSettings
from tests.support.api import add_line, problem
from tests.support.jobs import XOR, upload

FULL, PREDICT = "full-key-for-tests", "predict-key-for-tests"


@pytest.fixture(scope="module")
def keyed(module_launcher, service):
    return module_launcher.api(service.redis_url, api_key=FULL, predict_key=PREDICT)


def call(api, key, method, path, **arguments):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.request(method, api.url + path, headers=headers, trust_env=False, **arguments)


@pytest.mark.parametrize("host", ["localhost:1", "127.0.0.1", "[::1]:8000", "LOCALHOST"])
def test_with_no_key_this_machine_is_served(client, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert client.get("/v1/jobs", headers=headers).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Host": "localhost.site.example"},
        {"Host": "127.0.0.1.site.example"},
        {"Host": "["},
        {"Origin": "https://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_with_no_key_another_site_is_refused(client, headers):
    problem(client.post("/v1/jobs", json=XOR, headers=headers), 403)
    problem(client.post("/v1/models/any/predict", json={}, headers=headers), 403)


def test_with_no_key_another_machine_is_refused_whatever_host_it_names():
    access = Access(ServiceSettings(allowed_hosts=["lab"]))
    assert access.admit({"client": ("127.0.0.1", 1)}, {b"host": b"lab:8000"}) == "full"
    with pytest.raises(Refusal, match="NETFIT_API_KEY"):
        access.admit({"client": ("192.0.2.1", 1)}, {b"host": b"localhost"})


@pytest.mark.parametrize("key", [None, "wrong", FULL[:-1], FULL + "x"])
def test_a_key_is_needed_once_one_is_set(keyed, key):
    for method, path in (
        ("GET", "/v1/jobs"),
        ("GET", "/metrics"),
        ("POST", "/v1/models/m/predict"),
    ):
        reply = call(keyed, key, method, path)
        problem(reply, 401)
        assert reply.headers["www-authenticate"] == "Bearer"
    assert "key" in call(keyed, key, "GET", "/v2").json()["error"]


@pytest.mark.parametrize(
    "path", ["/", "/docs", "/openapi.json", "/health/ready", "/v2/health/live"]
)
def test_pages_and_health_need_no_key(keyed, path):
    assert call(keyed, None, "GET", path).status_code == 200


def test_with_a_key_any_host_name_is_served(keyed):
    assert keyed.client.get("/v1/jobs", headers={"Host": "site.example"}).status_code == 200


def test_the_predict_key_predicts_and_nothing_else(keyed):
    model = f"/v1/models/{add_line(keyed.client, 2)}"
    dataset = upload(keyed.client, "x1,y1\n1,3\n2,5\n")
    reply = call(keyed, PREDICT, "POST", f"{model}/predict", json={"inputs": [[1]]})
    assert reply.json()["outputs"] == [[3]]
    assert call(keyed, PREDICT, "GET", model).status_code == 200
    for route in ("predict", "evaluate"):
        problem(call(keyed, PREDICT, "POST", f"{model}/{route}", json={"dataset": dataset}), 403)
    allowed = {"predict", "get_jacobian", "get_model", "metrics", "live", "ready"}
    allowed |= {"optimize", "control", "linearize"}
    for path, operations in keyed.client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if operation["operationId"] not in allowed and not path.startswith("/v2"):
                problem(call(keyed, PREDICT, method, path), 403)


def test_the_log_has_request_ids_and_no_keys(keyed):
    reply = keyed.client.get("/v1/jobs/absent", headers={"X-Request-ID": "trace-1"})
    assert reply.headers["x-request-id"] == "trace-1"
    made = {keyed.client.get("/health/live").headers["x-request-id"] for _ in range(3)}
    assert len(made) == 3
    (line,) = [json.loads(line) for line in keyed.log.splitlines() if "trace-1" in line]
    assert (line["request_id"], line["path"], line["status"]) == ("trace-1", "/v1/jobs/absent", 404)
    assert FULL not in keyed.log and PREDICT not in keyed.log


def test_a_predict_key_alone_would_protect_nothing_so_it_is_refused():
    with pytest.raises(ValidationError, match="NETFIT_API_KEY") as raised:
        ServiceSettings(predict_key=PREDICT)
    assert PREDICT not in str(raised.value)
