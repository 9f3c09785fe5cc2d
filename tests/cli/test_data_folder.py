import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from netfit_cli.hosting import data_folder, redis_server
from netfit_cli.hosting.data_folder import DataFolder, kept_secret
from tests.support.processes import Redis


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_an_existing_folder_is_made_private(tmp_path):
    tmp_path.chmod(0o755)
    assert mode(DataFolder.create(tmp_path).path) == 0o700


def test_a_folder_shared_by_all_users_is_refused_and_left_alone(tmp_path, capsys):
    tmp_path.chmod(0o1777)
    with pytest.raises(SystemExit):
        DataFolder.create(tmp_path)
    assert "--data-dir" in capsys.readouterr().err
    assert mode(tmp_path) == 0o1777


def test_a_file_is_refused_as_the_folder(tmp_path, capsys):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit):
        DataFolder.create(tmp_path / "file")
    assert "Cannot keep data in" in capsys.readouterr().err


def test_the_lock_has_one_holder_at_a_time(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(data_folder, "LOCK_PATIENCE_SECONDS", 0.1)
    folder = DataFolder.create(tmp_path)
    held = folder.lock()
    with pytest.raises(SystemExit):
        folder.lock()
    assert f"process {os.getpid()}" in capsys.readouterr().err

    os.close(held)
    os.close(folder.lock())


def test_racing_processes_agree_on_one_private_secret(tmp_path):
    path = tmp_path / "key"
    with ThreadPoolExecutor(8) as pool:
        drawn = set(pool.map(kept_secret, [path] * 32))

    assert drawn == {path.read_text().strip()}
    assert drawn != {kept_secret(tmp_path / "other")}
    assert mode(path) == 0o600


@pytest.mark.parametrize("name", ["plain", 'Jürgen\'s "data" 100%?#\\', "long" * 40])
def test_redis_keeps_its_data_behind_a_password_in_any_folder(launcher, name):
    folder = DataFolder.create(launcher.new_folder() / name)
    with redis_server.on_socket(folder, kept_secret(folder.redis_password)) as configured:
        server = launcher.run(Redis(configured, folder.path))
        redis.Redis.from_url(server.url).set("key", "kept")
        server.kill()
        server.start()

        client = redis.Redis.from_url(server.url)
        assert client.get("key") == b"kept"
        assert client.config_get("port", "dir") == {"port": "0", "dir": str(folder.redis)}
        assert not redis_server.answers("unix://" + server.url.partition("@")[2])
