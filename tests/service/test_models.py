import pytest

from tests.support.api import add_line, import_model, pointers, predict, problem
from tests.support.jobs import XOR, train


def slope(client, ref):
    return predict(client, ref, inputs=[[1]])["outputs"][0][0] - 1


def test_a_model_shows_its_columns_metrics_and_origin(client, name):
    job = train(client, XOR | {"name": name, "training": {"seed": 7}})
    model = client.get(f"/v1/models/{name}").json()
    assert (model["id"], model["version"], model["metrics"]) == (job["model"], 1, job["metrics"])
    assert [column["name"] for column in model["inputs"]] == ["x1", "x2"]
    assert (model["origin"]["job"], model["origin"]["seed"]) == (job["id"], 7)
    assert job["model"] in [item["id"] for item in client.get("/v1/models").json()["items"]]


@pytest.mark.parametrize("form", ["json", "pyrenn"])
def test_an_export_imports_as_the_same_model(client, form):
    exported = client.get(f"/v1/models/{add_line(client, 3)}/export", params={"format": form})
    assert slope(client, import_model(client, exported.content)) == 3
    again = client.post("/v1/models", files={"file": exported.content})
    assert slope(client, again.json()["id"]) == 3


@pytest.mark.parametrize("form", ["onnx", "c"])
def test_an_export_is_named_after_its_version(client, name, form):
    add_line(client, 3, name)
    reply = client.get(f"/v1/models/{name}/export", params={"format": form})
    assert reply.headers["content-disposition"] == f'attachment; filename="{name}-1.{form}"'
    assert reply.content


def test_what_is_no_model_is_refused(client):
    problem(client.post("/v1/models", content=b"x,y\n1,2\n"), 422)
    assert pointers(client.get(f"/v1/models/{add_line(client, 1)}/export?format=h5")) == ["/format"]


def test_a_promoted_model_is_not_replaced_by_a_later_version(client, name):
    add_line(client, 1, name)
    add_line(client, 2, name)
    assert slope(client, name) == 2
    alias = f"/v1/models/{name}/aliases/production"
    assert client.put(alias, json={"version": 1}).json()["version"] == 1
    add_line(client, 3, name)
    assert [slope(client, name + suffix) for suffix in ("", "@production", ":3")] == [1, 1, 3]
    assert client.get(f"/v1/models/{name}/aliases").json()["items"] == [client.get(alias).json()]
    versions = client.get(f"/v1/models/{name}/versions").json()["items"]
    assert [(v["version"], v["aliases"]) for v in versions] == [
        (3, []),
        (2, []),
        (1, ["production"]),
    ]
    assert client.delete(alias).status_code == 204
    assert slope(client, name) == 3
    problem(client.get(alias), 404)


def test_an_alias_moves_only_from_the_expected_version(client, name):
    add_line(client, 1, name)
    add_line(client, 2, name)
    alias = f"/v1/models/{name}/aliases/live"
    problem(client.put(alias, json={"version": 2, "expected": 1}), 409)
    client.put(alias, json={"version": 1})
    assert client.put(alias, json={"version": 2, "expected": 1}).status_code == 200
    problem(client.put(alias, json={"version": 1, "expected": 1}), 409)
    problem(client.put(alias, json={"version": 9}), 404)
    assert pointers(client.put(f"/v1/models/{name}/aliases/-x", json={"version": 1})) == ["/alias"]
    assert slope(client, f"{name}@live") == 2


def test_a_deleted_model_is_gone_at_once(client):
    model = add_line(client, 1)
    assert slope(client, model) == 1
    assert client.delete(f"/v1/models/{model}").status_code == 204
    problem(client.post(f"/v1/models/{model}/predict", json={"inputs": [[1]]}), 404)


def test_an_alias_is_set_or_removed_only_from_where_it_was_expected(client, name):
    add_line(client, 1.0, name), add_line(client, 2.0, name)
    alias = f"/v1/models/{name}/aliases/production"
    assert client.put(alias, json={"version": 1, "expected": 0}).status_code == 200

    problem(client.put(alias, json={"version": 2, "expected": 0}), 409)
    assert "version 1" in problem(client.delete(alias, params={"expected": 2}), 409)["detail"]
    assert client.delete(alias, params={"expected": 1}).status_code == 204
