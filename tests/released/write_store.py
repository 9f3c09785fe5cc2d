"""Has a release of netfit write a store, which every later version must open.

    python tests/released/write_store.py path/to/bin/netfit tests/released/VERSION/store.tar.xz

It speaks only HTTP and the command line, so it needs no code of that release. The archive holds:

    netfit-data/   the data folder of a `netfit serve` that was stopped with jobs in mid-run
    backup.zip     a backup of that folder
    replies.json   requests to that store, each with the release's reply
"""

import json
import os
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np

ROWS = 160
STATIC = {"inputs": ["speed", "load"], "targets": ["wear"]}
DYNAMIC = {"inputs": ["pump"], "targets": ["level"]}
MLP = {"type": "mlp", "hidden": [3]}
NARX = {"type": "narx", "hidden": [3], "input_delays": [0, 1], "output_delays": [1, 2]}
STATE_SPACE = {"type": "state_space", "states": 2, "hidden": [3]}
BRIEF = {"max_iterations": 15, "restarts": 1}
HELD_OUT = {**BRIEF, "validation": 0.2}
# Slow enough to be caught in mid-run, and quick enough for a test to finish.
SLOW = {"algorithm": "backprop", "max_iterations": 3000, "restarts": 1, "min_change": 0}
LARGE = {**NARX, "hidden": [20, 12]}

MODELS = {
    "mlp": {**STATIC, "network": {**MLP, "hidden": [3, 2], "activation": ["relu", "sigmoid"]}},
    "ensemble": {**STATIC, "network": MLP, "training": {**HELD_OUT, "restarts": 3}},
    "classifier": {**STATIC, "targets": ["grade"], "network": MLP},
    "categories": {"inputs": ["speed", "oil"], "targets": ["wear", "load"], "network": MLP},
    "textbook": {**STATIC, "preset": "textbook", "network": {"hidden": [3]}},
    "static-auto": {**STATIC, "training": {"max_seconds": 1, "max_iterations": 20}},
    "listed": {**STATIC, "network": MLP, "search": {"network.hidden": [[2], [3]]}},
    "narx": {**DYNAMIC, "network": NARX, "training": {**HELD_OUT, "horizon": 5}},
    "internal-delays": {**DYNAMIC, "network": {**NARX, "internal_delays": [1]}},
    "series": {**DYNAMIC, "inputs": [], "network": {"hidden": [3], "output_delays": [1, 2]}},
    "state-space": {**DYNAMIC, "network": STATE_SPACE, "training": HELD_OUT},
    "linear-input": {**DYNAMIC, "network": {**STATE_SPACE, "linear_input": True}},
    "integrator": {
        **DYNAMIC,
        "targets": ["volume"],
        "network": {**STATE_SPACE, "integrator": True},
    },
    "median": {**DYNAMIC, "network": {"dynamic": True}, "training": {"max_seconds": 4}},
    "pyrenn": {**DYNAMIC, "preset": "pyrenn", "network": {"nn": [1, 2, 2, 1], "dIntern": [1]}},
    "continued": {"initial_model": "narx"},
    "continued-median": {"initial_model": "median", "training": {"max_seconds": 1}},
    "continued-listed": {"initial_model": "mlp", "search": {"training.algorithm": ["lm", "bfgs"]}},
}
LOGGER_FILE = "when;flow\n2026-01-01 10:00;1,5\n2026-01-01 10:01;\n2026-01-01 10:02;2,25\n"
PYRENN_FILE = (
    "nn\n1,2,1\ndIn\n0,1\ndIntern\n,\ndOut\n1\nnormP\n8.0\nnormY\n20.0\nw\n"
    "0.3\n-0.2\n0.1\n0.4\n0.5\n-0.3\n0.05\n-0.1\n0.7\n0.2\n0.01\n"
)


