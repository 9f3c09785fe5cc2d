import math

import pytest

from netfit_engine.base.errors import InvalidInput, LimitExceeded
from netfit_engine.base.limits import Limits
from netfit_engine.data.encoding import CategoryCoding
from netfit_reading import from_matrices, from_pairs, from_rows

LIMITS = Limits()


@pytest.mark.parametrize(
    "make",
    [
        lambda: from_pairs([[[0, 4], [1]], [[1, 5], [2]], [[2, 6], [3]]], LIMITS),
        lambda: from_pairs([[[0.0, 4.0], 1.0], [[1.0, 5.0], 2.0], [[2.0, 6.0], 3.0]], LIMITS),
        lambda: from_matrices([[0, 1, 2], [4, 5, 6]], [[1, 2, 3]], LIMITS),
        lambda: from_matrices([[0, 1, 2], [4, 5, 6]], [1, 2, 3], LIMITS),
        lambda: from_matrices([[0, 1, 2], [4, 5, 6]], [[1], [2], [3]], LIMITS),
    ],
)
def test_each_spelling_gives_the_same_table_and_targets(cells, make):
    inline = make()
    assert cells(inline) == {"x1": [0, 1, 2], "x2": [4, 5, 6], "y1": [1, 2, 3]}
    assert inline.targets == ["y1"]
    assert not inline.table.columns["x1"].summary.is_index


def test_a_series_has_no_inputs(cells):
    assert cells(from_matrices([], [1, None, 3], LIMITS)) == {"y1": [1, None, 3]}


def test_records_in_any_order_with_gaps(cells):
    inline = from_rows([{"u": 1, "k": "a"}, {"k": None, "u": [2.5]}, {"k": "b"}], LIMITS)
    assert cells(inline) == {"u": [1, 2.5, None], "k": ["a", None, "b"]}
    assert inline.targets is None


def test_a_number_matches_a_text_category(cells):
    codings = [CategoryCoding(name="k", categories=["2", "more"])]
    assert cells(from_rows([{"k": 2.0}], LIMITS, codings=codings)) == {"k": ["2"]}


@pytest.mark.parametrize(
    ("p", "y"),
    [
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]),
        ([[1], [2], [3]], [[2], [4], [6]]),
        ([[1, 2], [3, 4], [5, 6]], [[1, 2], [3, 4], [5, 6]]),
    ],
)
def test_transposed_matrices_are_refused(p, y):
    with pytest.raises(InvalidInput, match="rows and columns look swapped"):
        from_matrices(p, y, LIMITS)


@pytest.mark.parametrize("bad", [math.nan, math.inf, 10**400, {"a": 1}, [1, 2]])
def test_a_bad_value_is_pointed_at(bad):
    for pointer, make in {
        "/data/rows/1/m~1s": lambda: from_rows([{"m/s": 1}, {"m/s": bad}], LIMITS),
        "/data/pairs/0/0/1": lambda: from_pairs([[[1, bad], [1]]], LIMITS),
        "/data/Y/0/1": lambda: from_matrices([[1, 2]], [[1, bad]], LIMITS),
    }.items():
        with pytest.raises(InvalidInput, match="finite number") as caught:
            make()
        assert caught.value.pointer == pointer


@pytest.mark.parametrize(
    ("make", "pointer"),
    [
        (lambda: from_rows([], LIMITS), "/data/rows"),
        (lambda: from_rows([{"u": 1}, [1]], LIMITS), "/data/rows/1"),
        (lambda: from_pairs([], LIMITS), "/data/pairs"),
        (lambda: from_pairs([[[1]]], LIMITS), "/data/pairs/0"),
        (lambda: from_pairs([[[1], []]], LIMITS), "/data/pairs"),
        (lambda: from_pairs([[[1], [1]], [[1, 2], [1]]], LIMITS), "/data/pairs/1/0"),
        (lambda: from_matrices([[1, 2, 3]], [[1, 2]], LIMITS), "/data/Y"),
        (lambda: from_matrices([[1]], [], LIMITS), "/data/Y"),
    ],
)
def test_a_bad_shape_is_pointed_at(make, pointer):
    with pytest.raises(InvalidInput) as caught:
        make()
    assert caught.value.pointer == pointer


def test_the_limit_on_rows():
    with pytest.raises(LimitExceeded, match="NETFIT_MAX_ROWS"):
        from_pairs([[1, 1]] * 3, Limits(max_rows=2))
