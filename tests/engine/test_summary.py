import numpy as np
import pytest

from netfit_engine.data.summary import number_column, text_column


def summary(values, name="v"):
    return number_column(name, np.array(values, dtype=float)).summary


def readings(low, high):
    return np.random.default_rng(0).uniform(low, high, 200).tolist()


def test_the_range_leaves_out_gaps():
    found = summary([1, np.nan, 4])
    assert (found.missing, found.min, found.max, found.mean) == (1, 1, 4, 2.5)
    assert summary([np.nan]).mean is None


def test_the_mean_of_huge_numbers_is_finite():
    assert summary([1.7e308, 1.5e308]).mean == pytest.approx(1.6e308)


@pytest.mark.parametrize(
    ("rest", "marker"),
    [
        (readings(0, 10), -200),
        (readings(600, 2000), -200),
        (readings(-10, 40), -200),
        (readings(-10, 40), -99.9),
        (readings(0, 360), 999),
        (readings(0, 1e5), -9999),
        (readings(0, 1000), 65535),
        (readings(20, 30), -1),
        (readings(-1, 1), 9.9e37),
        ([0, 1, 0, 1], -9999),
        (readings(-20, 80), -200),
        (readings(-100, 400), -200),
        (readings(0, 900), 6999),
        ([*readings(-50, 900), 7999, 7999], -7999),
    ],
)
def test_a_repeated_round_value_far_from_the_rest_is_suspect(rest, marker):
    assert summary([*rest, marker, marker]).suspect_value == marker


@pytest.mark.parametrize(
    "values",
    [
        [*readings(0, 10), 500],
        [*readings(0, 10), 523.7, 523.7],
        [*readings(0, 100), 100, 100],
        [*readings(-190, 200), -200, -200],
        [*readings(50, 60), 0, 0],
        [-100, 0, 100, 200] * 5,
        [1, 10, 100, 1000] * 5,
        [0, 100] * 5,
        [-1, 1] * 5,
        [-200] * 5,
        [-1000, -100, -10, 0] * 5,
        [*range(1970, 2000)] * 8,
        [5, 10, 1999, 1999],
    ],
)
def test_outliers_limits_and_set_points_are_not_suspect(values):
    assert summary(values).suspect_value is None


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("index", [0, 1, 2, 3], True),
        ("Sample No.", [1, 2, 3, 4], True),
        ("patient_id", [907, 13, 455, 28], True),
        ("Time (s)", [0, 0.1, 0.2, 0.3], True),
        ("x", [0, 1, 2, 3], False),
        ("T", [20, 21, 22, 23], False),
        ("acid", [1, 2, 3, 4], False),
        ("time", [30, 10, 20, 10], False),
        ("run_id", [1, 1, 2, 2], False),
        ("Reynolds number", [100, 200, 300, 400], False),
    ],
)
def test_an_index_needs_both_the_name_and_the_values(name, values, expected):
    assert summary(values, name).is_index is expected


@pytest.mark.parametrize("sign", [1, -1])
def test_an_over_range_mark_is_suspect_where_readings_run_up_to_it(sign):
    assert summary(sign * np.minimum(readings(0, 9000), 7999)).suspect_value == sign * 7999


@pytest.mark.parametrize(
    ("unit", "values", "expected"),
    [("second", np.arange(30) / 100, True), ("V", range(30), False), ("s", readings(0, 9), False)],
)
def test_evenly_rising_seconds_are_an_index_under_any_name(unit, values, expected):
    assert number_column("x", np.array(values, float), unit=unit).summary.is_index is expected


def test_text_that_differs_in_every_row_names_the_rows():
    labels = [f"part {n}" for n in range(30)]
    assert text_column("k", np.arange(30.0), labels).summary.is_index
    assert not text_column("k", np.arange(30.0) % 3, labels[:3]).summary.is_index
