import csv
import gzip
import io
import json

import numpy as np
import pytest

from tests.support.api import add_filter, add_line, pointers, predict, problem
from tests.support.jobs import train, upload


@pytest.fixture(scope="module")
def line(client):
    return add_line(client, 2)


@pytest.fixture(scope="module")
def dynamic(client):
    return add_filter(client)


@pytest.fixture(scope="module")
def classifier(client):
    rows = [{"x": x / 7, "=kind": "=1+1" if x > 0 else "plain"} for x in range(-20, 21) if x]
    request = {"data": {"rows": rows}, "targets": ["=kind"], "network": {"hidden": []}}
    return train(client, request)["model"]


def post(client, model, content, **query):
    return client.post(f"/v1/models/{model}/predict", content=content, params=query)


def test_rows_and_records_give_the_same(client, line):
    assert predict(client, line, inputs=[[1], [2.5]]) == {"model": line, "outputs": [[3], [6]]}
    records = [{"other": "a", "x1": 1}, {"x1": 2.5}]
    assert predict(client, line, inputs=records)["outputs"] == [[3], [6]]


@pytest.mark.parametrize("count", [300, 60_000, 250_000])
def test_large_requests_keep_every_digit(client, line, count):
    rows = np.random.default_rng(0).normal(size=(count, 1))
    outputs = predict(client, line, inputs=rows.tolist())["outputs"]
    np.testing.assert_allclose(outputs, 2 * rows + 1, rtol=0, atol=1e-14)


@pytest.mark.parametrize("good_rows", [1, 500])
@pytest.mark.parametrize("bad_row", ['["2"]', "[null]", "[]", "[1, 2]", "[NaN]"])
def test_a_bad_row_is_pointed_at_in_small_and_large_requests(client, line, good_rows, bad_row):
    reply = post(client, line, '{"inputs": [' + "[0.25], " * good_rows + bad_row + "]}")
    assert pointers(reply)[0].startswith(f"/inputs/{good_rows}")


@pytest.mark.parametrize(
    ("rows", "pointer"),
    [("[[1], [NaN]]", "/inputs/1/0"), ("[[1], [1, 2]]", "/inputs/1"), ("[[1], ]", "")],
)
def test_a_body_parsed_in_another_process_is_refused_alike(client, line, rows, pointer):
    body = f'{{"inputs": {rows}}}'
    assert pointers(post(client, line, body + " " * 2**22)) == [pointer]
    assert pointers(post(client, line, body)) == [pointer]


def test_a_large_body_may_hold_records_but_not_endless_nesting(client, line):
    padding = " " * 2**22
    assert post(client, line, '{"inputs": [{"x1": 1}]}' + padding).json()["outputs"] == [[3]]
    nested = "[" * 1000 + "]" * 1000
    assert post(client, line, f'{{"inputs": {nested}}}' + padding).status_code == 422


@pytest.mark.parametrize(
    ("request_", "pointer"),
    [
        ({}, "/inputs"),
        ({"inputs": "1"}, "/inputs"),
        ({"inputs": [[1]], "intervall": 0.9}, "/intervall"),
        ({"inputs": [[1]], "interval": 1}, "/interval"),
        ({"inputs": [[1]], "signals": "yes"}, "/signals"),
        ({"inputs": [[1]], "state": {"values": []}}, "/state/model"),
        ({"inputs": [[1]], "dataset": "a"}, "/inputs"),
        ({"dataset": "absent"}, "/dataset"),
    ],
)
def test_a_bad_field_is_pointed_at(client, line, request_, pointer):
    assert pointers(client.post(f"/v1/models/{line}/predict", json=request_)) == [pointer]


@pytest.mark.parametrize("field", ["a\0b", "inputs\0"])
def test_an_odd_field_in_a_large_request_is_refused(client, line, field):
    request = {"inputs": [[0.25]] * 500, field: [1]}
    assert pointers(client.post(f"/v1/models/{line}/predict", json=request)) == [f"/{field}"]


def test_an_option_in_the_query_of_a_json_request_is_refused(client, line):
    assert pointers(post(client, line, '{"inputs": [[1]]}', interval=0.9)) == ["/interval"]


def test_a_compressed_request_is_read(client, line):
    headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
    body = gzip.compress(b'{"inputs": [[1]]}')
    reply = client.post(f"/v1/models/{line}/predict", content=body, headers=headers)
    assert reply.json()["outputs"] == [[3]]


def test_history_and_state_carry_a_dynamic_model_on(client, dynamic):
    history = {"inputs": [[3]], "outputs": [[4]]}
    whole = predict(client, dynamic, inputs=[[1], [0], [0]], history=history)
    first = predict(client, dynamic, inputs=[[1]], history=history)
    second = predict(client, dynamic, inputs=[[0], [0]], state=first["state"])
    assert first["outputs"] + second["outputs"] == whole["outputs"] == [[9], [6.5], [3.25]]
    request = {"inputs": [[0]], "state": first["state"]}
    problem(client.post(f"/v1/models/{add_filter(client)}/predict", json=request), 409)


