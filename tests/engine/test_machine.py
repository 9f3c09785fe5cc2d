"""Control groups, as Docker, Kubernetes and systemd lay them out."""

import os

import pytest

from netfit_engine.base import machine
from netfit_engine.base.errors import LimitExceeded
from tests.support.plans import plan, signal
from tests.support.tables import table

GIB = 2**30
VERSION_1 = "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n"


@pytest.fixture
def host(monkeypatch, tmp_path):
    """Of 64 cores and 256 GiB."""
    sizes = {"SC_PHYS_PAGES": 256, "SC_PAGE_SIZE": GIB}
    monkeypatch.setattr(os, "sysconf", sizes.get)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("files", "cores", "memory"),
    [
        ({}, 64, None),
        ({"cgroup": "0::/", "cpu.max": "max 100000", "memory.max": "max"}, 64, None),
        ({"cgroup": "0::/", "cpu.max": "150000 100000", "memory.max": GIB}, 2, GIB),
        ({"cgroup": "0::/", "cpu.max": "10000 100000", "memory.max": 999 * GIB}, 1, None),
        (
            {
                "cgroup": "0::/pod/app",
                "pod/cpu.max": "400000 100000",
                "pod/memory.max": 2 * GIB,
                "pod/app/cpu.max": "max 100000",
                "pod/app/memory.max": 3 * GIB,
            },
            4,
            2 * GIB,
        ),
        (
            {
                "cgroup": VERSION_1,
                "cpu/cpu.cfs_quota_us": 300000,
                "cpu/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": GIB,
            },
            3,
            GIB,
        ),
        (
            {
                "cgroup": VERSION_1,
                "cpu/docker/a/cpu.cfs_quota_us": -1,
                "cpu/docker/a/cpu.cfs_period_us": 100000,
                "memory/docker/a/memory.limit_in_bytes": 2**63 - 4096,
            },
            64,
            None,
        ),
    ],
)
def test_the_tightest_limit_applies(host, files, cores, memory):
    for name, content in files.items():
        (host / name).parent.mkdir(parents=True, exist_ok=True)
        (host / name).write_text(f"{content}".strip() + "\n")

    assert (machine.usable_cores(), machine.memory_limit()) == (cores, memory)


def test_many_cores_give_a_job_only_the_threads_that_fit_and_never_refuse_it(host):
    data = table(x=signal(5000), y=signal(5000, seed=1))

    def planned(limit):
        network = {"type": "mlp", "hidden": [1400]}
        return plan(data, network=network, limits={"max_job_memory_bytes": limit})

    tight, roomy = planned(GIB), planned(100 * GIB)
    assert 1 < tight.max_threads < 64 < roomy.max_threads
    assert tight.memory_bytes <= GIB < 8 * GIB < roomy.memory_bytes
    with pytest.raises(LimitExceeded):
        planned(GIB // 4)
