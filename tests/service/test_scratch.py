import gzip
import socket

from tests.support.jobs import upload
from tests.support.processes import wait_for


def test_a_killed_upload_is_cleared_at_the_next_start_and_a_live_one_is_not(
    launcher, redis_url, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    content = b"x\n" + b"1\n" * 100
    head = b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"

    def held():
        return set(tmp_path.glob("*.netfit-scratch"))

    def begin_upload(api):
        before = held()
        connection = socket.create_connection(("127.0.0.1", api.client.base_url.port), 30)
        launcher.enter_context(connection).sendall(head % len(content) + content[:50])
        return connection, wait_for(lambda: held() - before)

    doomed, living = launcher.api(redis_url, wait=False), launcher.api(redis_url)
    doomed.wait_until_ready()
    begin_upload(doomed)
    connection, in_use = begin_upload(living)
    doomed.kill()
    assert len(held()) == 2
    doomed.start()
    assert held() == in_use
    connection.sendall(content[50:])
    assert connection.recv(100).startswith(b"HTTP/1.1 201")
    upload(living.client, gzip.compress(content))
    assert not held()