def test_a_file_is_predicted_row_for_row(client, line):
    content = "note,x1\na,1\nb,\nc,3\n"
    for sent in ({"content": content}, {"files": {"file": content}}):
        reply = client.post(f"/v1/models/{line}/predict", **sent).json()
        assert reply["outputs"] == [[3], [None], [7]]
    assert post(client, line, content, format="csv").text == 'y1\n3.0\n""\n7.0\n'
    assert post(client, line, '[{"x1": 1}]').json()["outputs"] == [[3]]


def test_a_dataset_is_predicted_after_its_warm_up_and_after_each_gap(client, dynamic):
    dataset = upload(client, "x1,y1\n3,4\n1,0\n0,0\n,0\n3,4\n1,0\n")
    request = {"dataset": dataset, "warmup": 1, "max_hold": 0}
    assert predict(client, dynamic, **request)["outputs"] == [
        [None],
        [9],
        [6.5],
        [None],
        [None],
        [9],
    ]
    raw = post(client, dynamic, json.dumps(request), format="binary").content
    np.testing.assert_array_equal(np.frombuffer(raw), [np.nan, 9, 6.5, np.nan, np.nan, 9])


def test_a_second_part_is_the_history(client, dynamic):
    files = {"file": "x1\n1\n0\n", "history": "x1,y1\n3,4\n"}
    reply = client.post(f"/v1/models/{dynamic}/predict", files=files)
    assert reply.json()["outputs"] == [[9], [6.5]]


def test_csv_has_labels_that_a_spreadsheet_will_not_run(client, classifier):
    request = {"inputs": [[2], [-2], [50]]}
    assert predict(client, classifier, **request)["labels"] == ["=1+1", "plain", "=1+1"]
    path = f"/v1/models/{classifier}/predict"
    reply = client.post(path, json=request, headers={"Accept": "text/csv"})
    header, *rows = csv.reader(io.StringIO(reply.text))
    assert header == ["'=kind", "probability_=1+1", "probability_plain"]
    assert [row[0] for row in rows] == ["'=1+1", "plain", "'=1+1"]
    assert float(rows[0][1]) > 0.9
    assert "range" in json.loads(reply.headers["netfit-notices"])[0]


def test_evaluate_takes_a_dataset_or_a_file(client, line):
    content, path = "x1,y1\n0,2\n1,2\n5,12\n", f"/v1/models/{line}/evaluate"
    scores = client.post(path, json={"dataset": upload(client, content)}).json()
    assert (scores["model"], scores["rows_scored"]) == (line, 3)
    assert scores["targets"]["y1"]["rmse"] == pytest.approx(1)
    assert client.post(path, content=content).json() == scores
    assert "y1" in problem(client.post(path, content="x1\n1\n2\n"), 422)["detail"]


def test_evaluate_does_not_score_the_warm_up(client, dynamic):
    request = {"dataset": upload(client, "x1,y1\n3,4\n1,9\n0,6.5\n0,3.25\n"), "warmup": 1}
    scores = client.post(f"/v1/models/{dynamic}/evaluate", json=request).json()
    assert (scores["rows_scored"], scores["targets"]["y1"]["rmse"]) == (3, 0)


def test_the_jacobian_is_in_the_columns_units(client, line, dynamic):
    static = client.post(f"/v1/models/{line}/jacobian", json={"inputs": [[5]]}).json()
    assert static["jacobian"] == [[[2]]]
    local = client.post(f"/v1/models/{dynamic}/jacobian", json={"inputs": [[5]]}).json()
    assert (local["C"], local["D"]) == ([[[2, 0.5]]], [[[1]]])


@pytest.mark.parametrize("count", [1_000, 150_000])
def test_a_late_row_that_is_nested_too_deeply_is_refused(client, line, count):
    rows = [[1.5]] * count
    assert predict(client, line, inputs=rows)["outputs"] == [[4.0]] * count
    reply = client.post(f"/v1/models/{line}/predict", json={"inputs": [*rows, [[1]]]})
    assert pointers(reply) == [f"/inputs/{count}/0"]


def test_every_form_of_reply_names_unfamiliar_rows(client):
    rows = [{"x": x / 10, "y": x} for x in range(-100, 100) if abs(x) > 40]
    model = train(client, {"data": {"rows": rows}, "targets": ["y"], "network": {"hidden": []}})
    model, inputs = model["model"], [[7.0], [0.0], [1.0], [-7.0], [-1.0]]
    assert predict(client, model, inputs=inputs[:1]).keys() == {"model", "outputs"}
    reply = predict(client, model, inputs=inputs)
    (notice,) = reply["notices"]
    assert reply["unfamiliar"] == [1, 2, 4]
    assert "1-2, 4 (3 of 5)" in notice
    jacobian = client.post(f"/v1/models/{model}/jacobian", json={"inputs": inputs}).json()
    assert jacobian["unfamiliar"] == [1, 2, 4]
    for form in ("csv", "binary"):
        headers = post(client, model, "x\n7\n0\n1\n-7\n-1\n", format=form).headers
        assert headers["Netfit-Unfamiliar"] == "1-2, 4"
        assert json.loads(headers["Netfit-Notices"]) == [notice]
    tensor = {"name": "inputs", "shape": [5, 1], "datatype": "FP64", "data": inputs}
    inferred = client.post(f"/v2/models/{model}/infer", json={"inputs": [tensor]}).json()
    assert inferred["parameters"] == {"model": model, "unfamiliar": "1-2, 4", "notices": notice}
