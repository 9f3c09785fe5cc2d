"""MATLAB's objects, TDMS and OpenDocument sheets."""

import io
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from matio import load_from_mat, save_to_mat
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat
from scipy.io.matlab import MatlabObject

from netfit_engine.base.errors import InvalidInput, LimitExceeded

U, Y = np.array([1.5, 2, 3]), np.array([10.0, 20, 35])
VALUES = {"u": U.tolist(), "y": Y.tolist()}
pytestmark = pytest.mark.filterwarnings("ignore:duration_to_mat")
versions = pytest.mark.parametrize("version", ["v7", "v7.3"])


@pytest.fixture
def mat(tmp_path):
    def mat(variables, version="v7.3", edit=None):
        path = tmp_path / "saved.mat"
        save_to_mat(path, variables, version=version)
        if edit:
            with h5py.File(path, "r+") as file:
                edit(file)
        return path.read_bytes()

    return mat


def old_mat(variables, **options):
    file = io.BytesIO()
    savemat(file, variables, **options)
    return file.getvalue()


def cell(*items):
    array = np.empty((1, len(items)), object)
    for position, item in enumerate(items):
        array[0, position] = item
    return array


def iddata(**fields):
    record = np.empty((1, 1), [(name, object) for name in fields])
    record[0, 0] = tuple(fields.values())
    return MatlabObject(record, "iddata")


@versions
def test_arrays_beside_a_string_object(read, cells, mat, version):
    note = np.array([["rig 3"]], np.dtypes.StringDType())
    assert cells(read(mat({"u": U, "y": Y, "note": note}, version))) == VALUES


def test_version_4_and_logical_arrays(read, cells):
    assert cells(read(old_mat({"u": U, "y": Y}, format="4"))) == VALUES
    assert cells(read(old_mat({"on": U > 2}))) == {"on": [0, 0, 1]}


@versions
def test_a_table_keeps_its_types(read, cells, mat, version):
    kinds = {"kind": pd.Categorical(["oak", "ash", "oak"]), "run": ["a", "b", "c"]}
    days = pd.to_datetime([0, 1, 2], unit="D").as_unit("ns")
    found = cells(read(mat({"T": pd.DataFrame({**VALUES, **kinds, "day": days})}, version)))
    assert found == VALUES | {n: list(v) for n, v in kinds.items()} | {"day": [0, 86_400, 172_800]}


@versions
def test_a_timetable_keeps_its_times(read, cells, mat, version):
    frame = pd.DataFrame(VALUES, pd.to_timedelta([0, 1, 3], unit="ms").as_unit("ms").rename("Time"))
    reading = read(mat({"log": frame}, version))
    assert cells(reading) == {"Time": [0, 0.001, 0.003], **VALUES}
    assert reading.table.columns["Time"].summary.type == "time"


def test_a_timetable_has_its_units_and_cannot_claim_endless_rows(read, mat, tmp_path):
    frame = pd.DataFrame(VALUES, pd.to_timedelta([0, 1, 2], unit="s").rename("Time"))
    mat({"log": frame})
    raw = load_from_mat(tmp_path / "saved.mat", raw_data=True)
    fields = raw["log"].properties["any"][0, 0]
    fields["varUnits"] = cell(np.array(["V"]), np.array(["mm"]))
    assert read(mat(raw)).table.columns["y"].summary.unit == "mm"
    fields["numRows"] = np.array([[1e7]])
    with pytest.raises(LimitExceeded):
        read(mat(raw), max_bytes=10**6)


def test_one_of_several_tables_is_chosen_by_name(read, cells, mat):
    content = mat({"fit": pd.DataFrame(VALUES), "test": pd.DataFrame(VALUES)[:2]})
    with pytest.raises(InvalidInput, match="variables=fit"):
        read(content)
    assert cells(read(content, variables=["fit"])) == VALUES


def test_iddata_has_its_names_units_and_sample_time(read, cells):
    names = {"InputName": cell("u"), "OutputName": cell("y"), "OutputUnit": cell("mm")}
    clock = {"Ts": cell(0.5), "Tstart": cell(1.0), "TimeUnit": "minutes"}
    data = {"InputData": cell(U[:, None]), "OutputData": cell(Y[:, None])}
    reading = read(old_mat({"z": iddata(**data, **names, **clock, Utility={"made": np.ones(6)})}))
    assert cells(reading) == {"time": [60, 90, 120], **VALUES}
    assert reading.table.columns["time"].summary.type == "time"
    assert reading.table.columns["y"].summary.unit == "mm"


def test_the_experiments_of_iddata_follow_one_another(read, cells):
    data = iddata(OutputData=cell(Y[:, None], Y[:2, None]), Ts=cell(1.0, 2.0))
    assert cells(read(old_mat({"z": data}))) == {
        "experiment": ["Exp1"] * 3 + ["Exp2"] * 2,
        "time": [0, 1, 2, 0, 2],
        "OutputData": [10, 20, 35, 10, 20],
    }


def as_class(dataset, name):
    dataset.attrs["MATLAB_class"] = np.bytes_(name)


def unwritten_array(file):
    as_class(file.create_dataset("big", (1, 10**7), "f8", chunks=(1, 1000)), "double")


def one_array_in_many_cells(file):
    as_class(array := file.create_dataset("one", data=np.zeros((1, 2_000))), "double")
    as_class(file.create_dataset("c", data=[[array.ref] * 200], dtype=h5py.ref_dtype), "cell")


