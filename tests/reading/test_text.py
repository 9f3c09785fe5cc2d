"""Text files as people save them."""

import csv
import io
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import CategoryCoding, NumberCoding
from netfit_reading import decoding

CLEAN = "u,y\n1.5,10\n-2.25,2000\n3,30\n"
VALUES = {"u": [1.5, -2.25, 3], "y": [10, 2000, 30]}

HABITS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": "u,y\r\n1.5,10\r-2.25,2000\n3,30",
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs for alignment": "u\ty\n1.5\t\t10\n-2.25\t2000\n3\t\t30\n",
    "pipes": CLEAN.replace(",", "|"),
    "spaces": "   u     y\n 1.5    10  \n-2.25 2000\n   3 \t 30\n",
    "spaces and decimal commas": "u y\n1,5 10\n-2,25 2000\n3,0 30\n",
    "semicolons and decimal commas": "u;y\n1,5;10\n-2,25;2.000\n3;30\n",
    "quoted decimal commas": 'u,y\n"1,5",10\n"-2,25",2000\n3,30\n',
    "thousands": 'u,y\n1.5,10\n-2.25,"2,000"\n3,30\n',
    "other minus signs": "u,y\n1.5,+10\n−2.25,2 000\n3,30\n",
    "accountant's minus": "u,y\n1.5,10\n(2.25),2000\n3,30\n",
    "Fortran exponents": "u y\n1.5D0 1D1\n-2.25D+00 2.0d3\n3. 30\n",
    "spaces around cells": ' u , y \n1.5 , 10\n-2.25, "2000"\n3, 30\n',
    "all quoted": '"u","y"\n"1.5","10"\n"-2.25","2000"\n"3","30"\n',
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Rig 3, second run\n\n" + CLEAN,
    "title with no gap": "Measurements,\n" + CLEAN,
    "settings": "Operator,Kim\nRate,100\nGain,2\n\n" + CLEAN,
    "table of settings": "Kp,Ki\n1,2\n\n" + CLEAN,
    "comments": '# made, by "me\n% 1,2\nu,y\n# a, b, c\n1.5,10\n#9,9\n-2.25,2000\n3,30\n// end',
    "header as a comment": "# rig 3\n# u y\n1.5 10\n-2.25 2000\n3 30\n",
    "header after #": "#" + CLEAN,
    "label before the header": "Data: u y\n1.5 10\n-2.25 2000\n3 30\n",
    "units": CLEAN.replace("y\n", "y\nV,[m/s]\n"),
    "units in words": CLEAN.replace("y\n", "y\nvolts,Millimeter\n"),
    "rule under the header": "u y\n--- ---\n1.5 10\n-2.25 2000\n3 30\n",
    "group names": "Inputs,Outputs\n" + CLEAN,
    "blank rows": "\n\nu,y\n\n1.5,10\n,\n-2.25,2000\n  \n3,30\n\n,\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": "u,y\n1.5,10,\n-2.25,2000,\n3,30,\n",
    "empty first column": ",u,y\n,1.5,10\n,-2.25,2000\n,3,30\n",
    "totals": CLEAN + "\nTotal,2040\nMean,680\n",
    "remark below": CLEAN + "End of data\n",
    "remark with quotes": CLEAN + '"Rig 3": end of data\n',
    "last line cut short": CLEAN + "4.1",
    "quoted last line cut short": CLEAN + '"4.1"',
    "last line cut within its quotes": CLEAN + '"4.',
    "last cell cut within its quotes": CLEAN + '4,"4',
    "space after a quote": CLEAN.replace("1.5", '"1.5" '),
    "padding at the end": CLEAN + "\0" * 9,
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("content", HABITS.values(), ids=HABITS)
def test_a_habit_reads_like_the_clean_file(read, cells, content):
    assert cells(read(content)) == VALUES


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,2\n3,4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("0,1\n1,0\n", {"column_1": [0, 1], "column_2": [1, 0]}),
        ("NA,NA\n3,4\n", {"column_1": [None, 3], "column_2": [None, 4]}),
        ("1,a\n2,b\n", {"column_1": [1, 2], "column_2": ["a", "b"]}),
        (",0\n0,1.5\n1,2.5\n", {"column_1": [0, 1], "0": [1.5, 2.5]}),
        ("2\n1,2\n4,3\n", {"column_1": [1, 4], "column_2": [2, 3]}),
        ("T,V\nK,V\n1,2\n", {"T": [1], "V": [2]}),
        ("# of parts,y\n1,2\n", {"# of parts": [1], "y": [2]}),
        ("1,2\n" + "3,\n" * 20, {"column_1": [1] + [3] * 20, "column_2": [2] + [None] * 20}),
        ("5\n6\n", {"column_1": [5, 6]}),
        ("0,1,2\n.5,.6,.7\n", {"0": [0.5], "1": [0.6], "2": [0.7]}),
        ("y,400,410\n1,.5,.6\n2,.7,.8\n", {"y": [1, 2], "400": [0.5, 0.7], "410": [0.6, 0.8]}),
        ("y\n1,5\n2\n2,5\n", {"y": [1.5, 2, 2.5]}),
        ("flow rate\n1.5\n2\n", {"flow rate": [1.5, 2]}),
        ("y\n1\n\n3\n", {"y": [1, None, 3]}),
        ("y\r\r\n1\r\r\n2\r\r\n3\r\r\n", {"y": [1, 2, 3]}),
        ("kind\nmild steel\nbrass\n", {"kind": ["mild steel", "brass"]}),
        ("a,b\nx,u\ny,v\n", {"a": ["x", "y"], "b": ["u", "v"]}),
        ("x,x,X, x_2\n1,2,3,4\n", {"x": [1], "x_3": [2], "X": [3], "x_2": [4]}),
        ('"top\nspeed",y\n1,2\n', {"top speed": [1], "y": [2]}),
        ("t (s)  v (m/s)\n1 2\n3 4\n", {"t (s)": [1, 3], "v (m/s)": [2, 4]}),
        ("run time  top speed\n1 2\n3 4\n", {"run time": [1, 3], "top speed": [2, 4]}),
        ("Data from rig\n1 2\n3 4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("k\ty\nrun 1\t2\nrun 2\t\n", {"k": ["run 1", "run 2"], "y": [2, None]}),
        ('k,y\n5" pipe,1\n6" pipe,2\n', {"k": ['5" pipe', '6" pipe'], "y": [1, 2]}),
        ('k,y\n"a\n# b",1\nc,2\n', {"k": ["a\n# b", "c"], "y": [1, 2]}),
        ('k,j\n5" a,"b\nc,d\n', {"k": ['5" a', "c"], "j": ["b", "d"]}),
        ("k,y\n#1a,1\n#2b,2\n", {"k": ["#1a", "#2b"], "y": [1, 2]}),
        ("k,y\nx^2,1\nx^3,2\n", {"k": ["x^2", "x^3"], "y": [1, 2]}),
        (
            "k,y\na,1\ntotal,2\nb,3\ntotal,4\n",
            {"k": ["a", "total", "b", "total"], "y": [1, 2, 3, 4]},
        ),
        ("k,y\ngood,1\naverage,2\n", {"k": ["good", "average"], "y": [1, 2]}),
        ("k,y\na b,1\nc d,\n", {"k": ["a b", "c d"], "y": [1, None]}),
        ("u,y\n#N/A,1\nNA,?\n2,-\n", {"u": [None, None, 2], "y": [1, None, None]}),
        ("u,y\n-,-\n1,2\n", {"u": [1], "y": [2]}),
        ("u,y\n,\n1,2\n", {"u": [1], "y": [2]}),
        ("u,y\n1,2\n,3\n", {"u": [1, None], "y": [2, 3]}),
        ("u,y\n1,2\n3,\n", {"u": [1, 3], "y": [2, None]}),
        ("u,y\n1,2\nNA,NA\n", {"u": [1, None], "y": [2, None]}),
        ("u;y\n1,250;2\n3,500;4\n", {"u": [1.25, 3.5], "y": [2, 4]}),
        ("u;y\n1,5;2.5\n3,5;4.125\n", {"u": [1.5, 3.5], "y": [2.5, 4.125]}),
        ("u;y\n1,5;2.5\n3,5;4.125\n4,5;1.125\n", {"u": [1.5, 3.5, 4.5], "y": [2.5, 4.125, 1.125]}),
    ],
)
def test_small_files(read, cells, content, expected):
    assert cells(read(content)) == expected


