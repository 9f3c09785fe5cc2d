from itertools import pairwise

import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.table import Column, ColumnSummary, Table
from netfit_store.blobs import Blob, stage
from netfit_store.database import CHUNK_BYTES
from netfit_store.errors import Conflict, NotFound, StoreUnavailable
from tests.support.records import blob_keys, claim, finish, submission
from tests.support.tables import table


def reads(store):
    return store.database.quick.info("commandstats")["cmdstat_hmget"]["calls"]


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, 4 * CHUNK_BYTES, 5 * CHUNK_BYTES + 3])
def test_a_blob_comes_back_whole_however_its_pieces_fall(store, size):
    rng = np.random.default_rng(size)
    content = rng.bytes(size)
    cuts = [0, *sorted(rng.integers(0, size + 1, 4)), size]
    token = stage(store.database, [content[a:b] for a, b in pairwise(cuts)])

    assert Blob(store.database, token).read() == content
    assert b"".join(Blob(store.database, token).stream()) == content
    assert store.database.quick.ttl(f"netfit:blob:{token}") > 0


def test_a_blob_that_lost_a_chunk_is_not_committed(store):
    token = stage(store.database, [bytes(2 * CHUNK_BYTES)])
    store.database.quick.hdel(f"netfit:blob:{token}", "0")

    with pytest.raises(StoreUnavailable):
        store.database.write("add_dataset", id="a", blobs={"table_blob": token}, quota=10**9)
    assert store.datasets.list().items == []


def test_values_labels_and_details_come_back(store):
    summary = ColumnSummary(name="färg", type="text", missing=1, distinct=2)
    text = Column(summary, lambda: np.array([1, np.nan, 0]), lambda: ["röd", '"blå"\n'])
    strided = np.array([[1.5, 0], [-np.inf, 0], [np.nan, 0]])[:, 0]
    original = Table(3, {"färg": text, **table(x=strided).columns})

    added = store.datasets.add("a", original, name="paint.csv", details={"separator": ";"})

    loaded = store.datasets.table("a")
    assert added == store.datasets.get("a")
    assert (added.rows, added.name, added.details) == (3, "paint.csv", {"separator": ";"})
    assert added.columns == [column.summary for column in loaded.columns.values()]
    assert loaded.columns["färg"].summary == summary
    for name, column in original.columns.items():
        np.testing.assert_array_equal(loaded.columns[name].values, column.values)
        assert list(loaded.columns[name].labels) == list(column.labels)
    assert [store.database.quick.ttl(key) for key in blob_keys(store)] == [-1]


def test_a_column_is_read_without_the_others(store):
    values = np.random.default_rng(0).normal(size=(10, 300_000))
    store.datasets.add("a", table(**{f"c{i}": column for i, column in enumerate(values)}))
    loaded = store.datasets.table("a")
    sent = store.database.quick.info("stats")["total_net_output_bytes"]

    np.testing.assert_array_equal(loaded.columns["c7"].values, values[7])

    sent = store.database.quick.info("stats")["total_net_output_bytes"] - sent
    assert sent < values[7].nbytes + 2.1 * CHUNK_BYTES


def test_a_wide_table_takes_few_round_trips_in_any_order(store):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20_000, 20))
    store.datasets.add("a", table(**{f"c{i}": column for i, column in enumerate(values)}))
    before, order = reads(store), rng.permutation(len(values))

    loaded = store.datasets.table("a")

    np.testing.assert_array_equal([loaded.columns[f"c{i}"].values for i in order], values[order])
    assert reads(store) - before < 10


def test_the_same_id_is_stored_once_and_deleting_frees_everything(store):
    first = store.datasets.add("a", table(x=[1, 2]))
    assert store.datasets.add("a", table(x=[1, 2])) == first
    assert store.figures().stored_bytes == first.bytes

    store.datasets.delete("a")

    assert (blob_keys(store), store.figures().stored_bytes) == ([], 0)
    assert store.datasets.find("a") is None
    for action in (store.datasets.get, store.datasets.table, store.datasets.delete):
        with pytest.raises(NotFound, match="no dataset 'a'"):
            action("a")


def test_a_dataset_cannot_be_deleted_while_a_job_needs_it(store):
    store.datasets.add("a", table(x=[1, 2], y=[2, 4]))
    job = store.jobs.submit(submission(datasets=["a", "a"]))
    with pytest.raises(Conflict, match=job.id):
        store.datasets.delete("a")

    finish(store, claim(store))

    store.datasets.delete("a")
    with pytest.raises(NotFound):
        store.jobs.submit(submission(datasets=["a"]))


def test_pages_are_newest_first_and_unmoved_by_changes_between_them(store):
    for name in "abcde":
        store.datasets.add(name, table(x=[1]))
    first = store.datasets.list(limit=2)
    store.datasets.delete("d")
    store.datasets.add("f", table(x=[1]))

    second = store.datasets.list(cursor=first.next, limit=3)

    assert [entry.id for entry in first.items + second.items] == list("edcba")
    assert second.next is None


@pytest.mark.parametrize("cursor", ["", "x", "-1", "²", "9" * 400])
def test_a_made_up_cursor_is_refused(store, cursor):
    with pytest.raises(InvalidInput, match="cursor"):
        store.datasets.list(cursor=cursor)
