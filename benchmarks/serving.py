"""Prediction throughput and latency under wrk, beside MLServer.

    python -m benchmarks.serving [--seconds 3] [--mlserver PATH]

Both serve the same 8-50-1 tanh network from one process, one after the other, on loopback.
netfit has its API key and metrics on. MLServer has its fastest settings: a NumPy runtime in the
server's own process, uvloop and httptools, a flat tensor, and no metrics, gzip or access log. It
needs an older FastAPI than netfit, so uv runs it in its own environment unless `--mlserver` names
its command. The two servers' answers are checked against each other before timing.

wrk runs on the same machine, with one thread and 16 connections, or one connection where a row
says so. Any reply other than 200 stops the benchmark.
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import orjson

from benchmarks.harness import (
    Launcher,
    Service,
    machine,
    print_table,
    running_service,
    submit,
    upload,
    wait_for,
)
from netfit_cli.hosting.address import free_port
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.narx import Narx
from netfit_engine.formats import weight_json
from netfit_engine.model.model import Member, Model, Structure
from tests.support.processes import Process, environment

KEY = "benchmark-key"
STATIC = Mlp(hidden=[50], bypass=False)
DYNAMIC = Narx(hidden=[10], input_delays=[0, 1, 2, 3], output_delays=[1, 2, 3], bypass=False)
MLSERVER = (sys.executable, "-m", "uv", "tool", "run", "--with", "httptools", "mlserver")
MLSERVER_RUNTIME = """
import numpy as np
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse

class Network(MLModel):
    async def load(self):
        self.weights = list(np.load("weights.npz").values())
        return True

    async def predict(self, request):
        first, first_bias, second, second_bias = self.weights
        inputs = NumpyCodec.decode_input(request.inputs[0])
        outputs = np.tanh(inputs @ first + first_bias) @ second + second_bias
        tensor = NumpyCodec.encode_output("outputs", outputs)
        return InferenceResponse(model_name=self.name, outputs=[tensor])
"""
_HUGE_ROWS = 750_000
_UNITS = {"us": 1e-3, "ms": 1.0, "s": 1e3}


@dataclass(frozen=True)
class Call:
    url: str
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)

    def all_headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"} | self.headers

    def once(self) -> httpx.Response:
        reply = httpx.post(self.url, content=self.body, headers=self.all_headers(), trust_env=False)
        return reply.raise_for_status()


@dataclass(frozen=True)
class Timing:
    per_second: float
    median_ms: float
    p99_ms: float

    def cells(self) -> list[str]:
        return [f"{self.per_second:,.0f}", f"{self.median_ms:.2f}", f"{self.p99_ms:.2f}"]


def wrk(call: Call, seconds: int, connections: int = 16) -> Timing:
    call.once()
    with TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(call.body)
        script = 'wrk.method = "POST"\nwrk.body = io.open("body", "rb"):read("*a")'
        Path(folder, "post.lua").write_text(script)
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--latency", "-spost.lua"]
        command += ["--timeout", "60s"]
        command += [f"-H{name}: {value}" for name, value in call.all_headers().items()]
        report = subprocess.check_output([*command, call.url], cwd=folder, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    found = re.findall(r"^\s+(50|99)%\s+([\d.]+)(\w+)", report, re.MULTILINE)
    median, p99 = (float(number) * _UNITS[unit] for _, number, unit in found)
    return Timing(float(re.findall(r"Requests/sec:\s+([\d.]+)", report)[0]), median, p99)


def random_model(network: Structure, inputs: int, members: int = 1) -> Model:
    graph, random = network.graph(inputs, 1), np.random.default_rng(0)
    return Model(
        tuple(NumberCoding(name=f"x{number}", offset=0, scale=1) for number in range(inputs)),
        (NumberCoding(name="y", offset=0, scale=1),),
        tuple(
            Member(GraphDynamics(graph), random.normal(0, 0.2, graph.weight_count))
            for _ in range(members)
        ),
    )


def start_mlserver(launcher: Launcher, command: tuple[str, ...], model: Model) -> str:
    """Returns the model's URL."""
    folder, port = launcher.new_folder(), free_port("127.0.0.1", 0)
    graph, weights = model.members[0].graph, model.members[0].weights
    layers = zip(graph.links, graph.bias_spans, strict=True)
    arrays = [
        array for link, bias in layers for array in (graph.matrix(weights, link), weights[bias])
    ]
    np.savez(folder / "weights.npz", *arrays)
    settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": free_port("127.0.0.1", 0),
        "debug": False,
        "parallel_workers": 0,
        "metrics_endpoint": None,
        "gzip_enabled": False,
    }
    (folder / "settings.json").write_bytes(orjson.dumps(settings))
    (folder / "model-settings.json").write_text('{"name":"m","implementation":"runtime.Network"}')
    (folder / "runtime.py").write_text(MLSERVER_RUNTIME)
    env = environment() | {"OPENBLAS_NUM_THREADS": "1"}
    process = launcher.run(Process([*command, "start", "."], env, folder))
    url = f"http://127.0.0.1:{port}/v2/models/m"

    def is_ready() -> bool:
        if process.popen.poll() is not None:
            raise RuntimeError(process.log)
        try:
            return httpx.get(f"{url}/ready", trust_env=False).is_success
        except httpx.TransportError:
            return False

    wait_for(is_ready, 300, "MLServer")
    return url


