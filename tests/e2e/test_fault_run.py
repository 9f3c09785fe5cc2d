from tests.support.fault_run import FaultRun


def test_every_accepted_job_ends_exactly_once_whatever_fails(launcher):
    report = FaultRun(launcher, seed=0).run(jobs=36, rounds=1)

    assert {promise: found for promise, found in report.breaches.items() if found} == {}
    assert report.statuses.total() == 36
    assert report.statuses["succeeded"] >= 30
