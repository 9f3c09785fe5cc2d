"""The OpenAPI document tells the truth: to a reader, to a generator and to a fuzzer."""

import re
import subprocess
import sys

import pytest

from tests.support.api import add_filter, add_line
from tests.support.jobs import XOR, finished, submit, upload

GENERATOR = "openapi-python-client==0.29.1"
GENERATED_CLIENT_IN_USE = """
import sys
from netfit_client import Client
from netfit_client.api.jobs import create_job
from netfit_client.api.models import get_model
from netfit_client.api.predictions import predict
from netfit_client.models import JobData, JobRequest, Mlp, PredictRequest

client = Client(sys.argv[1], httpx_args={"trust_env": False})
request = JobRequest(data=JobData(p=[[1, 2, 4, 7]], y=[[2, 4, 8, 14]]), network=Mlp(hidden=[]))
job = create_job.sync(client=client, body=request, prefer="wait=60")
assert get_model.sync(job.model, client=client).inputs[0].name == "x1"
print(predict.sync(job.model, client=client, body=PredictRequest(inputs=[[5]])).outputs[0][0])
"""


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_docs_page_needs_nothing_from_outside(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(links) == 3
    for link in links:
        assert link.startswith("/") and client.get(link).status_code == 200


def test_every_example_runs(client, document):
    ran = 0
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parameters = operation.get("parameters", ())
            values = {p["name"]: p["schema"].get("examples", [None])[0] for p in parameters}
            content = operation.get("requestBody", {}).get("content", {})
            examples = content.get("application/json", {}).get("examples", {})
            bodies = [{"json": example["value"]} for example in examples.values()]
            if file := content.get("application/octet-stream"):
                bodies.append({"content": file["example"]})
            for body in bodies:
                headers = {"Prefer": values.get("prefer", "")}
                reply = client.request(method, path.format(**values), headers=headers, **body)
                assert reply.status_code in (200, 201), reply.text
                assert reply.json().get("status", "succeeded") == "succeeded"
                ran += 1
    assert ran >= 14


def test_a_generated_client_trains_and_predicts(service, document, tmp_path):
    (tmp_path / "openapi.json").write_bytes(service.client.get("/openapi.json").content)
    # The generator pins older versions of libraries that netfit uses, so it gets its own.
    tool = (sys.executable, "-m", "uv", "tool", "run", "--from", GENERATOR)
    options = ("--path", "openapi.json", "--meta", "none", "--fail-on-warning")
    run(*tool, "openapi-python-client", "generate", *options, cwd=tmp_path)
    output = run(*tool, "python", "-c", GENERATED_CLIENT_IN_USE, service.url, cwd=tmp_path)
    assert float(output) == pytest.approx(10, abs=1e-3)


def test_schemathesis_finds_no_server_error_and_no_breach_of_the_schema(launcher, tmp_path):
    """It deletes and trains at will, so it gets a service of its own."""
    service = launcher.serve("--workers", 1, api_key="key")
    client = service.client
    add_line(client, 2, "line")
    add_filter(client, "filter")
    upload(client, "x1,y1,kind\n1,3,a\n2,,b\n4,9,a\n")
    finished(client, submit(client, XOR)["id"])
    run(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"),
        # No schema can say that a request's columns must be in its data.
        *("--exclude-checks", "positive_data_acceptance"),
        *("--header", "Authorization: Bearer key", "--header", "Prefer: wait=0"),
        *("--phases", "examples,fuzzing", "--max-examples", "10", "--seed", "1"),
        *("--generation-database", "none", "--suppress-health-check", "all"),
        cwd=tmp_path,
    )
    assert "Traceback" not in service.log
