"""Every format gives the same table, and none can unpack past the limits."""

import bz2
import gzip
import io
import json
import lzma
import random
import zipfile
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from scipy.io import savemat

from netfit_engine.base.errors import InvalidInput, LimitExceeded
from netfit_engine.base.limits import Limits

VALUES = {"u": [1.5, 1.23456789012e-12, 3], "y": [10, None, 30]}
FRAME = pl.DataFrame(VALUES)
ARRAYS = {name: FRAME[name].cast(pl.Float64).to_numpy() for name in VALUES}
RECORDS = FRAME.to_dicts()
CSV = FRAME.write_csv().encode()


def written(write, *arguments, **keywords):
    file = io.BytesIO()
    write(file, *arguments, **keywords)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(corner=(0, 0), **sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return file.getvalue()


SHEET = [FRAME.columns, *FRAME.rows()]
FILES = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped(data=CSV),
    "parquet": written(FRAME.write_parquet),
    "gzipped parquet": gzip.compress(written(FRAME.write_parquet)),
    "xlsx": workbook(data=SHEET),
    "xlsx with a title and totals": workbook((2, 1), data=[["Rig 3"], [], *SHEET, ["Total", 40]]),
    "xlsx with notes first": workbook(notes=[["Read me"], ["Made in", 2024]], data=SHEET),
    "json": json.dumps(RECORDS, indent=2),
    "json in UTF-16": json.dumps(RECORDS).encode("utf-16"),
    "json with NaN": json.dumps(RECORDS).replace("null", "NaN"),
    "json wrapped": json.dumps({"count": 3, "data": RECORDS}),
    "json columns": json.dumps(VALUES),
    "json columns by row": json.dumps({n: dict(enumerate(v)) for n, v in VALUES.items()}),
    "json rows by number": json.dumps(dict(enumerate(RECORDS))),
    "json split": json.dumps({"columns": FRAME.columns, "data": FRAME.rows()}),
    "json rows": json.dumps(SHEET),
    "jsonl": FRAME.write_ndjson().replace(',"y":null', "") + "\n",
    "npy records": written(np.save, np.rec.fromarrays(list(ARRAYS.values()), names="u,y")),
    "npz": written(np.savez_compressed, **ARRAYS, rate=100),
    "mat": written(savemat, {**ARRAYS, "rate": 100, "note": "rig 3"}, do_compression=True),
    "mat struct": written(savemat, {"run": ARRAYS}, oned_as="column"),
}


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_a_format_is_known_by_its_bytes(read, cells, content):
    assert cells(read(content)) == VALUES


@pytest.mark.parametrize("name", ["gzip", "parquet", "xlsx", "json", "npy records", "npz", "mat"])
def test_a_file_cut_short_is_refused(read, name):
    with pytest.raises(InvalidInput, match=r"damaged|broken"):
        read(FILES[name][:-9])


@pytest.mark.parametrize("name", ["gzip", "parquet", "xlsx", "npy records", "npz", "mat"])
def test_a_damaged_file_gives_a_table_or_a_clear_error(read, name):
    chance = random.Random(0)
    for _ in range(25):
        content = bytearray(FILES[name])
        content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
        try:
            assert read(bytes(content)).table.rows
        except InvalidInput as error:
            assert str(error)


def test_a_sheet_by_name_or_number(read, cells):
    book = workbook(first=[["a"], [1]], second=SHEET)
    assert cells(read(book, sheet="2")) == cells(read(book, sheet="Second")) == VALUES
    assert cells(read(book, sheet="1")) == {"a": [1]}
    with pytest.raises(InvalidInput, match="'first', 'second'"):
        read(book, sheet="3")


def test_the_kinds_of_cell_in_a_sheet(read):
    names = ["when", "flag", "clock", "typed", 400]
    rows = [[datetime(2024, 1, 2, 3, 4), True, time(5, 6), "1,5", n] for n in (1.125, "oops", 3)]
    reading = read(workbook(data=[names, *rows]))
    assert reading.understood.first_rows[0] == [
        "2024-01-02T03:04:00",
        "true",
        "05:06:00",
        1.5,
        1.125,
    ]
    assert reading.table.columns["400"].summary.stray.row == 2


def test_the_types_of_parquet(read):
    frame = pl.DataFrame(
        {"day": [date(2024, 1, 2)], "ok": [True], "kind": ["oak"], "list": [[1]], "n": ["2.5"]}
    ).with_columns(pl.col("kind").cast(pl.Categorical), __index_level_0__=7)
    reading = read(written(frame.write_parquet))
    assert reading.understood.first_rows == [["2024-01-02T00:00:00", "true", "oak", 2.5, 7]]
    assert reading.table.columns["__index_level_0__"].summary.is_index


