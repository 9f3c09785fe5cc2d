from concurrent.futures import ThreadPoolExecutor

import pytest

from netfit_store.errors import Conflict, NotFound
from tests.support.records import (
    blob_keys,
    claim,
    finish,
    line_model,
    run_job,
    slope_of,
    submission,
)


@pytest.fixture
def versions(store):
    return [store.models.add(line_model(slope), name="tanks") for slope in (1, 2, 3)]


def test_each_kind_of_ref_finds_its_model(store, versions):
    store.models.set_alias("tanks", "trial", 1)
    refs = ["tanks", "tanks:2", "tanks:002", "tanks@trial", versions[1].id]

    assert [slope_of(store.models.load(ref)) for ref in refs] == [3, 2, 2, 1, 2]
    assert store.models.get("tanks:1").aliases == ["trial"]
    assert [model.version for model in store.models.list(name="tanks").items] == [3, 2, 1]


@pytest.mark.parametrize(
    "ref",
    ["", "other", "tanks:4", "tanks:0", "tanks:x", "tanks@none", "tanks:1@a", "tanks:" + "9" * 30],
)
def test_a_ref_that_leads_nowhere_is_not_found(store, versions, ref):
    with pytest.raises(NotFound):
        store.models.get(ref)


def test_retraining_does_not_replace_a_promoted_model(store, versions):
    store.models.set_alias("tanks", "production", 2)

    assert run_job(store, name="tanks").version == 4

    assert store.models.resolve("tanks") == versions[1].id
    with pytest.raises(Conflict, match="tanks@production"):
        store.models.delete("tanks:2")
    store.models.delete_alias("tanks", "production")
    assert store.models.get("tanks").version == 4


def test_an_alias_moves_only_from_the_expected_version(store, versions):
    with pytest.raises(Conflict, match="is not set"):
        store.models.set_alias("tanks", "production", 2, expected=1)
    store.models.set_alias("tanks", "production", 1)
    moved = store.models.set_alias("tanks", "production", 2, expected=1)

    with pytest.raises(Conflict, match="points at version 2"):
        store.models.set_alias("tanks", "production", 3, expected=1)
    with pytest.raises(NotFound):
        store.models.set_alias("tanks", "production", 9)
    assert store.models.aliases("tanks") == [moved]
    assert moved.model == versions[1].id


def test_a_version_number_is_never_given_twice(store, versions):
    for model in versions:
        store.models.delete(model.id)

    assert blob_keys(store) == []
    assert store.models.add(line_model(), name="tanks").version == 4


def test_the_generation_changes_with_whatever_changes_a_ref(store, versions):
    seen = [store.models.generation()]
    for change in [
        lambda: store.models.set_alias("tanks", "production", 1),
        lambda: store.models.delete_alias("tanks", "production"),
        lambda: run_job(store, name="tanks"),
        lambda: store.models.delete(store.models.add(line_model()).id),
    ]:
        change()
        seen.append(store.models.generation())

    assert len(set(seen)) == len(seen)


def test_jobs_that_end_together_take_distinct_versions(store):
    jobs = [store.jobs.submit(submission(name="tanks")) for _ in range(20)]
    leases = [claim(store) for _ in jobs]

    with ThreadPoolExecutor(20) as threads:
        assert all(threads.map(lambda lease: finish(store, lease), leases))

    assert sorted(store.jobs.get(job.id).version for job in jobs) == list(range(1, 21))