def simulate(seed, count):
    """A machine's wear, which is static, beside a tank, which is not."""
    random = np.random.default_rng(seed)
    rows, level, volume = [], 5.0, 0.0
    for step, pump in enumerate(np.repeat(random.uniform(1, 8, count), 5)[:count]):
        speed, load, noise = random.uniform(-2, 2), random.uniform(0, 3), random.normal(0, 0.05, 3)
        oil = ["thin", "thick", "grün"][step % 3]
        wear = np.sin(speed) * load + 0.3 * (step % 3) + noise[0]
        level += 0.4 * pump - 0.8 * np.sqrt(level)
        volume += 0.1 * (level - 6)
        numbers = {"speed": speed, "load": load, "wear": wear, "pump": pump}
        numbers |= {"level": level + noise[1], "volume": volume + noise[2]}
        grade = "low" if wear < 0 else "fair" if wear < 1 else "high"
        rounded = {name: round(float(value), 3) for name, value in numbers.items()}
        rows.append({"time": 2 * step, "oil": oil, "grade": grade, **rounded})
    return rows


def as_csv(rows):
    lines = [list(rows[0]), *(row.values() for row in rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def call(client, method, path, **options):
    reply = client.request(method, path, **options)
    assert reply.is_success, reply.text
    return reply.json() if reply.content else None


def wait_for(client, job, condition):
    deadline = time.monotonic() + 120
    while not condition(shown := call(client, "GET", f"/v1/jobs/{job['id']}")):
        assert not shown["ended_at"] and time.monotonic() < deadline, shown
        time.sleep(0.01)
    return shown


def train_models(client, data):
    def train(request):
        job = call(client, "POST", "/v1/jobs", json={"data": data, "training": BRIEF, **request})
        return wait_for(client, job, lambda job: job["ended_at"])

    for name, request in MODELS.items():
        assert train({"name": name, **request})["status"] == "succeeded"
    call(client, "POST", "/v1/models", content=PYRENN_FILE, params={"name": "imported"})
    median = call(client, "GET", "/v1/models/median/export")
    assert median["combine"] == "median"
    assert len({json.dumps(member["network"]) for member in median["members"]}) > 1

    inline = {"rows": simulate(2, 30), "weight_column": "pump"}
    for request in ({"data": inline}, {"training": {**BRIEF, "seed": 2**63 - 1}}, {}):
        train({"name": "versions", **STATIC, "network": MLP, **request})
    call(client, "PUT", "/v1/models/versions/aliases/production", json={"version": 1})
    call(client, "DELETE", "/v1/models/versions:3")

    unstable = {"algorithm": "backprop", "learning_rate": 1e6}
    assert train({**STATIC, "network": MLP, "training": unstable})["status"] == "failed"


def start_jobs(client, data):
    """Returns the one that is to be cancelled."""

    def start(name, condition, **request):
        request = {"name": name, "data": data, **DYNAMIC, **request}
        return wait_for(client, call(client, "POST", "/v1/jobs", json=request), condition)

    def has_begun(job):
        return job["progress"] and job["progress"]["iteration"] >= 3

    endless = {**SLOW, "max_iterations": 10**6}
    cancelled = start("cancelled", has_begun, network=LARGE, training=endless)
    values = {"network.hidden": [[2], [20, 12], [20, 13], [20, 14]]}
    start("running-listed", lambda job: job["trials"], network=NARX, training=SLOW, search=values)
    auto = {"network": {"dynamic": True}, "training": {"max_seconds": 5}}
    start("running-auto", lambda job: job["trials"] >= 8, **auto)
    start("running", has_begun, network=LARGE, training=SLOW)
    return cancelled


def predictions(client, model, dataset):
    """Requests for every way in which this model starts and answers."""
    rows = simulate(1, 30)
    if model["name"] == "imported":
        rows = [{"x1": row["pump"], "y1": row["level"]} for row in rows]
    rows = [{name: row[name] for name in model["inputs"] + model["targets"]} for row in rows]
    past, future = rows[:24], rows[24:]
    ahead = {"inputs": future} if model["inputs"] else {"steps": len(future)}
    shown = call(client, "GET", f"/v1/models/{model['id']}")
    if shown["has_intervals"]:
        ahead["interval"] = 0.9
    if not shown["dynamic"]:
        return [ahead]

    def history(rows):
        return {"inputs": rows, "outputs": rows} if model["inputs"] else {"outputs": rows}

    measured = {**ahead, "history": history(past)}
    reply = call(client, "POST", f"/v1/models/{model['id']}/predict", json=measured)
    requests = [
        measured,
        {**ahead, "state": reply["state"]},
        {**ahead, "state": reply["state_before"], "history": history(future[:3])},
        {**ahead, "initial": "zero"},
    ]
    if model["name"] == "narx":
        requests.append({"dataset": dataset, "warmup": 10})
    if model["inputs"] and model["name"] != "integrator":  # which is never at rest
        requests.append({**ahead, "initial": "steady"})
    return requests


def record_replies(client, data, cancelled):
    """No worker is alive, so the store stays as these replies show it."""
    queued = {"name": "queued", "data": {"rows": simulate(3, 40)}, "initial_model": "narx"}
    submission = {"json": queued, "headers": {"Idempotency-Key": "order 7"}}
    queued_id = call(client, "POST", "/v1/jobs", **submission)["id"]
    call(client, "POST", f"/v1/jobs/{cancelled['id']}/cancel")

    datasets, models, jobs = (
        call(client, "GET", f"/v1/{kind}")["items"] for kind in ("datasets", "models", "jobs")
    )
    unfinished = {job["name"]: job for job in jobs if not job["ended_at"]}
    assert len(unfinished) == 5, f"Some jobs ended too soon. These are left: {list(unfinished)}"
    ended = [job for job in jobs if job["ended_at"]]
    paths = [
        *(f"/v1/datasets/{item['id']}{part}" for item in datasets for part in ("", "/values")),
        *(f"/v1/models/{model['id']}" for model in models),
        *(f"/v1/models/versions{part}" for part in ("", ":2", "@production", "/aliases")),
        *(f"/v1/jobs/{job['id']}{part}" for job in ended for part in ("", "/history")),
    ]
    return {
        "records": {path: call(client, "GET", path) for path in paths},
        "predictions": [
            {
                "model": (ref := f"{model['name']}:{model['version']}"),
                "request": request,
                "reply": call(client, "POST", f"/v1/models/{ref}/predict", json=request),
            }
            for model in models
            for request in predictions(client, model, data["dataset"])
        ],
        "unfinished": unfinished,
        "idempotent": {"submission": submission, "job": queued_id},
    }


class Release:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.data_dir = folder / "netfit-data"
        # A worker writes its machine's name into the store.
        (folder / "sitecustomize.py").write_text("import socket\nsocket.gethostname = lambda: 'a'")
        self.env = {name: text for name, text in os.environ.items() if "NETFIT_" not in name}
        # So checkpoints are saved only on giving way, and Redis's file stays small.
        self.env |= {"PYTHONPATH": str(folder), "NETFIT_CHECKPOINT_SECONDS": "600"}

    def start(self, *words):
        command = [self.program, *map(str, words), "--data-dir", self.data_dir]
        return subprocess.Popen(command, env=self.env, cwd=self.folder)

    @contextmanager
    def running(self, *words):
        """Gives the port once it is open."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        with self.start(*words, "--port", port) as process:
            try:
                while process.poll() is None:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.1)
                yield port
            finally:
                process.terminate()

    @contextmanager
    def client(self, *commands):
        with ExitStack() as stack:
            ports = [stack.enter_context(self.running(*words)) for words in commands]
            url = f"http://127.0.0.1:{ports[-1]}"
            yield stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))


def without_owner(entry):
    entry.uname = entry.gname = ""
    return entry


def main(program, archive):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        release = Release(program, folder)
        release.data_dir.mkdir()
        (release.data_dir / "redis-password").write_text("fixture\n")

        with release.client(["serve", "--workers", 4]) as client:
            upload = {"content": as_csv(simulate(0, ROWS)), "params": {"name": "plant.csv"}}
            data = {"dataset": call(client, "POST", "/v1/datasets", **upload)["id"]}
            call(client, "POST", "/v1/datasets", content=LOGGER_FILE)
            train_models(client, data)
            cancelled = start_jobs(client, {**data, "time_column": "time"})
        with release.client(["redis"], ["api"]) as client:
            replies = record_replies(client, data, cancelled)
        assert release.start("backup", "backup.zip").wait() == 0

        (folder / "replies.json").write_text(json.dumps(replies))
        for name in ("redis-url", "redis/redis.conf"):
            file = release.data_dir / name
            file.write_text(file.read_text().replace(str(folder), "/var/lib"))
        (release.data_dir / "redis" / "redis.log").write_text("")
        with tarfile.open(archive, "w:xz") as tar:
            for name in ("netfit-data", "backup.zip", "replies.json"):
                tar.add(folder / name, name, filter=without_owner)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
