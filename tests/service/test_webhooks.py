import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from tests.support.api import pointers
from tests.support.jobs import XOR, train
from tests.support.processes import wait_for

SECRET = "whsec_" + base64.b64encode(b"a secret of at least 24 bytes").decode()


class Receiver(BaseHTTPRequestHandler):
    """The path says how to answer."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        calls = self.server.calls.setdefault(self.path, [])
        calls.append((body, dict(self.headers)))
        if self.path == "/hang":
            self.server.released.wait(60)
        refusing = self.path == "/later" and not self.server.released.is_set()
        redirecting = self.path == "/moved" and len(calls) == 1
        self.send_response(500 if refusing else 307 if redirecting else 204)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.released = {}, threading.Event()
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture(scope="module")
def api(module_launcher, service, receiver):
    return module_launcher.api(
        service.redis_url, webhook_hosts=receiver.address, webhook_secret=SECRET
    )


def train_with_webhook(api, receiver, path):
    job = train(api.client, XOR | {"webhook": f"http://{receiver.address}{path}"})
    wait_for(lambda: path in receiver.calls)
    return job


def wait_until_delivered(api, job):
    path = f"/v1/jobs/{job['id']}"
    wait_for(lambda: api.client.get(path).json()["webhook_status"] == "delivered")


def test_the_end_of_a_job_is_reported_and_signed(api, receiver):
    job = train_with_webhook(api, receiver, "/done")
    wait_until_delivered(api, job)
    (call,) = receiver.calls["/done"]
    event = Webhook(SECRET).verify(*call)
    assert (event["type"], event["data"]["model"]) == ("job.succeeded", job["model"])


def test_a_redirect_is_not_followed_but_retried_under_the_same_id(api, receiver):
    wait_until_delivered(api, train_with_webhook(api, receiver, "/moved"))
    (_, first), (_, second) = receiver.calls["/moved"]
    assert first["webhook-id"] == second["webhook-id"]
    assert "/elsewhere" not in receiver.calls


def test_a_receiver_that_hangs_holds_up_nothing(api, receiver):
    stuck = train_with_webhook(api, receiver, "/hang")
    wait_until_delivered(api, train_with_webhook(api, receiver, "/next"))
    assert api.client.get(f"/v1/jobs/{stuck['id']}").json()["webhook_status"] == "pending"


def test_a_delivery_survives_a_restart(api, receiver):
    job = train_with_webhook(api, receiver, "/later")
    wait_for(lambda: any(job["id"] in line and "500" in line for line in api.log.splitlines()))
    api.stop()
    receiver.released.set()
    api.start()
    wait_until_delivered(api, job)


@pytest.mark.parametrize(
    "url", ["http://localhost:{port}/", "ftp://{address}/", "http://me:pw@{address}/", "{address}"]
)
def test_only_listed_hosts_are_accepted(api, receiver, url):
    url = url.format(port=receiver.server_port, address=receiver.address)
    assert pointers(api.client.post("/v1/jobs", json=XOR | {"webhook": url})) == ["/webhook"]