def tensor_call(model_url: str, rows: np.ndarray, *, binary: bool = False) -> Call:
    tensor = {"name": "inputs", "datatype": "FP64", "shape": rows.shape}
    if not binary:
        body = orjson.dumps({"inputs": [tensor | {"data": rows.ravel().tolist()}]})
        return Call(f"{model_url}/infer", body)
    tensor["parameters"] = {"binary_data_size": rows.nbytes}
    header = orjson.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    length = {"Inference-Header-Content-Length": str(len(header))}
    return Call(f"{model_url}/infer", header + rows.tobytes(), length)


def predict_call(service: Service, name: str, rows: np.ndarray, **fields: object) -> Call:
    body = orjson.dumps({"inputs": rows.tolist(), **fields})
    return Call(f"{service.url}/v1/models/{name}/predict", body)


def beside_mlserver(service: Service, peer_url: str, seconds: int) -> Iterator[list[str]]:
    own_url = f"{service.url}/v2/models/static"
    for count, size in ((1, "1 row"), (1000, "1,000 rows")):
        rows = np.random.default_rng(1).normal(size=(count, 8))
        calls = {
            "JSON, /v1": predict_call(service, "static", rows),
            "JSON, /v2": tensor_call(own_url, rows),
            "binary, /v2": tensor_call(own_url, rows, binary=True),
        }
        peer_call = tensor_call(peer_url, rows)
        theirs, ours = (
            c.once().json()["outputs"][0]["data"] for c in (peer_call, calls["JSON, /v2"])
        )
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
        peer = wrk(peer_call, seconds)
        yield [f"{size}, JSON", "MLServer", *peer.cells(), ""]
        for form, call in calls.items():
            own = wrk(call, seconds)
            yield [
                f"{size}, {form}",
                "netfit",
                *own.cells(),
                f"{own.per_second / peer.per_second:.1f}×",
            ]


def further_timings(service: Service, seconds: int) -> Iterator[list[str]]:
    random = np.random.default_rng(2)
    row, step = random.normal(size=(1, 8)), random.normal(size=(1, 1))
    small = predict_call(service, "static", row)
    state = predict_call(service, "dynamic", step, initial="zero").once().json()["state"]
    long_run = predict_call(service, "dynamic", random.normal(size=(100_000, 1)), initial="zero")
    for name, call, connections in (
        ("Dynamic, one step with `state`", predict_call(service, "dynamic", step, state=state), 16),
        ("Dynamic, 100,000 steps, one connection", long_run, 1),
        ("Ensemble of 5, 1 row", predict_call(service, "ensemble", row), 16),
        ("Ensemble of 5, 1,000 rows", predict_call(service, "ensemble", row.repeat(1000, 0)), 16),
        ("1 row, one connection", small, 1),
    ):
        yield [name, *wrk(call, seconds, connections).cells()]
    with ThreadPoolExecutor() as pool:
        large = pool.submit(wrk, long_run, seconds + 1, 1)
        yield ["The same, beside 100,000-step requests", *wrk(small, seconds, 1).cells()]
        large.result()
    body = b'{"inputs":[%b]}' % b",".join([orjson.dumps(row[0].tolist())] * _HUGE_ROWS)
    with ThreadPoolExecutor() as pool:
        large = pool.submit(wrk, Call(small.url, body), seconds + 1, 1)
        name = f"The same, beside {len(body) / 1e6:.0f} MB requests of JSON"
        yield [name, *wrk(small, seconds, 1).cells()]
        large.result()
    job = start_training(service.client)
    yield ["The same, while a job trains", *wrk(small, seconds, 1).cells()]
    if service.client.get(f"/v1/jobs/{job}").json()["status"] != "running":
        raise RuntimeError("The job ended before the timing did.")
    service.client.post(f"/v1/jobs/{job}/cancel")


def start_training(client: httpx.Client) -> str:
    rows = np.random.default_rng(3).normal(size=(20_000, 9))
    table = "a,b,c,d,e,f,g,h,y\n" + "\n".join(",".join(map(str, row)) for row in rows.tolist())
    request = {
        "data": {"dataset": upload(client, table)},
        "targets": ["y"],
        "network": {"type": "mlp", "hidden": [100]},
        "training": {"max_iterations": 100_000, "regularization": 0, "min_change": 0},
    }
    job = submit(client, request)["id"]
    wait_for(lambda: client.get(f"/v1/jobs/{job}").json()["progress"], what="the job's start")
    return job


def first_call_ms(launcher: Launcher, service: Service) -> float:
    """On a new API process that has answered only its health check."""
    cold = launcher.api(service.redis_url, api_key=KEY)
    start = time.perf_counter()
    cold.client.post("/v1/models/static/predict", json={"inputs": [[0.0] * 8]}).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=3, help="for each timing")
    parser.add_argument("--mlserver", help="the path of the mlserver command")
    options = parser.parse_args()
    models = {
        "static": random_model(STATIC, 8),
        "ensemble": random_model(STATIC, 8, members=5),
        "dynamic": random_model(DYNAMIC, 1),
    }
    columns = ["Requests/s", "Median, ms", "p99, ms"]
    with running_service(api_key=KEY) as service, Launcher() as launcher:
        for name, model in models.items():
            content = weight_json.dump(model)
            service.client.post(f"/v1/models?name={name}", content=content).raise_for_status()
        command = (options.mlserver,) if options.mlserver else MLSERVER
        peer_url = start_mlserver(launcher, command, models["static"])
        print(machine(), end="\n\n")
        print_table(
            ["Request", "Server", *columns, "Over MLServer"],
            beside_mlserver(service, peer_url, options.seconds),
        )
        print()
        print_table(["netfit alone", *columns], further_timings(service, options.seconds))
        print(f"\nThe first call on a cold process took {first_call_ms(launcher, service):.1f} ms.")


if __name__ == "__main__":
    main()
