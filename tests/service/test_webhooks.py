import base64
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from netfit_service.settings import ServiceSettings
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


def test_a_receiver_with_a_private_certificate_is_trusted_through_ssl_cert_file(
    launcher, redis_url, tmp_path, monkeypatch
):
    if not shutil.which("openssl"):
        pytest.skip("there is no openssl to make a certificate")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=receiver -addext"
    names = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*making.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.socket, server.calls = tls.wrap_socket(server.socket, server_side=True), {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        api = launcher.api(redis_url, webhook_hosts=address, webhook_secret=SECRET)
        job = api.client.post("/v1/jobs", json=XOR | {"webhook": f"https://{address}/"}).json()
        api.client.post(f"/v1/jobs/{job['id']}/cancel")
        wait_until_delivered(api, job)
        server.shutdown()


@pytest.mark.parametrize("secret", [None, "mysecret1", "whsec_", "whsec_größer"])
def test_a_secret_that_cannot_sign_is_named_at_the_start(secret):
    with pytest.raises(ValueError, match="NETFIT_WEBHOOK_SECRET, in base64"):
        ServiceSettings(webhook_hosts="localhost", webhook_secret=secret)


def test_a_missing_file_of_certificates_is_named_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(ValueError, match="SSL_CERT_FILE must name"):
        ServiceSettings(webhook_hosts="localhost", webhook_secret=SECRET)
