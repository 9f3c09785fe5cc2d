"""optimize, control and linearize over HTTP."""

import pytest

from tests.support.api import add_filter, add_line, pointers, problem

AT_REST = {"inputs": [[1]] * 40, "outputs": [[6]] * 40}


def answer(client, ref, operation, **request):
    reply = client.post(f"/v1/models/{ref}/{operation}", json=request)
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_the_best_input_of_a_line_is_where_its_limit_binds(client):
    line = add_line(client, 2)
    request = {"maximize": "y1", "bounds": {"x1": [0, 9]}}
    best = answer(client, line, "optimize", **request, limits={"y1": [None, 7]})
    assert best["inputs"] == pytest.approx({"x1": 3}, abs=1e-4)
    reply = client.post(f"/v1/models/{line}/optimize", json=request | {"limits": {"y1": [20, 30]}})
    assert pointers(reply) == ["/limits/y1"]


def test_a_state_and_one_row_plan_as_the_whole_history_does(client):
    model, aim = add_filter(client), {"setpoints": {"y1": 9}, "horizon": 8}
    first = answer(client, model, "control", **aim, history=AT_REST)
    row = {"inputs": first["inputs"][:1], "outputs": [[first["outputs"][0][0] + 0.3]]}
    carried = answer(client, model, "control", **aim, history=row, state=first["state_before"])
    whole = answer(client, model, "control", **aim, history={k: AT_REST[k] + row[k] for k in row})
    assert carried["inputs"] == [pytest.approx(step) for step in whole["inputs"]]
    answer(client, model, "predict", inputs=[[1]], state=carried["state_before"])
    other = f"/v1/models/{add_filter(client)}/control"
    problem(client.post(other, json=aim | {"state": first["state_before"] | {"model": "x"}}), 409)


def test_a_linear_form_is_plain_json(client):
    linear = answer(client, add_filter(client), "linearize", at={"x1": 1})
    assert [linear[name] for name in "ABCD"] == [[[0, 0], [2, 0.5]], [[1], [1]], [[2, 0.5]], [[1]]]
    assert linear["steady_gain"]["y1"]["x1"]["value"] == pytest.approx(6)
    assert linear["frequency_response"]["frequencies"][-1] == 0.5


def test_the_predict_key_may_act_within_the_limits(launcher, redis_url):
    limits = {"max_request_memory_bytes": 60 * 2**20, "max_predict_steps": 200_000}
    client = launcher.api(redis_url, api_key="full", predict_key="only", **limits).client
    model, key = add_filter(client), {"Authorization": "Bearer only"}

    def post(operation, **request):
        return client.post(f"/v1/models/{model}/{operation}", json=request, headers=key)

    plan = {"setpoints": {"y1": 9}, "history": AT_REST}
    assert post("control", **plan).status_code == 200
    assert post("optimize", maximize="y1", bounds={"x1": [0, 1]}).status_code == 200
    assert post("linearize").status_code == 200
    assert "MAX_PREDICT_STEPS" in post("control", **plan, horizon=1000).text
    large = post("control", **plan, horizon=490, limits={"y1": [0, 10]})
    assert "MAX_REQUEST_MEMORY_BYTES" in large.text
    many = {"frequencies": [0.1] * 10_001}
    assert pointers(post("linearize", **many)) == ["/frequencies"]
