"""The Open Inference Protocol, through Triton's own client."""

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support.api import add_filter, add_line
from tests.support.jobs import XOR, train


@pytest.fixture(scope="module")
def server(service):
    with triton.InferenceServerClient(f"127.0.0.1:{service.port}") as server:
        yield server


@pytest.fixture(scope="module")
def line(client):
    return add_line(client, 2)


def tensors(*, dtype=np.float64, binary=True, **arrays):
    arrays = {name: np.array(values, dtype) for name, values in arrays.items()}
    return [
        triton.InferInput(name, list(array.shape), np_to_triton_dtype(dtype)).set_data_from_numpy(
            array, binary_data=binary
        )
        for name, array in arrays.items()
    ]


def test_health_and_metadata(server, client, name):
    add_line(client, 2, name)
    add_line(client, 3, name)
    assert server.is_server_live() and server.is_server_ready()
    assert server.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert server.is_model_ready(name) and server.is_model_ready(name, "1")
    assert not server.is_model_ready(name, "3")
    assert server.get_model_metadata(name, "1") == {
        "name": name,
        "versions": ["1", "2"],
        "platform": "netfit",
        "inputs": [{"name": "inputs", "datatype": "FP64", "shape": [-1, 1]}],
        "outputs": [{"name": "outputs", "datatype": "FP64", "shape": [-1, 1]}],
    }


@pytest.mark.parametrize("rows", [2, 30_000])
@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_every_form_of_tensor_gives_the_same(server, line, dtype, binary, rows):
    inputs = np.arange(rows).reshape(-1, 1)
    outputs = None if binary else [triton.InferRequestedOutput("outputs", binary_data=False)]
    result = server.infer(line, tensors(inputs=inputs, dtype=dtype, binary=binary), outputs=outputs)
    np.testing.assert_array_equal(result.as_numpy("outputs"), 2 * inputs + 1)


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_a_compressed_request_is_read(server, line, algorithm):
    result = server.infer(line, tensors(inputs=[[1]]), request_compression_algorithm=algorithm)
    assert result.as_numpy("outputs") == [[3]]


def test_the_bare_name_is_the_promoted_version(server, client, name):
    add_line(client, 2, name)
    add_line(client, 3, name)
    client.put(f"/v1/models/{name}/aliases/production", json={"version": 1})
    reply = server.infer(name, tensors(inputs=[[1]]), request_id="r1").get_response()
    assert (reply["model_name"], reply["model_version"], reply["id"]) == (name, "1", "r1")
    assert server.infer(name, tensors(inputs=[[1]]), model_version="2").as_numpy("outputs") == [[4]]


def test_a_dynamic_model_takes_history_and_state(server, client):
    model = add_filter(client)
    first = server.infer(model, tensors(inputs=[[1]], history_inputs=[[3]], history_outputs=[[4]]))
    carried = tensors(inputs=[[0], [0]], state=first.as_numpy("state"))
    assert first.as_numpy("outputs").tolist() == [[9]]
    assert server.infer(model, carried).as_numpy("outputs").tolist() == [[6.5], [3.25]]
    with pytest.raises(InferenceServerException, match=r"409.*another model"):
        server.infer(add_filter(client), carried)


def test_a_classifier_gives_labels_on_request(server, client):
    model = train(client, XOR | {"task": "classification", "network": {"hidden": [4]}})["model"]
    wanted = [triton.InferRequestedOutput(name) for name in ("labels", "outputs")]
    result = server.infer(model, tensors(inputs=[[0, 1], [1, 1]]), outputs=wanted)
    likeliest = result.as_numpy("outputs").argmax(axis=1)
    assert [int(label) for label in result.as_numpy("labels")] == likeliest.tolist()


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        ({"inputs": [[1, 2]]}, r"400.*x1"),
        ({"inputs": [[np.nan]]}, r"400.*(finite|NaN|missing)"),
        ({"inputs": [1]}, r"400.*\[rows, columns\]"),
        ({"x": [[1]]}, r"400.*'inputs'"),
    ],
)
def test_errors_reach_the_client_in_words(server, line, sent, message):
    with pytest.raises(InferenceServerException, match=message):
        server.infer(line, tensors(**sent))


def test_an_absent_model_is_named(server):
    with pytest.raises(InferenceServerException, match=r"404.*no model 'absent'"):
        server.infer("absent", tensors(inputs=[[1]]))


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({}, 200),
        ({"data": [[1], [2]]}, 200),
        ({"data": [1]}, 400),
        ({"data": [[1, 2]]}, 400),
        ({"data": [[1], 2]}, 400),
        ({"data": [1, "2"]}, 400),
        ({"data": None}, 400),
        ({"datatype": "BYTES"}, 400),
        ({"parameters": {"binary_data_size": 16}}, 400),
    ],
)
def test_json_data_must_fit_its_shape(client, line, change, status):
    tensor = {"name": "inputs", "datatype": "FP64", "shape": [2, 1], "data": [1, 2]} | change
    reply = client.post(f"/v2/models/{line}/infer", json={"inputs": [tensor]})
    assert reply.status_code == status
    if status == 200:
        assert reply.json()["outputs"][0]["data"] == [3, 5]
    else:
        assert list(reply.json()) == ["error"]