@pytest.mark.parametrize(
    ("content", "complaint", "options", "first_row"),
    [
        ('u,y\n"1,250",1\n990,2\n', "decimal=point", {"decimal": "point"}, [1250, 1]),
        ("u;y\n1.250;1\n990;2\n", "decimal=comma", {"decimal": "comma"}, [1250, 1]),
        ("0,1\n0.1,0.9\n0.2,0.8\n", "header_row=0", {"header_row": 0}, [0, 1]),
        ("k,2019,2020\na,1.5,2.5\nb,.5,.1\n", "header_row=1", {"header_row": 1}, ["a", 1.5, 2.5]),
        (
            "a,b\n" + "1,2\n" * 10 + "\nc,d\n" + "3,4\n" * 20,
            "several tables.* row 13",
            {"header_row": 13},
            [3, 4],
        ),
        ("7,oops,2\n1,2,3\n4,5,6\n", "header_row=1", {"header_row": 1}, [1, 2, 3]),
        ("a,b,c\n1,2\n4,5,6\n7,8,9\n", "Line 2 .* short_rows", {"short_rows": "pad"}, [1, 2, None]),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "header_row", {"header_row": 0}, [1, 5, 2, 5]),
        (
            "day,y\n01/02/2024,1\n02/02/2024,2\n",
            "date_order=dmy",
            {"date_order": "dmy"},
            ["2024-02-01T00:00:00", 1],
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(
    read, content, complaint, options, first_row
):
    with pytest.raises(InvalidInput, match=complaint):
        read(content)
    assert read(content, **options).understood.first_rows[0] == first_row


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "no rows"),
        ("u,y\n", "no rows"),
        ("a b c\n1   3\n4 5 6\n7 8 9\n", "Line 2 .* write NA in its place.$"),
        ("u,y\n1,2,3\n4,5\n6,7\n", "Line 2 has 3"),
        ("u,y\n1,2\n4,5\n6,7,8\n", "Line 4 has 3"),
        ("u,y\n1,5,2\n7,5,3\n9,25,4\n", "Decimal commas"),
        ('u,y\n1,2\n"3,4\n5,6\n7,8\n', "quotes on line 3"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1", "not text"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        read(content)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("T °C", "cp1252"),
        ("µm", "cp1252"),
        ("Größe", "cp1252"),
        ("café", "utf-8"),
        ("Δ−µ", "utf-8"),
        ("Температура", "cp1251"),
        ("温度と圧力", "cp932"),
    ],
)
def test_encodings(read, name, encoding):
    assert list(read(f"{name},y\n1,2\n".encode(encoding)).table.columns) == [name, "y"]


