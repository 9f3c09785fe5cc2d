"""The client, against a real service and a network that loses replies."""

from contextlib import nullcontext

import httpx
import numpy as np
import pytest

import netfit

LINE = {"x": np.linspace(0, 1, 20), "y": np.linspace(1, 3, 20)}


@pytest.fixture
def lost(monkeypatch):
    """The first reply to each POST is lost, after the service has acted on it."""
    paths, send = [], httpx.HTTPTransport.handle_request

    def lossy(transport, request):
        reply = send(transport, request)
        if request.method == "POST" and request.url.path not in paths:
            paths.append(request.url.path)
            reply.close()
            raise httpx.ReadError("lost")
        return reply

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lossy)
    return paths


def test_lost_replies_still_give_one_job_and_one_model(remote, lost):
    model = remote.fit(LINE, "y", network={"hidden": []}, name="py-retried")

    assert model.predict({"x": 0.5})["y"] == pytest.approx(2)
    assert len(lost) == 3
    assert [job["name"] for job in remote.list("jobs")].count("py-retried") == 1


def test_publishing_is_not_repeated(remote, local_tank, lost):
    with pytest.raises(netfit.ServiceError, match="broke"):
        remote.publish(local_tank, "py-once")
    assert len(remote.list("models", name="py-once")) == 1


def test_a_ref_is_resolved_once(remote, local_tank):
    first, second = (remote.publish(local_tank, name="py-tank") for _ in range(2))
    remote.promote("py-tank:1")
    model = remote.model("py-tank@production")
    remote.promote("py-tank:2", expected=1)

    assert (model.id, remote.model("py-tank").id) == (first.id, second.id)
    assert "py-tank:1" in repr(model)
    with pytest.raises(netfit.ServiceError) as caught:
        remote.model("py-tank:3")
    assert caught.value.status == 404


def test_ctrl_c_cancels_the_job_and_gives_its_model(remote, monkeypatch):
    def interrupt_once_it_runs(job):
        if job["progress"] and not job["cancel_requested"]:
            raise KeyboardInterrupt

    monkeypatch.setattr("netfit.client.progress_bar", lambda _: nullcontext(interrupt_once_it_runs))
    rows = np.arange(2000.0)
    endless = {"network": "mlp", "algorithm": "backprop", "max_iterations": 10**8, "min_change": 0}
    with pytest.warns(netfit.NetfitWarning, match="interrupted"):
        model = remote.fit({"x": np.sin(rows), "y": np.sin(rows**2)}, "y", **endless)

    assert model.stop_reason == "cancelled"
