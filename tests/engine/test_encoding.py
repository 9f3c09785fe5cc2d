import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import CategoryCoding, NumberCoding, encode
from netfit_engine.data.table import StrayValue
from tests.support.tables import table

CODINGS = [
    NumberCoding(name="Flow rate", offset=1.0, scale=2.0),
    CategoryCoding(name="valve", categories=["1", "open", "shut"]),
]


def test_columns_match_by_name_in_any_order_case_and_spacing():
    data = table(extra=[0, 0], valve=["shut", "open"], **{" flow  RATE": [3, 5]})
    assert encode(CODINGS, data).tolist() == [[1, 0, 0, 1], [2, 0, 1, 0]]


def test_one_column_never_stands_for_two():
    codings = [NumberCoding(name=name, offset=0.0, scale=1.0) for name in "Tt"]
    with pytest.raises(InvalidInput, match="no column 'T'"):
        encode(codings, table(t=[1]))


def test_labels_that_look_like_numbers_match_either_way():
    assert encode(CODINGS[1:], table(valve=[1])).tolist() == [[1, 0, 0]]
    grades = [CategoryCoding(name="grade", categories=[1.0, 2.0])]
    assert encode(grades, table(grade=["2"])).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"valve": ["open"]}, "no column 'Flow rate'"),
        ({"Flow rate": [1, 2], "valve": ["open", "ajar"]}, "'ajar' in row 2"),
        ({"Flow rate": [1, None], "valve": ["open", "open"]}, "no value in row 2"),
        ({"Flow rate": ["high"], "valve": ["open"]}, "holds text, such as 'high'"),
    ],
)
def test_errors_name_the_cause(columns, message):
    with pytest.raises(InvalidInput, match=message):
        encode(CODINGS, table(**columns))


def test_a_stray_word_is_named_even_where_gaps_are_allowed():
    data = table({"x": {"stray": StrayValue(row=2, value="ERR")}}, x=[1, None])
    with pytest.raises(InvalidInput, match="row 2 has 'ERR'"):
        encode([NumberCoding(name="x", offset=0.0, scale=1.0)], data, allow_missing=True)


def test_missing_values_can_be_allowed():
    data = table(valve=[None, "open"], **{"Flow rate": [3, None]})
    expected = [[1, np.nan, np.nan, np.nan], [np.nan, 0, 1, 0]]
    np.testing.assert_array_equal(encode(CODINGS, data, allow_missing=True), expected)


def test_a_value_that_overflows_when_scaled_is_refused():
    with pytest.raises(InvalidInput, match="too large"):
        encode([NumberCoding(name="x", offset=0.0, scale=1e-9)], table(x=[1e308]))
