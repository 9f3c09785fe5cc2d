"""The best inputs, against optima that are known and against plain sampling."""

from dataclasses import replace

import numpy as np
import pytest

import netfit
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.model.model import Estimate
from tests.support.acting import optimize
from tests.support.models import linear_model, number, predict, random_model

pytestmark = pytest.mark.filterwarnings("ignore::netfit.NetfitWarning")


def fitted(columns, targets, hidden):
    return netfit.fit(columns, targets, network={"hidden": hidden}, max_iterations=60)


@pytest.fixture(scope="module")
def hill():
    """Its top is 3 + 1, at a = 0.3, b = -0.2 and the second kind. The cost is a + b."""
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 400))
    kind = rng.choice(["p", "q", "r"], 400)
    height = 3 - (a - 0.3) ** 2 - (b + 0.2) ** 2 + (kind == "q") - (kind == "r")
    return fitted({"a": a, "b": b, "kind": kind, "y": height, "cost": a + b}, ["y", "cost"], [8])


def test_it_finds_the_top_with_its_category_and_an_interval(hill):
    best = hill.optimize(maximize="y")
    assert best["inputs"] == pytest.approx({"a": 0.3, "b": -0.2, "kind": "q"}, abs=0.02)
    assert best["outputs"]["y"] == hill.predict(best["inputs"])["y"]
    assert best["lower"]["y"] < best["outputs"]["y"] < best["upper"]["y"]
    assert "notices" not in best


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"fixed": {"a": 0.5, "kind": "r"}}, (0.5, -0.2, "r")),
        ({"bounds": {"a": [None, 0.1], "kind": ["r", "p"]}}, (0.1, -0.2, "p")),
        ({"bounds": {"a": [-1e6, 1e6], "b": [-1e6, 1e6]}}, (0.3, -0.2, "q")),
        ({"limits": {"cost": [None, -0.5]}}, (0.0, -0.5, "q")),
        ({"limits": {"cost": [0.5, 0.5]}}, (0.5, 0.0, "q")),
    ],
)
def test_it_keeps_to_what_it_is_given(hill, fields, expected):
    best = hill.optimize(maximize="y", **fields)
    assert tuple(best["inputs"].values()) == pytest.approx(expected, abs=0.02)
    low, high = fields.get("limits", {}).get("cost", [None, np.inf])
    assert best["outputs"]["cost"] <= high + (1e-6 if low else 0)


def test_setpoints_are_met_or_said_to_be_out_of_reach(hill):
    best = hill.optimize(setpoints={"y": 2.7, "cost": 0.3})
    assert best["outputs"] == pytest.approx({"y": 2.7, "cost": 0.3}, abs=1e-3)
    assert "'y' is out of reach" in hill.optimize(setpoints={"y": 5})["notices"][0]


def test_only_the_limits_that_cannot_be_met_are_named(hill):
    with pytest.raises(InvalidInput, match=r"'y' comes no nearer to 5 than [34]\.") as refusal:
        hill.optimize(minimize="cost", limits={"y": [5, None], "cost": [-1, 1]})
    assert "'cost'" not in str(refusal.value)
    assert refusal.value.pointer == "/limits/y"


def test_it_stays_on_the_thin_sheet_that_the_data_covers():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(4, 3.0), 500) + rng.normal(0, 0.003, (500, 4))
    model = fitted(dict(zip("abcd", shares.T, strict=True)) | {"y": shares @ [1, 2, 3, 4]}, "y", [])

    best, anywhere = (model.optimize(maximize="y", within_data=flag) for flag in (True, False))
    assert sum(best["inputs"].values()) == pytest.approx(1, abs=0.02)
    assert best["outputs"]["y"] >= np.quantile(shares @ [1, 2, 3, 4], 0.99)
    assert not model.predict(best["inputs"], interval=0.9)["unfamiliar"]
    assert sum(anywhere["inputs"].values()) > 2
    assert "do not trust" in anywhere["notices"][0]
    with pytest.raises(InvalidInput, match="nothing near"):
        model.optimize(maximize="y", fixed={"a": 0.6, "b": 0.6, "c": 0.6})


def test_it_reaches_a_corner_only_if_the_data_fills_its_ranges():
    rows = np.random.default_rng(0).random((1000, 8))

    def best_sum(rows):
        columns = dict(zip("abcdefgh", rows.T, strict=True))
        best = fitted(columns | {"y": rows.sum(axis=1)}, "y", []).optimize(maximize="y")
        assert "notices" not in best
        return sum(best["inputs"].values())

    assert best_sum(rows) == pytest.approx(8, abs=0.02)
    assert best_sum(rows[rows[:, :3].sum(axis=1) < 2.2]) < 7.7


@pytest.mark.parametrize("seed", range(12))
def test_no_sampled_row_beats_it(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, dynamic=False, classifier=seed % 4 == 0)
    numbers = [x for x in model.inputs if isinstance(x, NumberCoding)]
    bounds = {x.name: [x.offset - 2 * x.scale, x.offset + 2 * x.scale] for x in numbers}
    name = "kind=a" if model.classes else "y0"
    columns = [
        (rng.uniform(*bounds[x.name], 3000) if x in numbers else rng.choice(x.categories, 3000))
        for x in model.inputs
    ]
    sampled = predict(model, list(map(list, zip(*(x.tolist() for x in columns), strict=True))))
    best = optimize(model, minimize=name, bounds=bounds)
    assert best["outputs"][name] <= sampled.outputs[:, 0].min() + 1e-6
    assert all(low <= best["inputs"][x] <= high for x, (low, high) in bounds.items())


def test_a_dynamic_model_is_taken_at_rest_and_passes_on_its_open_gains():
    model = linear_model({1: 0.6}, {1: 0.8}, u=number("u", 3, 2, min=0, max=10))
    model = replace(model, steady_gain={"y": {"u": Estimate(value=3, stderr=2)}})
    best = optimize(model, setpoints={"y": 12})
    assert best["inputs"] == pytest.approx({"u": 4}, abs=1e-4)
    assert "does not determine the steady gain from 'u to y'" in best["notices"][0]
    with pytest.raises(InvalidInput, match="no single rest point"):
        optimize(linear_model({1: 0.6}, {1: 1.0}), maximize="y", bounds={"u": [0, 1]})


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"maximize": None}, ""),
        ({"minimize": "y"}, "/maximize"),
        ({"maximize": "a"}, "/maximize"),
        ({"fixed": {"y": 1}}, "/fixed/y"),
        ({"fixed": {"a": "high"}}, "/fixed/a"),
        ({"fixed": {"a": 1e300}}, "/fixed/a"),
        ({"fixed": {"kind": "s"}}, "/fixed/kind"),
        ({"fixed": {"a": 1}, "bounds": {"a": [0, 1]}}, "/fixed/a"),
        ({"bounds": {"a": [1, 0]}}, "/bounds/a"),
        ({"bounds": {"a": [1]}}, "/bounds/a"),
        ({"bounds": {"kind": []}}, "/bounds/kind"),
        ({"bounds": {"kind": ["p", "s"]}}, "/bounds/kind/1"),
        ({"limits": {"y": [2, 1]}}, "/limits/y"),
        ({"limits": {"y": [1e300, None]}}, "/limits/y"),
        ({"limits": {"a": [1, 2]}}, "/limits/a"),
    ],
)
def test_a_mistake_is_pointed_at(hill, fields, pointer):
    with pytest.raises(InvalidInput) as refusal:
        hill.optimize(**{"maximize": "y"} | fields)
    assert refusal.value.pointer == pointer
