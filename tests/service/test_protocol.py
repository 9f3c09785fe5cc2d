import asyncio
import json
import shutil
import socket
import subprocess
from unittest.mock import Mock, call

import pytest

from netfit_service.protocol import _PairedWrites
from tests.support.api import add_line

JAVA_CLIENT = """
import java.net.URI;
import java.net.http.*;

public class Client {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newHttpClient();
        for (int rows : new int[] {1, 100_000, 2}) {
            var body = "{\\"inputs\\": [" + "[1],".repeat(rows - 1) + "[3]]}";
            var request = HttpRequest.newBuilder(URI.create(arguments[0]))
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(body));
            var reply = client.send(request.build(), HttpResponse.BodyHandlers.ofString());
            System.out.println(reply.body());
        }
    }
}
"""


def test_writes_go_in_pairs_and_none_is_left_behind():
    transport = Mock(is_closing=lambda: False)

    async def reply():
        paired = _PairedWrites(transport)
        for data in (b"head", b"body", b"event"):
            paired.write(data)
        await asyncio.sleep(0)
        assert transport.mock_calls == [call.writelines((b"head", b"body")), call.write(b"event")]
        paired.write(b"last")
        paired.close()
        await asyncio.sleep(0)

    asyncio.run(reply())
    assert transport.mock_calls[2:] == [call.write(b"last"), call.close()]


def test_javas_standard_client_can_post(service, tmp_path):
    """It offers `Upgrade: h2c` with every request."""
    java = shutil.which("java")
    if not java or subprocess.run([java, "-version"], capture_output=True).returncode:
        pytest.skip("there is no java to run the JDK's HTTP client")
    source = tmp_path / "Client.java"
    source.write_text(JAVA_CLIENT)
    url = f"{service.url}/v1/models/{add_line(service.client, 2.0)}/predict"
    printed = subprocess.run([java, source, url], capture_output=True, text=True, timeout=120)
    assert printed.returncode == 0, printed.stderr
    outputs = [json.loads(line)["outputs"] for line in printed.stdout.splitlines()]
    assert [(len(rows), rows[-1]) for rows in outputs] == [(1, [7]), (100_000, [7]), (2, [7])]


def exchange(service, pieces):
    address = (service.client.base_url.host, service.client.base_url.port)
    with socket.create_connection(address, 30) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            connection.sendall(piece)
        return connection.makefile("rb").read()


@pytest.mark.parametrize("offer", [b"h2c", b"websocket"])
@pytest.mark.parametrize("piece", [1, 7, 10_000])
def test_requests_that_offer_an_upgrade_are_served_however_they_arrive(service, offer, piece):
    path = f"/v1/models/{add_line(service.client, 2.0)}/predict".encode()
    head = b"POST %b HTTP/1.1\r\nHost: localhost\r\nUpgrade: %b\r\n" % (path, offer)
    sized = b'Connection: Upgrade\r\nContent-Length: 16\r\n\r\n{"inputs":[[1]]}'
    chunked = (
        b"Connection: Upgrade, close\r\nTransfer-Encoding: chunked\r\n\r\n"
        b'10\r\n{"inputs":[[3]]}\r\n0\r\n\r\n'
    )
    sent = head + sized + head + chunked
    replies = exchange(service, [sent[at : at + piece] for at in range(0, len(sent), piece)])
    assert replies.count(b"HTTP/1.1 ") == replies.count(b"HTTP/1.1 200") == 2
    assert 0 < replies.find(b"[[3.0]]") < replies.find(b"[[7.0]]")


def test_a_request_for_a_tunnel_is_refused(service):
    reply = exchange(service, [b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n"])
    assert reply.startswith(b"HTTP/1.1 400")
