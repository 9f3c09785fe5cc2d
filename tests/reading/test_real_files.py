"""Public files, exactly as their makers saved them."""

import json
import re

import pytest


@pytest.fixture
def raw(read, shared_data):
    return lambda name, **options: read((shared_data / "raw" / name).read_bytes(), **options).table


def test_every_file_has_the_shape_in_the_manifest(raw, shared_data):
    entries = json.loads((shared_data / "manifest.json").read_text())["raw"]
    assert set(entries) == {path.name for path in (shared_data / "raw").iterdir()}
    for name, entry in entries.items():
        table = raw(name)
        shapes = re.findall(r"(\d+) x (\d+)", entry["expected"])
        assert (str(table.rows), str(len(table.columns))) in shapes, name
        assert not any(column.summary.stray for column in table.columns.values()), name


def test_markers_and_times_of_a_european_logger(raw):
    assert raw("AirQualityUCI.csv").columns["NMHC(GT)"].summary.suspect_value == -200
    columns = raw("AirQualityUCI.csv", missing=["-200"]).columns
    assert not any(column.summary.suspect_value for column in columns.values())
    times = columns["Time"].values
    assert set(times[1:] - times[:-1]) == {3600}


def test_names_gaps_and_indices(raw):
    assert list(raw("Thurber.dat").columns) == ["y", "x"]
    assert "Temp °C" in raw("ysi_log.csv").columns
    assert raw("breast-cancer-wisconsin.data").columns["column_7"].summary.missing == 16
    columns = raw("proc1a.xlsx").columns
    assert [name for name in columns if columns[name].summary.is_index] == ["ONUM", "ONAM"]
