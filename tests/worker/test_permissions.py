"""Redis users with restricted rights."""

import re
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pytest

from netfit_store.errors import MissingPermission
from netfit_store.settings import Settings
from netfit_store.store import Store
from netfit_worker.app import create_app, missing_control_permission
from tests.support.api import problem
from tests.support.command import netfit
from tests.support.jobs import XOR, train
from tests.support.processes import wait_for
from tests.support.records import claim, finish, submission

MANUAL = (Path(__file__).parents[2] / "docs/how-to/deploy.md").read_text()
RULES = re.search(r"ACL SETUSER netfit on >PASSWORD (.+)", MANUAL)[1].split()


@pytest.fixture
def admin(redis_url):
    with closing(Store(Settings(redis_url=redis_url))) as store:
        yield store.database.quick


@pytest.fixture
def user(admin, redis_url):
    """Gives the URL of the manual's user, with further rules."""

    def user(*rules):
        admin.execute_command("ACL", "SETUSER", "netfit", "reset", "on", ">p@ss", *RULES, *rules)
        return f"unix://{redis_url.rpartition('@')[2]}?username=netfit&password=p%40ss"

    return user


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        (["resetchannels"], "&netfit:*"),
        (["-info"], "+info"),
        (["-brpop", "-zadd"], "+brpop +zadd"),
        (["resetkeys", "~other:*"], "~netfit:*"),
        (["-@scripting"], "evalsha"),
    ],
)
def test_a_missing_permission_is_named_and_nothing_is_half_done(admin, user, rules, named):
    store = Store(Settings(redis_url=user()))
    job = store.jobs.submit(submission())
    lease = claim(store)
    before = admin.hgetall(f"netfit:job:{job.id}")

    user(*rules)
    for action in (store.ping, lambda: store.leases.fail(lease, "no")):
        with pytest.raises(MissingPermission, match=re.escape(named)):
            action()

    assert admin.hgetall(f"netfit:job:{job.id}") == before
    user()
    assert finish(store, lease)


def test_every_command_of_the_program_is_checked():
    parts = {part.name: part.read_text() for part in (files("netfit_store") / "lua").iterdir()}
    checked = set(re.findall("[A-Z]+", parts["permissions.lua"]))

    assert set(re.findall(r"call\(\s*'([A-Z]+)'", "".join(parts.values()))) <= checked


@pytest.mark.parametrize("command", [["worker"], ["api", "--port", 0]])
def test_start_up_names_a_missing_permission(user, tmp_path, command):
    result = netfit(*command, cwd=tmp_path, redis_url=user("-info"))

    assert result.returncode == 1
    assert "+info" in result.stderr and "Traceback" not in result.stderr


def test_a_user_without_celerys_pattern_only_loses_its_remote_control(user):
    store = Store(Settings(redis_url=user("resetchannels", "&netfit:*")))
    permission = missing_control_permission(store)

    assert permission.split()[-1] in RULES
    assert missing_control_permission(Store(Settings(redis_url=user()))) is None


def test_the_manuals_user_runs_the_service_which_outlasts_a_full_redis(admin, user, launcher):
    url = user()
    worker, client = launcher.worker(url), launcher.api(url).client
    train(client, XOR)
    inspect = create_app(Settings(redis_url=url)).control.inspect(timeout=30, limit=1)
    shown = str([inspect.stats(), inspect.conf(), inspect.report()])
    assert shown.count("redis+socket") >= 3 and "p%40ss" not in shown and "p@ss" not in shown
    assert [key for key in admin.scan_iter() if not key.startswith(b"netfit:")] == []
    assert admin.acl_log() == []

    admin.config_set("maxmemory", 1000)
    admin.client_kill_filter(user="netfit")
    wait_for(lambda: client.post("/v1/jobs", json=XOR).status_code == 507)
    assert "netfit_models 1.0" in client.get("/metrics").raise_for_status().text
    admin.config_set("maxmemory", 0)
    train(client, XOR)
    assert worker.popen.poll() is None
    assert 'status="507"' in client.get("/metrics").text

    user("-info")
    assert "+info" in problem(client.get("/health/ready"), 503)["detail"]
