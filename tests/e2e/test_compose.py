"""docker-compose.yml: checked by Compose itself, and run as plain processes with no Docker."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from netfit_cli.hosting.address import free_port
from tests.support.api import predict, problem
from tests.support.jobs import XOR, train
from tests.support.processes import NETFIT, Process, environment, wait_for
from tests.support.processes import Service as Api

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    for compose in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(compose[0]) and _succeeds([*compose, "version"]):
            options = [
                "--project-directory",
                Path(__file__).parent,
                "-f",
                ROOT / "docker-compose.yml",
            ]
            command = [*compose, *options, "config", "--format", "json"]
            return json.loads(subprocess.check_output(command, env=environment()))["services"]
    pytest.skip("Docker Compose is not installed")


def _succeeds(command):
    return subprocess.run(command, capture_output=True).returncode == 0


def test_only_the_api_is_published_and_no_secret_is_written_down(services):
    published = {name for name, service in services.items() if service.get("ports")}
    variables = {name for service in services.values() for name in service["environment"]}

    assert published == {"api"}
    assert [name for name in variables if name.endswith(("KEY", "PASSWORD", "SECRET"))] == []
    assert "@" not in services["api"]["environment"]["NETFIT_REDIS_URL"]
    assert "container_name" not in services["worker"]  # it could not be scaled


def test_its_commands_settings_and_health_checks_work(services, launcher):
    volume = launcher.new_folder()
    api_port, redis_port = free_port("127.0.0.1", 0), free_port("127.0.0.1", 0)
    # What Docker would provide: the volume, the host name and ports of each container's own.
    here = {
        "6379": str(redis_port),
        "8000": str(api_port),
        "//redis:": "//127.0.0.1:",
        "/data": str(volume),
        "$$": "$",
    }

    def local(text):
        for there, replacement in here.items():
            text = text.replace(there, replacement)
        return text

    def container(name):
        variables = {key: local(value) for key, value in services[name]["environment"].items()}
        command = [*NETFIT, *map(local, services[name]["command"])]
        return command, environment(workers=1) | variables, launcher.new_folder()

    def is_healthy(name):
        kind, *words = map(local, services[name]["healthcheck"]["test"])
        return _succeeds(["sh", "-c", *words] if kind == "CMD-SHELL" else [NETFIT[0], *words[1:]])

    assert not is_healthy("redis")
    redis = launcher.run(Process(*container("redis")))
    wait_for(lambda: is_healthy("redis"), what="Redis")
    for _ in range(2):
        launcher.run(Process(*container("worker")))
    api = launcher.run(Api(*container("api"), api_port))
    assert is_healthy("api")

    with pytest.raises(AssertionError, match="API key"):
        train(api.client, XOR)
    api.client.headers["Authorization"] = "Bearer " + (volume / "api-key").read_text().strip()
    model = train(api.client, XOR)["model"]

    api.stop()
    api.env["NETFIT_MIN_FREE_DISK_BYTES"] = str(shutil.disk_usage(volume).total)
    api.start()
    for path, content in [("/v1/datasets", "y\n1\n"), ("/v1/jobs", json.dumps(XOR))]:
        assert "disk" in problem(api.client.post(path, content=content), 507)["detail"]
    assert predict(api.client, model, inputs=[[0, 1]])["outputs"]
    assert api.client.delete(f"/v1/models/{model}").status_code == 204

    assert api.client.delete(f"/v1/jobs/{model.replace('model', 'job')}").status_code == 204
    manual = (ROOT / "docs/how-to/deploy.md").read_text()
    script = re.search(r"exec -T api sh -c '(.+)' < netfit.zip", manual)[1]
    _, env, folder = container("api")
    script = script.replace("/tmp", str(folder)).replace(
        "netfit restore", f"{shlex.join(NETFIT)} restore"
    )
    backup = (ROOT / "tests/store/fixtures/layout-1.zip").read_bytes()
    subprocess.run(["sh", "-c", script], input=backup, env=env, check=True)
    assert api.client.get("/v1/models").json()["items"]

    refusal = subprocess.check_output(["redis-cli", "-p", str(redis_port), "ping"], text=True)
    assert "NOAUTH" in refusal

    assert redis.stop() == 0
    assert not is_healthy("api")
