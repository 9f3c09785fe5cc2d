"""`netfit serve`, `api`, `backup` and `restore` as real processes."""

import signal
import socket
import stat

import httpx
import psutil
import pytest

from netfit_service.loopback import is_loopback
from tests.support.command import netfit
from tests.support.jobs import XOR, train, upload
from tests.support.processes import is_alive, wait_for

ROWS = {"inputs": [[0, 1], [1, 1]]}


def outputs(service, ref):
    return service.client.post(f"/v1/models/{ref}/predict", json=ROWS).json()["outputs"]


def test_the_service_survives_deaths_and_leaves_nothing_behind(launcher):
    data_dir = launcher.new_folder() / ("my measurements " * 8).strip()
    service = launcher.serve("--data-dir", data_dir, "--workers", 1)
    train(service.client, XOR | {"name": "xor"})
    before = outputs(service, "xor")

    for child in psutil.Process(service.pid).children():
        if child.name() != "sh":
            child.kill()
    wait_for(lambda: service.log.count("Restarting it.") >= 3)
    service.wait_until_ready()
    assert train(service.client, XOR)["model"]

    family = service.descendants()
    service.kill()
    service.start()
    assert not any(map(is_alive, family))
    assert outputs(service, "xor") == before

    wait_for(lambda: service.log.count("netfit is ready") == 2)
    family = service.descendants()
    assert service.stop(signal.SIGINT) == 0
    wait_for(lambda: not any(map(is_alive, family)))


def test_only_the_loopback_port_is_open_and_the_data_is_private(service):
    listening = {
        tuple(connection.laddr)
        for process in service.descendants()
        for connection in process.net_connections("inet")
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {("127.0.0.1", service.port)}

    paths = [service.data_dir, *service.data_dir.rglob("*")]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []

    password = (service.data_dir / "redis-password").read_text().strip()
    assert password not in service.log
    assert not any(password in " ".join(process.cmdline()) for process in service.descendants())


def test_a_second_service_on_the_same_folder_is_refused(service):
    second = netfit("serve", "--port", 0, "--data-dir", service.data_dir)

    assert second.returncode == 1
    assert f"Another netfit (process {service.pid})" in second.stderr
    assert service.is_ready()


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = netfit("serve", "--port", port, cwd=tmp_path)

    assert result.returncode == 1
    assert f"Port {port} is already in use" in result.stderr


def test_without_redis_it_says_how_to_install_it(tmp_path):
    result = netfit("serve", cwd=tmp_path, variables={"PATH": str(tmp_path)})

    assert result.returncode == 1
    assert "conda install -c conda-forge redis-server" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_bad_setting_is_named_before_anything_starts(tmp_path):
    result = netfit("serve", cwd=tmp_path, max_rows="many")

    assert result.returncode == 2
    assert "NETFIT_MAX_ROWS" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("part", ["api", "worker"])
def test_a_part_needs_a_redis(tmp_path, part):
    result = netfit(part, cwd=tmp_path, port=0)

    assert result.returncode == 2
    assert "NETFIT_REDIS_URL is not set" in result.stderr


def test_only_loopback_addresses_go_without_a_key():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.0.1", "::1", "localhost"]))
    assert not any(map(is_loopback, ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"]))


def test_api_processes_share_a_port_a_created_key_and_their_metrics(launcher, redis_url):
    api = launcher.api(redis_url, "--host", "0.0.0.0", "--processes", 2)
    key = (api.data_dir / "api-key").read_text().strip()
    assert api.client.get("/v1/models").status_code == 401

    headers = {"Authorization": f"Bearer {key}", "Connection": "close"}
    with httpx.Client(base_url=api.url, headers=headers, trust_env=False, timeout=60) as client:
        assert {client.get("/v1/models").status_code for _ in range(20)} == {200}
        counted = 'netfit_requests_total{method="GET",route="/v1/models",status="200"} 20.0'
        wait_for(lambda: all(counted in client.get("/metrics").text for _ in range(6)))
    assert key not in api.log

    family = api.descendants()
    api.popen.terminate()
    wait_for(lambda: not any(map(is_alive, family)))


def test_a_backup_of_a_running_service_restores_to_a_fresh_folder(launcher, service, tmp_path):
    dataset = upload(service.client, "x,y\n1,2\n3,5\n")
    train(service.client, XOR | {"name": "backed-up"})
    file, fresh = tmp_path / "backup.zip", tmp_path / "fresh"

    assert netfit("backup", file, "--data-dir", service.data_dir).returncode == 0
    assert netfit("restore", file, "--data-dir", fresh).returncode == 0

    restored = launcher.serve("--data-dir", fresh, "--workers", 1)
    assert outputs(restored, "backed-up") == outputs(service, "backed-up")
    assert restored.client.get(f"/v1/datasets/{dataset}").json()["rows"] == 2

    again = netfit("restore", file, "--data-dir", fresh)
    assert again.returncode == 1
    assert "already holds" in again.stderr


def test_a_mistyped_folder_gives_no_empty_backup(tmp_path):
    result = netfit("backup", "backup.zip", "--data-dir", "elsewhere", cwd=tmp_path)

    assert result.returncode == 2
    assert list(tmp_path.iterdir()) == []
