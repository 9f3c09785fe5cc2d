"""Rows unlike the training data are named, and ordinary ones are not."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.formats import weight_json
from netfit_engine.model.aligned import predict_table
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Query, row_ranges
from tests.support.tables import table
from tests.support.training import plant, predicted, train

QUICK = {"network": {"type": "mlp", "hidden": [2]}, "training": {"max_iterations": 2}}


def fitted(points, **request):
    columns = {f"x{n}": values for n, values in enumerate(points.T)}
    noise = np.random.default_rng(0).normal(size=len(points))
    return train(columns | {"y": points[:, 0] + noise}, **request or QUICK).model


def named(model, points, **query):
    return len(predicted(model, points, **query).unfamiliar or ()) / len(points)


def ring(rng, rows):
    angle = rng.uniform(0, 2 * np.pi, rows)
    points = np.column_stack([np.cos(angle), np.sin(angle)]) * rng.uniform(0.7, 1, (rows, 1))
    return points, rng.uniform(-0.4, 0.4, (rows, 2))


def gap(rng, rows):
    sides = rng.choice([-1, 1], (rows, 1))
    return sides * rng.uniform(0.3, 1, (rows, 1)), rng.uniform(-0.3, 0.3, (rows, 1))


def correlated(columns):
    def draw(rng, rows):
        mixing = np.random.default_rng(0).normal(size=(3, columns))
        points = rng.normal(size=(rows, 3)) @ mixing + rng.normal(0, 0.1, (rows, columns))
        return points, rng.permuted(points, axis=0)

    return draw


def among_others(draw):
    def with_others(rng, rows):
        return [np.hstack([part, rng.normal(size=(rows, 5))]) for part in draw(rng, rows)]

    return with_others


def one_of_many_out_of_range(rng, rows):
    points = rng.uniform(-1, 1, (rows, 12))
    return points, np.column_stack([np.full(rows, 1.4), points[:, 1:]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "draw",
    [
        *(ring, gap, among_others(ring), among_others(gap)),
        *(correlated(8), correlated(90), one_of_many_out_of_range),
    ],
)
def test_holes_are_named_and_ordinary_rows_are_not(draw, seed):
    rng = np.random.default_rng(seed)
    model = fitted(draw(rng, 800)[0])
    ordinary, hole = draw(rng, 2000)
    assert named(model, ordinary) <= 0.05
    assert named(model, hole) >= 0.9


@pytest.mark.parametrize("shape", [(30, 4), (200, 60), (1500, 100), (300, 1000)])
def test_ordinary_rows_are_familiar_with_many_columns(shape):
    rng = np.random.default_rng(0)
    linear = {"network": {"hidden": []}, "training": {"max_iterations": 0}}
    model = fitted(rng.normal(size=shape), **linear)
    assert named(model, rng.normal(size=(1000, shape[1]))) <= 0.05


def test_a_category_has_its_own_region():
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=400)
    x = rng.uniform(0, 1, 400) + kind
    model = train({"x": x, "kind": [["a", "b"][k] for k in kind], "y": x}, **QUICK).model
    rows = [[0.5, "a"], [0.5, "b"], [1.5, "b"], [1.5, "a"]]
    assert Predictor(model, "m", Limits()).predict(Query(rows)).unfamiliar == [1, 3]


def test_novelty_follows_the_documented_formula_and_grows_with_distance():
    for draw in (ring, among_others(gap), correlated(20)):
        points, hole = draw(np.random.default_rng(0), 300)
        model, rows = fitted(points), np.vstack([points, hole, 3 * points])
        signals = (rows - points.mean(axis=0)) / points.std(axis=0)
        domain = json.loads(weight_json.dump(model))["domain"]
        low, high, distances = np.array(domain["low"]), np.array(domain["high"]), []
        for part in domain["ellipsoids"]:
            d, radii = signals / domain["scale"] - part["centre"], np.array(part["radii"])
            along = (d @ np.transpose(part["axes"])) ** 2
            across = (d**2).sum(axis=1) - along.sum(axis=1) if len(d.T) > 16 else 0.0
            distances.append(np.sqrt(along @ radii[:-1] ** -2 + across / radii[-1] ** 2))
        box = (np.abs(2 * signals - low - high) / (high - low)).max(axis=1)
        expected = np.maximum(np.min(distances, axis=0), box)
        for hole in domain["holes"]:
            d = (signals / domain["scale"])[:, hole["columns"]] - hole["centre"]
            expected = np.maximum(expected, 2 - np.linalg.norm(d, axis=1) / hole["radius"])
        assert model.domain.novelty(signals, None, least=0.0) == pytest.approx(expected)
        assert predicted(model, rows).novelty == pytest.approx(np.maximum(expected, 1.0))
        assert (np.diff(predicted(model, points[0] * [[10], [20], [40]]).novelty) > 0).all()


def test_no_training_row_is_kept():
    points = np.random.default_rng(0).standard_cauchy((200, 3))
    model = fitted(points)
    scaled = (points - [c.offset for c in model.inputs]) / [c.scale for c in model.inputs]
    for part in model.domain.ellipsoids:
        assert np.abs(scaled / model.domain.scale - part.centre).max(axis=1).min() > 1e-4


def test_a_dynamic_model_counts_the_rows_that_were_sent():
    network = {"type": "narx", "hidden": [3], "input_delays": [1], "output_delays": [1, 2]}
    model = train(plant(800), network=network, training={"max_iterations": 30}).model
    assert model.domain.outputs == (0,)
    test = plant(600, seed=1)
    test["u"][100] = 9.0
    predictor = Predictor(model, "m", Limits())
    records = [{"u": u, "y": y} for u, y in zip(*test.values(), strict=True)]
    on_records = predictor.predict(Query(records, warmup=20))
    on_table = predict_table(predictor, Query(table(**test), warmup=20), ColumnRoles())
    assert 100 in on_table.unfamiliar
    assert len(on_table.unfamiliar) <= 30
    assert on_records.unfamiliar == on_table.unfamiliar
    assert on_records.notices[-1] == on_table.notices[-1]


@pytest.mark.parametrize(
    "network",
    [
        {"type": "state_space", "states": 1, "hidden": [], "integrator": True},
        {"type": "narx", "hidden": [], "input_delays": [0, 1], "output_delays": [1, 2]},
    ],
)
def test_an_integrator_may_reach_any_level(network):
    u, fresh = np.random.default_rng(0).normal(size=(2, 600))
    y = lfilter([0, 0.5], [1, -1.5, 0.5], u)
    model = train({"u": u, "y": y}, network=network, training={"max_iterations": 20}).model
    records = [{"u": value, "y": 500.0} for value in fresh]
    prediction = Predictor(model, "m", Limits()).predict(Query(records, warmup=20))
    assert prediction.outputs[0, 0] > 400
    assert len(prediction.unfamiliar or ()) <= 30


def test_a_continued_model_keeps_the_old_region_and_does_not_grow_for_the_same_one():
    rng = np.random.default_rng(0)
    old, new = rng.uniform(0, 1, (2, 400, 2)) + np.array([0, 3])[:, None, None]
    model = fitted(old)
    for _ in range(4):
        model = fitted(rng.permutation(new), initial=model, training={"max_iterations": 1})
    assert max(named(model, old), named(model, new)) <= 0.05
    assert named(model, old + 1.5) == 1.0
    assert len(model.domain.ellipsoids) <= 120


def test_only_a_model_with_a_domain_is_version_2():
    points, hole = among_others(gap)(np.random.default_rng(0), 400)
    model = fitted(points)
    written = weight_json.dump(model)
    assert json.loads(written)["version"] == 2
    assert weight_json.dump(weight_json.load(written)) == written
    assert (
        predicted(weight_json.load(written), hole).novelty == predicted(model, hole).novelty
    ).all()
    preset = fitted(points, preset="pyrenn", **QUICK)
    for plain in (replace(model, domain=None), preset, fitted(points[:9])):
        document = json.loads(weight_json.dump(plain))
        assert (document["version"], "domain" in document) == (1, False)
        assert predicted(plain, hole).unfamiliar is None


@pytest.mark.parametrize(
    ("path", "value", "pointer"),
    [
        ("version", 1, "/domain"),
        ("domain/outputs", [1], None),
        ("domain/low", [0.0], None),
        ("domain/low", [9.0, 9.0], None),
        ("domain/scale/0", 0.0, None),
        ("domain/ellipsoids", [], None),
        ("domain/ellipsoids/1/centre", [0.0] * 3, None),
        ("domain/ellipsoids/1/axes", [[1.0, 0.0]], None),
        ("domain/ellipsoids/1/axes", [[1.0, 0.0], [1.0]], None),
        ("domain/ellipsoids/1/axes", [[1.0, 0.0], [1.0, 0.0]], None),
        ("domain/ellipsoids/1/radii", [1.0, 1.0], None),
        ("domain/ellipsoids/1/radii", [1.0, 2.0, 1.0], None),
    ],
)
def test_a_damaged_domain_is_refused(path, value, pointer):
    part = document = json.loads(weight_json.dump(fitted(ring(np.random.default_rng(0), 80)[0])))
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    for step in steps:
        part = part[step]
    part[last] = value
    with pytest.raises(InvalidInput) as caught:
        weight_json.load(json.dumps(document).encode())
    assert caught.value.pointer == (pointer or f"/{path}")


def test_rows_as_ranges():
    assert row_ranges([3, 4, 5, 12, 14, 15]) == "3-5, 12, 14-15"
    assert row_ranges([3, 4, 5, 12, 14, 15], 2) == "3-5, 12, ..."