def test_json_objects_are_flattened_and_one_record_is_a_row(read, cells):
    assert cells(read('{"a": 1, "b": {"c": "x"}}')) == {"a": [1], "b.c": ["x"]}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"a": 1}\n{"a": }\n', "line 2"),
        ('```json\n[{"a": 1}]\n```', "line 1"),
        ('[{"a": 1, "a": 2}]', "'a' twice"),
        ('[{"a": 1}, {"a": [1, 2]}]', "Row 2 has a list"),
        ("[[1, 2], [3]]", "Item 2"),
        ('{"a": [1, 2], "b": [1]}', "differ in length"),
        ("[]", "no rows"),
        (written(np.save, np.array([{}], dtype=object)), "never unpickled"),
        (written(np.savez, a=np.array([{}], dtype=object)), "never unpickled"),
        (written(np.save, np.zeros((2, 2, 2))), "vectors or matrices"),
        (written(np.save, np.array([1j, 2j])), "real and imaginary"),
        (b"MATLAB 7.3 MAT-file".ljust(600), "damaged"),
        (zipped(a=CSV, b=CSV), "several files"),
        (gzip.compress(FILES["gzip"]), "twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, content, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        read(content)


def test_matrices_follow_the_length_of_the_vectors(read, cells):
    matrix = np.array([[1, 2, 3], [4, 5, 6]])
    expected = {"X_1": [1, 2, 3], "X_2": [4, 5, 6], "y": [7, 8, 9]}
    for x in (matrix, matrix.T):
        assert cells(read(written(savemat, {"X": x, "y": [7, 8, 9]}))) == expected
    assert read(written(np.save, matrix)).table.rows == 2
    assert cells(read(written(np.save, matrix), transpose=True))["column_2"] == [4, 5, 6]


def test_arrays_of_different_lengths_need_a_choice(read, cells):
    content = written(savemat, {**ARRAYS, "test": [1, 2]})
    with pytest.raises(InvalidInput, match="variables="):
        read(content)
    assert cells(read(content, variables=["u", "y"])) == VALUES


def test_a_marker_among_32_bit_floats(read):
    content = written(np.save, np.array([1, 2, 3, -99.9, -99.9], np.float32))
    assert read(content).table.columns["column_1"].summary.suspect_value == pytest.approx(-99.9)
    assert read(content, missing=["-99.9"]).table.columns["column_1"].summary.missing == 2
    assert read(content, real=[-99.9]).table.columns["column_1"].summary.suspect_value is None


@pytest.mark.parametrize(
    "content",
    [
        workbook(data={0: ["a"], 10**6: [None] * 100 + [1]}),
        "\n".join(json.dumps({f"k{n}": 1}) for n in range(5_000)),
        ("1," * 2_000 + "1\n") * 9 + "\n" * 10**5 + "1," * 2_000 + "1\n",
    ],
    ids=["xlsx", "jsonl", "csv"],
)
def test_a_few_cells_far_apart_are_refused(read, content):
    with pytest.raises(InvalidInput, match="nearly all empty"):
        read(content, max_bytes=2**33)


ZEROS = np.zeros(300_000)
SWELLING = {
    "gzip": gzip.compress(b"0\n" * 10**6),
    "zip": zipped(data=b"0\n" * 10**6),
    "xlsx": workbook(data=[[f"{n}" + "a" * 30_000] for n in range(50)]),
    "xlsx with a far cell": workbook(data={0: ["a"], 10**6: [None] * 16_000 + [1]}),
    "npz": written(np.savez_compressed, a=ZEROS),
    "mat": written(savemat, {"a": ZEROS}, do_compression=True),
    "parquet": written(pl.DataFrame({"a": ZEROS}).write_parquet),
    "parquet text": written(pl.DataFrame({"a": ["a" * 10**4] * 200}).write_parquet),
    "sparse json": "\n".join(json.dumps({f"k{n}": 1}) for n in range(1_000)),
}


@pytest.mark.parametrize("content", SWELLING.values(), ids=SWELLING)
def test_a_small_file_cannot_unpack_past_the_limit(read, content):
    assert len(content) < 10**5
    with pytest.raises(LimitExceeded, match="NETFIT_MAX_UPLOAD_BYTES"):
        read(content, max_bytes=10**6)


@pytest.mark.parametrize("name", ["gzip", "parquet", "xlsx", "json", "jsonl", "npz", "mat"])
def test_limits_on_rows_and_columns(read, name):
    assert read(FILES[name], limits=Limits(max_rows=3, max_columns=2)).table.rows == 3
    with pytest.raises(LimitExceeded, match="NETFIT_MAX_ROWS"):
        read(FILES[name], limits=Limits(max_rows=2))
    with pytest.raises(LimitExceeded, match="NETFIT_MAX_COLUMNS"):
        read(FILES[name], limits=Limits(max_columns=1))