def test_a_stated_encoding_is_used(read):
    assert "Łódź" in read("Łódź,y\n1,2\n".encode("cp1250"), encoding="cp1250").table.columns


def test_what_was_understood(read):
    reading = read("Rig 3\nu;y\n[V];[m/s]\n1,5;2\n\n3;NA\n")
    understood = reading.understood
    assert (understood.separator, understood.decimal) == ("semicolon", "comma")
    assert understood.header_row == 2
    assert understood.first_rows == [[1.5, 2], [3, None]]
    assert [column.summary.unit for column in reading.table.columns.values()] == ["V", "m/s"]
    assert "above the table" in understood.notes[0]
    assert "blank_rows=missing" in understood.notes[1]


def test_blank_rows_can_be_missing_samples(read, cells):
    assert cells(read("u,y\n1,2\n,\n3,4\n", blank_rows="missing"))["u"] == [1, None, 3]


def test_timestamps_beside_decimal_commas_with_no_header(read):
    reading = read("".join(f"{n},5;2024-01-01 10:0{n}:00\n" for n in range(8)))
    assert reading.understood.first_rows[1] == [1.5, "2024-01-01T10:01:00"]
    assert read("t;y\n" + "2024-01-01 10:00:00;1,5\n" * 8).table.rows == 8


def test_ditto_marks_among_numbers_are_refused(read):
    with pytest.raises(InvalidInput, match="quotes on line"):
        read("u,y\n" + "1,2\n" * 20 + '3,"\n4,"\n5,"\n' + "1,2\n" * 20)


def test_an_unlabelled_row_of_sums_is_skipped(read):
    rows = "".join(f"{n},{2 * n}\n" for n in range(1, 7))
    assert read(f"u,y\n{rows}21,42\n").table.rows == 6


@pytest.mark.parametrize(
    "content",
    [
        ",u\n0,5\n1,7\n",
        '"","u"\n"1",5\n"2",7\n',
        '"u" "y"\n"a b" 5 1\n"c" 7 2\n',
        "u\ty\n1\t5\t1\n2\t7\t2\n",
    ],
)
def test_row_names_of_pandas_and_r_are_an_index(read, cells, content):
    reading = read(content)
    assert cells(reading)["u"] == [5, 7]
    assert reading.table.columns["column_1"].summary.is_index


def test_a_file_for_a_model_keeps_its_categories_and_may_have_one_row(read, cells):
    codings = [
        CategoryCoding(name="grade", categories=["007", "1.50", "A"]),
        NumberCoding(name="400", offset=0, scale=1),
    ]
    assert cells(read("400,Grade\n2,007\n", codings=codings)) == {"400": [2], "Grade": ["007"]}
    assert cells(read("1.50,2\n", codings=codings)) == {"grade": ["1.50"], "400": [2]}


