"""Whether a column holds numbers, times or text."""

from datetime import UTC, datetime

import pytest

from netfit_engine.base.errors import InvalidInput


@pytest.fixture
def column(read):
    def column(*cells, name="v", **options):
        rows = "".join(f"{row % 2}\t{cell}\n" for row, cell in enumerate(cells))
        return read(f"k\t{name}\n{rows}", **options).table.columns[name]

    return column


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "row", "word"),
    [
        (["1.5", "oops", "2"], 2, "oops"),
        (["1", "0", "1", "l"], 4, "l"),
        (["1.5", "<0.1", "<0.1", "2.5"], 2, "<0.1"),
        (["1.5", "2", "1e999"], 3, "inf"),
        (["1.125", "2.250", "3.5", "2,5"], 4, "2,5"),
    ],
)
def test_a_stray_word_leaves_the_column_numeric(column, cells, row, word):
    summary = column(*cells).summary
    assert (summary.type, summary.stray.row, summary.stray.value) == ("number", row, word)
    assert column(*cells, missing=[word]).summary.stray is None


@pytest.mark.parametrize(
    "cells",
    [["2", "4", "more"] * 3, ["none", "some", "-"], ["1st", "2nd", "3rd"], ["true", "false"]],
)
def test_categories_are_text(column, cells):
    assert column(*cells).labels == sorted(set(cells))


def test_numbers_are_text_on_request(column):
    assert column("01", "2", text=["V"]).labels == ["01", "2"]
    with pytest.raises(InvalidInput, match="names no column"):
        column("1", text=["w"])


def test_one_label_however_it_is_spaced_or_composed(column):
    assert column("café", " cafe\u0301 ", "tea").labels == ["café", "tea"]


def test_labels_that_differ_in_case_are_pointed_out(read):
    assert "'Oak' and 'oak'" in read("k,y\noak,1\nOak,2\n").understood.notes[0]


@pytest.mark.parametrize(
    ("cells", "unit"), [(["12 kg", "3.5 kg"], "kg"), (["12%", "3.5%"], "%"), (["$12", "$3.5"], "$")]
)
def test_a_unit_in_every_cell(column, cells, unit):
    found = column(*cells)
    assert (found.values.tolist(), found.summary.unit) == ([12, 3.5], unit)


def test_each_answer_to_a_suspect_value(column):
    cells = ["3.1", "-200", "2.7", "-200.0", "4.4", "3.9"]
    assert column(*cells).summary.suspect_value == -200
    marked, real = column(*cells, missing=["-200"]).summary, column(*cells, real=[-200]).summary
    assert (marked.suspect_value, marked.missing, marked.min) == (None, 2, 2.7)
    assert (real.suspect_value, real.missing, real.min) == (None, 0, -200)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-14", seconds(2024, 3, 14)),
        ("2024-03", seconds(2024, 3, 1)),
        ("2024-03-14T15:09:26.5", seconds(2024, 3, 14, 15, 9, 26, 500_000)),
        ("2024-03-14 15:09Z", seconds(2024, 3, 14, 15, 9)),
        ("2024-03-14T15:09:26-03:30", seconds(2024, 3, 14, 18, 39, 26)),
        ("2024/03/14 15:09", seconds(2024, 3, 14, 15, 9)),
        ("14.03.2024 15:09:26,5", seconds(2024, 3, 14, 15, 9, 26, 500_000)),
        ("14.03.24", seconds(2024, 3, 14)),
        ("3/14/24 12:09 AM", seconds(2024, 3, 14, 0, 9)),
        ("14-Mar-2024 15:09:26", seconds(2024, 3, 14, 15, 9, 26)),
        ("March 14, 2024", seconds(2024, 3, 14)),
        ("Mar 14 2024", seconds(2024, 3, 14)),
        ("14 Mar 2024", seconds(2024, 3, 14)),
        ("18.00.00", 18 * 3600),
        ("1:30:05 PM", 13.5 * 3600 + 5),
        ("26:00:00", 26 * 3600),
        ("01:30.5", 90.5),
    ],
)
def test_times(column, cell, expected):
    found = column(cell, "NA")
    assert (found.summary.type, found.values[0], found.summary.missing) == ("time", expected, 1)


def test_one_clear_date_settles_the_order_of_all(column):
    assert column("1/2/2024", "1/13/2024").values[0] == seconds(2024, 1, 2)
    assert column("1/2/2024", "13/2/2024").values[0] == seconds(2024, 2, 1)


def test_readings_that_run_through_midnight_settle_the_order(column):
    assert column("1/2/24 22:00", "1/2/24 23:00", "1/3/24 0:00").values[2] == seconds(2024, 1, 3)


@pytest.mark.parametrize("bad", ["soon", "2024-02-30"])
def test_a_bad_time_is_reported(column, bad):
    assert column("2024-02-28", "2024-02-29", bad).summary.stray.row == 3


def test_a_time_of_day_takes_the_date_before_it(read):
    table = read("date,time,y\n2024-03-14,23:00,1\n2024-03-15,00:00,2\n").table
    assert table.columns["time"].values.tolist() == [seconds(2024, 3, 14, 23), seconds(2024, 3, 15)]


def test_a_no_break_space_makes_no_further_category(column):
    assert column("mild steel", "mild\u00a0steel", "brass").labels == ["brass", "mild steel"]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["02/13  23:00:00", "02/13  24:00:00", "02/14  01:00:00"], (2001, 2, 13, 23)),
        (["01/01 23:00", "01/01 24:00", "01/02 01:00"], (2001, 1, 1, 23)),
        (["31.12. 23:00", "01.01. 00:00", "01.01. 01:00"], (2001, 12, 31, 23)),
        (["Feb 28 23:00:00", "Mar  1 00:00:00", "Mar  1 01:00:00"], (2001, 2, 28, 23)),
        (["02/28 23:00", "02/29 00:00", "02/29 01:00"], (2004, 2, 28, 23)),
        (["2024-12-31 23:00:00", "2024-12-31 24:00:00", "2025-01-01 01:00:00"], (2024, 12, 31, 23)),
        (["0 days 23:00:00", "1 days 00:00:00", "1 day, 1:00:00"], (1970, 1, 1, 23)),
    ],
)
def test_an_hourly_log_runs_through_midnight(column, cells, first):
    assert (column(*cells).values - seconds(*first)).tolist() == [0, 3600, 7200]


@pytest.mark.parametrize("cells", [["1/2", "3/4"], ["3 days", "5 days"], ["May 1", "Lot 2"]])
def test_a_day_and_month_alone_is_no_time(column, cells):
    assert column(*cells).summary.type != "time"


@pytest.mark.parametrize(
    ("clocks", "zone"),
    [
        (["02:00:00+02:00", "02:00:00+01:00"], "Europe/Berlin"),
        (["02:00 CEST", "02:00 CET"], "Europe/Berlin"),
        (["05:00+05:00", "05:00+04:00"], "+04:00"),
        (["00:00:00Z", "01:00:00.000Z"], "UTC"),
        (["05:30+0530", "06:30+0530"], "+05:30"),
        (["00:00:00", "01:00:00"], None),
    ],
)
def test_an_offset_is_applied_and_kept(column, clocks, zone):
    found = column(*(f"2023-10-29 {clock}" for clock in clocks))
    assert (found.values - seconds(2023, 10, 29)).tolist() == [0, 3600]
    assert found.summary.time_zone == zone
