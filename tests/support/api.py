"""Small models with known answers, and checks on replies, for tests of the API."""

import math


def pyrenn_file(weights, *, input_delays="0", output_delays=","):
    """A linear network with one input and one output. The last weight is the bias."""
    lines = ["nn", "1,1", "dIn", input_delays, "dIntern", ",", "dOut", output_delays]
    return "\n".join([*lines, "normP", "1.0", "normY", "1.0", "w", *map(str, weights), ""])


def import_model(client, content, name=None):
    reply = client.post("/v1/models", content=content, params={"name": name} if name else {})
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def add_line(client, slope, name=None):
    """y1 = slope·x1 + 1."""
    return import_model(client, pyrenn_file([slope, 1.0]), name)


def add_filter(client, name=None):
    """y1[t] = x1[t] + 2·x1[t−1] + 0.5·y1[t−1]."""
    content = pyrenn_file([1, 2, 0.5, 0], input_delays="0,1", output_delays="1")
    return import_model(client, content, name)


def predict(client, ref, **request):
    reply = client.post(f"/v1/models/{ref}/predict", json=request)
    assert reply.status_code == 200, reply.text
    return reply.json()


def problem(reply, status):
    """The body of an error, once it is known to be well-formed problem details."""
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    body = reply.json()
    assert body["status"] == status
    assert body["title"] and body["detail"]
    return body


def pointers(reply):
    return [error["pointer"] for error in problem(reply, 422)["errors"]]


def endless_job():
    """A job that runs until it is cancelled."""
    rows = [{"x": math.sin(row), "y": math.sin(row * row)} for row in range(3000)]
    return {
        "data": {"rows": rows},
        "targets": ["y"],
        "network": {"type": "mlp", "hidden": [40, 10]},
        "training": {"max_iterations": 10**6, "regularization": 0, "min_change": 0},
    }
