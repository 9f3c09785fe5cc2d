"""A frame gives one table, whether it is read here or sent as Parquet."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from netfit import NetfitError
from netfit.limits import current_limits
from netfit.tables import Source

NAN = float("nan")
NOON = 1704110400.0
MOMENTS = pd.to_datetime(["2024-01-01 12:00", None, "2024-01-01 12:01"], format="ISO8601")


@pytest.mark.parametrize(
    ("cells", "kind", "values", "labels"),
    [
        ([1, None, 2.5], "number", [1, NAN, 2.5], []),
        (np.array([1, NAN, 2], ">f4"), "number", [1, NAN, 2], []),
        (np.ma.array([1, 5, 2], mask=[0, 1, 0]), "number", [1, NAN, 2], []),
        (pd.array([1, None, 2], "Int64"), "number", [1, NAN, 2], []),
        ([Decimal("1.5"), NAN, "2"], "number", [1.5, NAN, 2], []),
        (pd.Series(["b", None, "a"]), "text", [1, NAN, 0], ["a", "b"]),
        (pd.array([True, None, False], "boolean"), "text", [1, NAN, 0], ["false", "true"]),
        (pd.Categorical([20, None, 10]), "text", [1, NAN, 0], ["10", "20"]),
        (pl.Series(["2", None, "1"], dtype=pl.Categorical), "text", [1, NAN, 0], ["1", "2"]),
        (MOMENTS, "time", [NOON, NAN, NOON + 60], []),
        (MOMENTS.tz_localize("Etc/GMT-1"), "time", [NOON - 3600, NAN, NOON - 3540], []),
        (MOMENTS - MOMENTS[0], "time", [0, NAN, 60], []),
        ([date(1970, 1, 2), None, date(1970, 1, 3)], "time", [86400, NAN, 172800], []),
    ],
)
def test_a_column_keeps_its_meaning(cells, kind, values, labels, tmp_path):
    direct = Source.of({"c": cells, "other": [1, 2, 3]}, {}).with_typed_categories()
    (tmp_path / "sent").write_bytes(direct.as_file())

    for source in (direct, Source(tmp_path / "sent", direct.options)):
        column = source.read(current_limits())[0].columns["c"]
        assert (column.summary.type, list(column.labels)) == (kind, labels)
        np.testing.assert_array_equal(column.values, values)


def test_an_index_is_a_column_if_it_holds_times_or_is_named():
    frame = pd.DataFrame({"y": [1, 2, 3]}, pd.Index([5, 6, 7], name="t"))
    assert Source.of(frame, {}).content.columns == ["y"]
    assert Source.of(frame, {}, ["t"]).content.columns == ["t", "y"]
    assert Source.of(frame.set_axis(MOMENTS), {}).content.columns == ["index", "y"]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (np.zeros((3, 2)), "not a table"),
        ({"a": [1, 2], "b": [1]}, "equally long"),
        ({"a": np.zeros((3, 2))}, "one value for each row"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "named 'a'"),
        (pd.DataFrame({"a": []}), "empty"),
        ("no-such-file.csv", "Cannot read no-such-file.csv"),
    ],
)
def test_what_is_no_table_is_refused(data, text):
    with pytest.raises(NetfitError, match=text):
        Source.of(data, {}).read(current_limits())
