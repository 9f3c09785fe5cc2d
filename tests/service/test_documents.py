import json
import random

import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput
from netfit_service.documents import parse_document


def parse(text):
    return parse_document(text.ljust(2000).encode(), "inputs")


def as_lists(document):
    return json.loads(json.dumps(document, default=np.ndarray.tolist))


def random_value(draw, depth):
    kind = draw.randrange(5 if depth else 2)
    if kind == 0:
        return draw.choice([1, -2.5, None, True])
    if kind == 1:
        return draw.choice([3, 4, "],[", 'a"[,', "\\", "é{"])
    if kind == 2:
        return {name: random_value(draw, depth - 1) for name in draw.sample(["inputs", "a["], 2)}
    if kind == 3:
        return [[draw.random()] * 2 for _ in range(draw.randrange(9))]
    return [random_value(draw, depth - 1) for _ in range(draw.randrange(7))]


def test_regular_rows_become_an_array():
    rows = np.arange(600.0).reshape(-1, 2)
    document = parse("\ufeff" + json.dumps({"inputs": rows.tolist(), "other": [[1], {"a": []}]}))
    assert isinstance(document["inputs"], np.ndarray)
    assert as_lists(document) == {"inputs": rows.tolist(), "other": [[1], {"a": []}]}


@pytest.mark.parametrize(
    ("usual", "odd"),
    [([1], [[1]]), ([1, 2], [[1, 2], []]), ([1, 2], [1, [2]]), (1, [1]), ([1], 1), ([1], [1, 2])],
)
@pytest.mark.parametrize("place", [0, 150, 300])
def test_an_odd_row_is_kept_as_it_was_sent(usual, odd, place):
    rows = [usual] * 300
    rows.insert(place, odd)
    assert parse(json.dumps({"inputs": rows})) == {"inputs": rows}


def test_any_text_reads_as_json_reads_it():
    draw = random.Random(0)
    for _ in range(1500):
        text = json.dumps({"inputs": random_value(draw, 3), "history": random_value(draw, 3)})
        if draw.random() < 0.6:
            place = draw.randrange(len(text))
            text = text[:place] + draw.choice(["", *',[]{}"']) + text[place + draw.randrange(2) :]
        try:
            expected = json.loads(text)
        except ValueError:
            with pytest.raises(InvalidInput):
                parse(text)
        else:
            assert as_lists(parse(text)) == expected


def test_a_late_nan_is_pointed_at():
    with pytest.raises(InvalidInput) as caught:
        parse(json.dumps({"history": {"outputs": [[1, 2]] * 300 + [[1, float("nan")]]}}))
    assert caught.value.pointer == "/history/outputs/300/1"