class TestManyBatches:
    """What comes after the sample, and across the joins between batches."""

    ROWS = 3_000

    @pytest.fixture(autouse=True)
    def small_batches(self, monkeypatch):
        monkeypatch.setattr(decoding, "_BLOCK_BYTES", 2_000)

    def content(self, late_line, separator=","):
        lines = [f"{n}{separator}{n % 7}" for n in range(self.ROWS)]
        lines[2_500] = late_line
        return "\n".join([f"u{separator}y", *lines])

    def test_a_late_word_is_reported_with_its_row(self, read):
        column = read(self.content("2500,oops")).table.columns["y"]
        assert (column.summary.stray.row, column.summary.stray.value) == (2_501, "oops")
        assert column.values[-1] == (self.ROWS - 1) % 7

    def test_a_late_decimal_comma(self, read):
        assert read(self.content("2500;1,25", ";")).table.columns["y"].values[2_500] == 1.25

    def test_a_late_code_page_letter(self, read):
        reading = read(self.content("2500,20 °C").encode("cp1252"))
        assert reading.table.columns["y"].summary.stray.value == "20 °C"

    def test_a_late_ragged_line_is_named(self, read):
        with pytest.raises(InvalidInput, match="Line 2502 has 3"):
            read(self.content("1,2,3"))

    def test_a_late_row_of_gaps_keeps_its_place(self, read):
        assert read(self.content("NA,NA")).table.rows == self.ROWS

    def test_a_late_timestamp_in_another_form(self, read):
        lines = ["2024-01-01 00:00:00,oak,1"] * self.ROWS + ["2024-01-02 00:00, oak ,2"]
        columns = read("\n".join(["t,k,y", *lines])).table.columns
        assert columns["t"].values[-1] - columns["t"].values[0] == 86_400
        assert columns["k"].labels == ["oak"]

    def test_a_late_word_leaves_the_other_numbers_exact(self, read):
        lines = [f"{n / 8:.3f};1".replace(".", ",") for n in range(self.ROWS)]
        values = read("\n".join(["u;y", "0,5;1", *lines, "oops;1"])).table.columns["u"].values
        assert values[1:-1].tolist() == [n / 8 for n in range(self.ROWS)]

    def test_a_long_line_cannot_make_up_for_a_short_one(self, read):
        with pytest.raises(InvalidInput, match="Line 2502 has 1"):
            read(self.content("1\n1,2,3"))

    def test_cells_that_span_lines(self, read):
        table = read("k,y\n" + "".join(f'"a\nb",{n}\n' for n in range(self.ROWS))).table
        assert table.columns["k"].labels == ["a\nb"]
        assert table.columns["y"].values.tolist() == list(range(self.ROWS))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.text('ab,"\n#', min_size=1, max_size=4), min_size=1, max_size=6), st.booleans())
def test_quoted_labels_read_back_across_blocks(read, cells, labels, quote_all):
    labels = ["a", "a", *(f"{label.lstrip()}b" for label in labels)]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    writer.writerows([["y", "k"], *enumerate(labels)])
    with mock.patch.object(decoding, "_BLOCK_BYTES", 8):
        assert cells(read(text.getvalue(), header_row=1, separator="comma"))["k"] == labels


NUMBERS = st.one_of(st.integers(-5000, 5000), st.floats(-1e6, 1e6), st.floats(-1e300, 1e300))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.data())
def test_any_mix_of_habits_reads_back_with_its_stray_word(read, cells, data):
    rows = data.draw(st.integers(4, 9))
    columns = {
        name: data.draw(st.lists(kind, min_size=rows, max_size=rows))
        for name, kind in data.draw(st.permutations([
            ("speed", NUMBERS), ("load", NUMBERS), ("kind", st.sampled_from(["oak", "ash", "elm"]))
        ]))[: data.draw(st.integers(2, 3))]
    }  # fmt: skip
    separator = data.draw(st.sampled_from(",;\t "))
    mark = data.draw(st.sampled_from(".,")) if separator == ";" else "."
    grid = [[str(v).replace(".", mark) for v in row] for row in zip(*columns.values(), strict=True)]
    place, name = data.draw(st.sampled_from([c for c in enumerate(columns) if c[1] != "kind"]))
    row, odd = data.draw(st.integers(0, rows - 1)), data.draw(st.sampled_from(["NA", "oops"]))
    grid[row][place], columns[name][row] = odd, None
    text = io.StringIO()
    text.write(data.draw(st.sampled_from(["", "Results\n\n", "Results\n", "# a note, 12\n"])))
    quoting = data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([list(columns), *grid])

    reading = read(text.getvalue(), decimal="point" if mark == "." else "comma")

    assert cells(reading) == columns
    stray = reading.table.columns[name].summary.stray
    assert (stray and stray.row) == (row + 1 if odd == "oops" else None)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*'01.,;\t "\n\n\r#a-:e[]{}\0é', "NA", "1,2\n"]), max_size=30))
def test_any_text_gives_a_table_or_a_clear_error(read, pieces):
    try:
        table = read("".join(pieces)).table
    except InvalidInput:
        return
    assert {len(column.values) for column in table.columns.values()} == {table.rows}
