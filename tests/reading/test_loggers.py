"""Text as loggers, oscilloscopes and LabVIEW write it, and rows that only look like totals."""

import numpy as np
import pytest

from netfit_reading import decoding

U = [round(1.5 + n / 8, 3) for n in range(30)]
Y = [round((-1) ** n * n / 4, 3) for n in range(30)]

FILE_HEADER = "LabVIEW Measurement|\nWriter_Version|2\nDate|2024/01/15\n***End_of_Header***|\n"
SEGMENT_HEADER = """|
Channels|2||
Samples|30|30|
Date|2024/01/15|2024/01/15|
Time|10:00:00.5|10:00:00.5|
Y_Unit_Label|V|mm|
X_Dimension|Time|Time|
X0|0.0E+0|0.0E+0|
Delta_X|0.010000|0.010000|
***End_of_Header***|||
X_Value|pump drive|level|Comment
"""


def lines(form, rows=range(30)):
    return "".join(form.format(n=n, t=n / 100, u=U[n], y=Y[n]) + "\n" for n in rows)


def summaries(reading):
    return {name: column.summary for name, column in reading.table.columns.items()}


@pytest.mark.parametrize(("separator", "mark"), ["\t.", "\t,", ",."])
@pytest.mark.parametrize("x", ["", "{t}"])
@pytest.mark.parametrize("segments", [[30], [3], [1], [20, 10], [10, 10, 10], [2] * 15])
def test_labview_text(read, cells, separator, mark, x, segments):
    ends = np.cumsum([0, *segments])
    parts = [lines(x + "|{u}|{y}", range(*ends[n : n + 2])) for n in range(len(segments))]
    parts[0] = parts[0].replace("\n", "|pump on\n", 1)
    text = FILE_HEADER + "".join(SEGMENT_HEADER + part for part in parts)
    reading = read(text.replace(".", mark).replace("|", separator))
    assert cells(reading)["pump drive"] == U[: ends[-1]]
    assert cells(reading)["level"] == Y[: ends[-1]]
    assert summaries(reading)["level"].unit == "mm"


def test_the_options_that_errors_advise_leave_an_empty_first_column_in_place(read, cells):
    text = FILE_HEADER + SEGMENT_HEADER + lines("|{u}|{y}", range(5))
    reading = read(text.replace("|", "\t"), header_row=15, short_rows="pad")
    assert cells(reading)["pump drive"] == U[:5]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("x-axis,1,2\nsecond,Volt,Volt\n" + lines("{t},{u},{y}"), ["x-axis", "1", "2"]),
        (
            "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-1e-3,2e-6\n" + lines("{n},{u},{y},"),
            ["X", "CH1", "CH2"],
        ),
        (
            "Model,S1\nHorizontal Units,s,\nSample Interval,0.01,\nRecord Length,30,\nProbe,10,10\n"
            "Vertical Units,Volt,Volt\nVertical Scale,0.5,2\n,,\nLabel,,\nTIME,CH1,CH2\n"
            + lines("{t},{u},{y}"),
            ["TIME", "CH1", "CH2"],
        ),
    ],
    ids=["numbered channels", "settings in the header", "settings above"],
)
def test_oscilloscopes(read, cells, text, names):
    reading = read(text)
    axis, first, second = names
    assert (cells(reading)[first], cells(reading)[second]) == (U, Y)
    assert summaries(reading)[axis].is_index
    assert summaries(reading)[first].unit == "Volt"


def test_no_setting_is_taken_for_the_header_of_a_trace_that_has_none(read, cells):
    settings = "Memory Length,30,\nSource,CH1,\nVertical Units,V,\nPeriod,0.01,\nWaveform Data,\n"
    assert cells(read(settings + lines("{u},{y},"))) == {"column_1": U, "column_2": Y}


def test_settings_beside_the_trace_are_skipped(read, cells):
    side = ["Record Length,30", "Interval,0.01", ",", "Source,CH2", *[","] * 26]
    text = "".join(f"{note},,{u},{y},\n" for note, u, y in zip(side, U, Y, strict=True))
    assert cells(read(text)) == {"column_4": U, "column_5": Y}


def test_a_short_column_of_readings_is_no_note(read, cells):
    text = "".join(f"{u},,{u if u < 2 else ''}\n" for u in U)
    assert cells(read(text))["column_3"][:5] == [*U[:4], None]


@pytest.mark.parametrize("block", [50, 2**20])
def test_a_header_that_comes_again_is_skipped(read, cells, monkeypatch, block):
    monkeypatch.setattr(decoding, "_BLOCK_BYTES", block)
    parts = (lines("{u},{y}", range(start, start + 10)) for start in (0, 10, 20))
    reading = read("".join("u,y\nV,mm\n" + part for part in parts))
    assert cells(reading) == {"u": U, "y": Y}
    assert "comes again" in reading.understood.notes[0]


def test_a_row_that_equals_numbered_names_is_data(read):
    assert read("0,1\n1,1\n0,1\n1,0\n", header_row=1).table.rows == 3


def test_a_header_in_another_order_is_not_skipped(read):
    reading = read("u,y\n" + lines("{u},{y}") + "y,u\n" + lines("{y},{u}"))
    assert summaries(reading)["u"].stray.value == "y"


@pytest.mark.parametrize(
    "rows",
    [
        ["1,1", "-1,1", "1,-1", "-1,1", "1,-1", "1,1"],
        ["1,2", "1,2", "2,4", "4,8", "8,16", "16,32"],
        ["product,6", "ratio,1.5", "difference,1", "sum,5"],
        ["partial,2", "none,7", "Total,3"],
    ],
)
def test_a_real_last_row_is_no_total(read, rows):
    assert read("\n".join(["u,y", *rows])).table.rows == len(rows)


def test_no_row_of_a_random_design_is_taken_for_a_total(read):
    random = np.random.default_rng(0)
    for _ in range(30):
        levels = random.integers(-3, 4, (8, 2)) * random.choice([1, 0.5, 10])
        while abs(levels.sum(axis=0)).max() > abs(levels).max():
            levels[random.integers(8)] *= -1
        rows = [f"{u:g},{y:g}" for u, y in [*levels, levels.sum(axis=0)]]
        assert read("\n".join(["u,y", *rows])).table.rows == 9


def test_a_labelled_row_of_true_sums_is_skipped(read):
    assert read("part,cost,share\na,10,1\nb,25.5,3\nTotal,35.5,2\n").table.rows == 2
