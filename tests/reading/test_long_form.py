"""A time, a tag and a value in each row."""

import tracemalloc

import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput, LimitExceeded
from netfit_engine.base.limits import Limits

OPTIONS = {"tag_column": "tag", "value_column": "value"}
HISTORY = """time,tag,value,unit,quality
2024-05-01 10:01,level,2.5,m,Good
2024-05-01 10:00,level,2,m,Good
2024-05-01 10:00,pump,on,,Good
2024-05-01 10:02,pump,off,,Poor
2024-05-01 10:02,101,7,bar,Good
2024-05-01 10:02,level,3,m,Good
"""


def test_each_tag_is_a_column_of_its_own_type_and_unit(read, cells):
    reading = read(HISTORY, **OPTIONS)
    found = cells(reading)
    assert np.diff(found.pop("time")).tolist() == [60, 60]
    assert found == {"101": [None, None, 7], "level": [2, 2.5, 3], "pump": ["on", None, "off"]}
    summary = reading.table.columns["101"].summary
    assert (summary.unit, summary.missing) == ("bar", 2)
    assert "'quality'" in reading.understood.notes[-1]


def test_the_reply_names_the_options(read):
    understood = read(HISTORY).understood
    assert understood.long_form.model_dump() == OPTIONS
    assert "tag_column=tag and value_column=value" in understood.notes[-1]
    assert read("t,k,x\n0,a,1\n0,b,2\n1,a,3\n1,b,4\n").understood.long_form.value_column == "x"


@pytest.mark.parametrize(
    "text",
    ["t,mode,y\n0,a,1\n1,b,2\n2,a,3\n3,b,4\n", "t,k,u,y\n0,a,1,5\n0,b,2,6\n1,a,3,5\n1,b,4,2\n"],
)
def test_an_ordinary_table_gets_no_such_hint(read, text):
    assert read(text).understood.long_form is None


def test_shuffled_readings_give_back_the_wide_table(read):
    random = np.random.default_rng(0)
    wide = np.where(random.random((200, 5)) < 0.5, random.normal(size=(200, 5)), np.nan)
    wide = wide[~np.isnan(wide).all(axis=1)]
    rows = [f"{t},p{n},{wide[t, n]}" for t, n in random.permutation(np.argwhere(~np.isnan(wide)))]
    columns = read("\n".join(["time,tag,value", *rows]), **OPTIONS).table.columns
    np.testing.assert_array_equal(np.transpose([columns[f"p{n}"].values for n in range(5)]), wide)


def test_a_repeated_time_loses_no_reading(read, cells):
    found = cells(read("t,tag,value\n0,a,1\n0,a,2\n1,a,3\n0,b,4\n", **OPTIONS))
    assert found == {"t": [0, 0, 1], "a": [1, 2, 3], "b": [4, None, None]}


@pytest.mark.parametrize("step", [10, 60])
def test_the_hour_when_the_clocks_go_back_keeps_its_order(read, cells, step):
    hours = [0, 1, 2, 2, *range(3, 20)]
    clock = [f"2023-10-29 {hour:02}:{minute:02}" for hour in hours for minute in range(0, 60, step)]
    rows = [f"{time},{tag},{n}" for tag in "ab" for n, time in enumerate(clock)]
    found = cells(read("\n".join(["time,tag,value", *rows]), **OPTIONS))
    assert found["a"] == found["b"] == list(range(len(clock)))


@pytest.mark.parametrize(("hours", "by_tag"), [(24, True), (30, False)])
def test_times_of_day_keep_the_tags_together(read, cells, hours, by_tag):
    pairs = [(hour, tag) for hour in range(hours) for tag in "ab"]
    pairs.sort(key=lambda pair: pair[by_tag])
    rows = [f"{hour % 24:02}:00,{tag},{hour}" for hour, tag in pairs]
    found = cells(read("\n".join(["time,tag,value", *rows]), **OPTIONS))
    assert found["a"] == found["b"] == list(range(hours))


def test_sites_that_share_their_tags_stay_apart(read, cells):
    rows = [f"{t},{site},{tag},{t + 10 * site}" for t in (0, 1) for site in (1, 2) for tag in "ab"]
    found = cells(read("\n".join(["t,site,tag,value", *rows]), **OPTIONS))
    assert (found["site"], found["b"]) == ([1, 1, 2, 2], [10, 11, 20, 21])


def test_a_batch_number_and_a_separate_date_are_kept(read, cells):
    rows = [f"2024-05-0{day},10:00,{day + 6},{tag},1" for day in (1, 2) for tag in "ab"]
    found = cells(read("\n".join(["date,time,batch,tag,value", *rows]), **OPTIONS))
    assert (found["batch"], found["time"][1] - found["time"][0]) == ([7, 8], 86_400)


def test_a_word_among_a_tags_numbers_is_reported_with_its_new_row(read):
    text = "t,tag,value\n0,b,1\n1,a,1.5\n2,a,unavailable\n3,a,2.5\n"
    assert read(text, **OPTIONS).table.columns["a"].summary.stray.row == 3
    assert read(text, **OPTIONS, missing=["unavailable"]).table.columns["a"].summary.missing == 2


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        (HISTORY, {"tag_column": "tag"}, "Choose the value_column"),
        (HISTORY, OPTIONS | {"tag_column": "name"}, "Choose the tag_column"),
        (HISTORY, OPTIONS | {"variables": ["flow"]}, "no tag 'flow'"),
        (HISTORY.replace("3,m", "3,cm"), OPTIONS, "units 'cm', 'm'"),
        ("tag,value\na,1\nb,2\n", OPTIONS, "needs the time"),
    ],
)
def test_refusals(read, text, options, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        read(text, **options)


def test_tags_that_never_share_a_time_cannot_swell_the_table(read):
    text = "time,tag,value\n" + "".join(f"{n},p{n % 100},1\n" for n in range(20_000))
    with pytest.raises(LimitExceeded, match="NETFIT_MAX_UPLOAD_BYTES"):
        read(text, **OPTIONS, max_bytes=10**7)
    with pytest.raises(LimitExceeded, match="NETFIT_MAX_COLUMNS"):
        read(text, **OPTIONS, limits=Limits(max_columns=50))
    assert read(text, **OPTIONS, max_bytes=10**7, variables=["p1", "p2"]).table.rows == 400
    tracemalloc.start()
    table = read(text, **OPTIONS).table
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 8 * table.rows * len(table.columns) / 4
