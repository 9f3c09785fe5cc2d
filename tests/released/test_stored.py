"""What each release stored opens today: as its data folder, and from its backup."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.command import netfit
from tests.support.jobs import finished

ARCHIVES = sorted(Path(__file__).parent.glob("*/store.tar.xz"))
A_CENTURY = 100 * 365 * 24 * 3600
# These follow from how a record is kept, or are worded anew, and are not what a user stored.
NOT_COMPARED = {"bytes", "notices"}


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.parent.name)
def archive(request):
    return request.param


@pytest.fixture(scope="module", params=["data folder", "backup"])
def opened(request, archive, module_launcher):
    """A client of today's service on the release's store, and the release's own replies."""
    folder = module_launcher.new_folder()
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile():
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_bytes(tar.extractfile(member).read())
    data_dir = folder / "netfit-data"
    if request.param == "backup":
        data_dir = folder / "restored"
        result = netfit("restore", folder / "backup.zip", "--data-dir", data_dir)
        assert result.returncode == 0, result.stderr
    service = module_launcher.serve(
        "--data-dir", data_dir, "--workers", 2, job_retention_seconds=A_CENTURY
    )
    yield service.client, json.loads((folder / "replies.json").read_text(), object_hook=upgraded)
    service.stop()


def upgraded(part):
    """The one intended change: 0.1.0 showed 100 iterations where `auto` had no bound."""
    request = part.get("request") or {}  # of a job, or of a model's origin
    is_auto = request.get("network", {}).get("type") == "auto"
    continues = part.get("initial_model") or request.get("initial_model")
    if is_auto and not continues and request["training"]["max_iterations"] == 100:
        request["training"]["max_iterations"] = None
    return part


def assert_holds(today, released, path="", tolerance=0.0):
    """Today's reply has all that the release's had. It may have further fields."""
    if isinstance(released, dict):
        for name in released.keys() - NOT_COMPARED:
            assert name in today, f"{path} lacks {name}"
            assert_holds(today[name], released[name], f"{path}/{name}", tolerance)
    elif isinstance(released, list):
        assert len(today) == len(released), path
        for index, pair in enumerate(zip(today, released, strict=True)):
            assert_holds(*pair, f"{path}/{index}", tolerance)
    elif isinstance(released, float):
        assert today == pytest.approx(released, rel=0, abs=tolerance), path
    else:
        assert today == released, path


def test_every_record_is_whole(opened):
    client, replies = opened

    for path, released in replies["records"].items():
        assert_holds(client.get(path).raise_for_status().json(), released, path)


def test_every_model_predicts_as_it_did(opened):
    client, replies = opened

    for case in replies["predictions"]:
        reply = client.post(f"/v1/models/{case['model']}/predict", json=case["request"])
        assert reply.is_success, (case["model"], reply.text)
        where = f"{case['model']} with {', '.join(case['request'])}: "
        assert_holds(reply.json(), case["reply"], where, tolerance=1e-9)


def test_a_repeated_submission_gives_its_job(opened):
    client, replies = opened

    reply = client.post("/v1/jobs", **replies["idempotent"]["submission"])

    assert reply.json()["id"] == replies["idempotent"]["job"]


@pytest.mark.parametrize("name", ["queued", "running", "running-listed", "running-auto"])
def test_an_unfinished_job_succeeds(opened, name):
    client, replies = opened
    released = replies["unfinished"][name]

    job = finished(client, released["id"])

    assert (job["status"], job["version"]) == ("succeeded", 1), job
    assert_holds(job["request"], released["request"])
    assert client.get(f"/v1/models/{name}").json()["id"] == job["model"]
    history = client.get(f"/v1/jobs/{job['id']}/history").json()["items"]
    iterations = [entry["iteration"] for entry in history]
    assert iterations and iterations == sorted(set(iterations))
    seconds = [entry["seconds"] for entry in history]
    assert seconds == sorted(seconds), "The history mixes two runs"


def test_a_cancel_still_holds(opened):
    client, replies = opened

    job = finished(client, replies["unfinished"]["cancelled"]["id"])

    assert (job["status"], job["version"]) == ("cancelled", None)