@pytest.mark.parametrize("edit", [unwritten_array, one_array_in_many_cells])
def test_a_small_hdf5_file_cannot_unpack_past_the_limit(read, mat, edit):
    with pytest.raises(LimitExceeded, match="NETFIT_MAX_UPLOAD_BYTES"):
        read(mat({"u": U}, edit=edit), max_bytes=10**6)


@pytest.mark.parametrize("how", ["link", "storage"])
def test_a_mat_file_cannot_read_other_files(read, mat, tmp_path, how):
    other = tmp_path / "other"
    other.write_bytes(Y.tobytes())

    def edit(file):
        if how == "link":
            file["y"] = h5py.ExternalLink(other, "y")
        else:
            as_class(file.create_dataset("y", (1, 3), "f8", external=[(other, 0, 24)]), "double")

    with pytest.raises(InvalidInput, match="other files"):
        read(mat({"u": U}, edit=edit))


def tdms(*channels):
    file = io.BytesIO()
    with TdmsWriter(file) as writer:
        writer.write_segment([ChannelObject(*channel) for channel in channels])
    return file.getvalue()


def test_tdms_waveforms_have_their_times_and_units(read, cells):
    waveform = {"wf_increment": 0.25, "wf_start_offset": 1.0, "unit_string": "V"}
    reading = read(tdms(("run", "u", U, waveform), ("run", "y", Y, waveform)))
    assert cells(reading) == {"time": [1, 1.25, 1.5], **VALUES}
    assert [c.summary.unit for c in reading.table.columns.values()] == ["s", "V", "V"]


def test_tdms_timestamps_are_in_utc(read):
    stamps = np.array([0, 1, 2], "datetime64[s]")
    table = read(tdms(("run", "at", stamps), ("run", "u", U, {"wf_increment": 1.0}))).table
    assert list(table.columns) == ["at", "u"]
    assert table.columns["at"].summary.time_zone == "UTC"


def test_tdms_channels_of_different_rates_need_a_choice(read, cells):
    content = tdms(("slow", "u", U, {"wf_increment": 2.0}), ("fast", "y", Y, {"wf_increment": 1.0}))
    with pytest.raises(InvalidInput, match=r"different sample times.* variables=fast\.y"):
        read(content)
    assert cells(read(content, variables=["slow"])) == {"time": [0, 2, 4], "u": VALUES["u"]}
    assert cells(read(content, variables=["fast.y"]))["time"] == [0, 1, 2]


def test_tdms_counts_eight_bytes_a_sample(read):
    with pytest.raises(LimitExceeded):
        read(tdms(("run", "u", np.zeros(200_000, np.int8))), max_bytes=10**6)


def ods(*rows):
    table = f'<table:table table:name="log">{"".join(rows)}</table:table>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    return file.getvalue()


def row(*cells, repeats=1):
    inner = "".join(cells)
    return f'<table:table-row table:number-rows-repeated="{repeats}">{inner}</table:table-row>'


def ods_cell(kind="", value="", repeats=1, inner=""):
    name = "value" if kind == "float" else f"{kind}-value"
    typed = f'office:value-type="{kind}"' * bool(kind) + f' office:{name}="{value}"' * bool(value)
    start = f'table:table-cell table:number-columns-repeated="{repeats}" {typed}'
    return f"<{start}>{inner}</table:table-cell>"


def test_the_kinds_of_cell_in_ods(read):
    names = row(*(ods_cell("string", name) for name in ("elapsed", "at", "u", "y")))
    values = ods_cell("time", "PT26H00M01.5S"), ods_cell("date", "2024-01-02T03:04:00")
    body = row(*values, ods_cell("float", "1.5", 2), ods_cell(repeats=1020), repeats=2)
    reading = read(ods(names, body, row(ods_cell(repeats=1024), repeats=10**6)))
    assert reading.understood.format == "ods"
    assert (
        reading.understood.first_rows == [["26:00:01.500000", "2024-01-02T03:04:00", 1.5, 1.5]] * 2
    )


@pytest.mark.parametrize(
    "rows",
    [
        [row(ods_cell("float", "1", 100), repeats=10_000)],
        [row(ods_cell(), repeats=10**6), row(ods_cell("float", "1"))],
        [row(ods_cell("string", inner='<text:p><text:s text:c="2000000"/></text:p>'))],
    ],
    ids=["cells", "rows", "spaces"],
)
def test_repeats_in_ods_cannot_unpack_past_the_limit(read, rows):
    with pytest.raises(LimitExceeded, match="NETFIT_MAX_UPLOAD_BYTES"):
        read(ods(*rows), max_bytes=10**6)


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize("days", [[0, 0.5, 1, 1.25, 59.5, 60.5, 400], [1.5, 2, 2.5]])
def test_elapsed_time_in_excel_passes_24_hours(read, cells, days, from_1904):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 1, ["u", *range(len(days))])
        sheet.write_column(0, 2, ["elapsed", *days], book.add_format({"num_format": "[h]:mm:ss"}))
    reading = read(file.getvalue())
    assert cells(reading)["elapsed"] == [86_400 * day for day in days]
    assert reading.table.columns["elapsed"].summary.type == "time"


def test_parquet_is_read_less_the_columns_that_cannot_be_used(read, cells):
    reading = read((Path(__file__).parent / "files" / "arrow_types.parquet").read_bytes())
    assert cells(reading) == {"at": [0, 60], "u": [1.5, 2.5], "kind": ["oak", "ash"]}
    assert reading.table.columns["at"].summary.time_zone == "+05:30"
    assert "['json', 'wide', 'uuid', 'bytes']" in reading.understood.notes[0]
