"""Metrics against errors recomputed from `predict`, and against values worked out by hand."""

import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.samples import Samples
from netfit_engine.model import forecasts
from netfit_engine.model.coder import Coder
from netfit_engine.model.metrics import score
from netfit_engine.model.query import History
from tests.support.models import future, linear_model, number, predict, random_model, random_rows


def samples_of(model, *sequences):
    """Each sequence is its rows of inputs and its rows of targets."""
    inputs, targets = ([row for sequence in sequences for row in sequence[n]] for n in (0, 1))
    ends = np.cumsum([0, *(len(sequence[0]) for sequence in sequences)]).tolist()
    return Samples(
        model.inputs,
        model.targets,
        Coder(model.inputs).encode(inputs, ""),
        Coder(model.targets).encode(targets, "", allow_missing=True),
        None,
        tuple(map(range, ends, ends[1:])),
    )


def series(model, *sequences):
    return samples_of(model, *(([[]] * len(y), [[value] for value in y]) for y in sequences))


def forecast_errors(model, u, y, origin, steps):
    rows, history = slice(origin, origin + steps), History(u[:origin], y[:origin])
    outputs = predict(model, **future(model, u[rows]), history=history).outputs
    return outputs - np.array(y[rows], dtype=float)


def rms(errors):
    return np.sqrt(np.nanmean(np.square(errors), axis=0))


def figures(result, name):
    return np.array([getattr(target, name) for target in result.targets.values()]).T


@pytest.mark.parametrize("seed", range(16))
def test_metrics_equal_what_predict_gives(seed, monkeypatch):
    monkeypatch.setattr("netfit_engine.model.model.CHUNK_VALUES", 40)
    rng = np.random.default_rng(seed)
    model = random_model(rng, dynamic=True, modes=["replay"] if seed < 4 else None)
    data = [[random_rows(rng, part, n) for part in (model.inputs, model.targets)] for n in (22, 15)]
    data[0][1][12][0] = None
    samples = samples_of(model, *data)
    free = np.vstack([forecast_errors(model, u, y, 7, len(y) - 7) for u, y in data])
    one = [forecast_errors(model, u, y, t, 1)[0] for u, y in data for t in range(7, len(y))]
    leads = [forecast_errors(model, u, y, t, 3) for u, y in data for t in range(7, len(y) - 2)]
    measured = np.array([row for _, y in data for row in y[7:]], dtype=float)

    result = score(model, samples, warmup=7)
    assert result.rows_scored == 23 - (len(model.targets) == 1)
    assert figures(result, "rmse") == pytest.approx(rms(free))
    assert figures(result, "mae") == pytest.approx(np.nanmean(abs(free), axis=0))
    assert figures(result, "max_error") == pytest.approx(np.nanmax(abs(free), axis=0))
    assert figures(result, "r2") == pytest.approx(1 - rms(free) ** 2 / np.nanvar(measured, axis=0))
    assert figures(result, "one_step_rmse") == pytest.approx(rms(one))

    result = score(model, samples, warmup=7, horizon=3)
    assert result.origins == len(leads)
    assert figures(result, "lead_rmse") == pytest.approx(rms(leads))
    assert figures(result, "rmse") == pytest.approx(rms(leads)[-1])
    assert figures(result, "free_run_rmse") == pytest.approx(rms(free))


def test_static_errors_are_in_the_targets_units():
    model = linear_model({0: 1.0}, y=number("y", 1e6, 1e-3))
    samples = samples_of(model, ([[1], [2], [3]], [[4], [None], [-1]]))
    assert score(model, samples, horizon=5).model_dump() == {
        "rows_scored": 2,
        "targets": {
            "y": pytest.approx({"rows": 2, "rmse": 12.5**0.5, "mae": 3.5, "max_error": 4, "r2": -1})
        },
    }


def test_a_constant_target_has_no_r2():
    model = linear_model({0: 1.0})
    assert score(model, samples_of(model, ([[1]] * 3, [[0.1]] * 3))).targets["y"].r2 is None


def test_sequences_are_never_joined():
    model = linear_model({}, {1: 0.5})
    result = score(model, series(model, [8, 4, 2], [1], [8000, 4000, 2000]), horizon=2)
    target = result.targets["y"]
    assert (target.free_run_rmse, target.one_step_rmse, target.lead_rmse) == (0, 0, [0, 0])
    assert target.repeat_last_rmse == pytest.approx(rms([4, 2, 4000, 2000]))
    assert target.repeat_last_lead_rmse == pytest.approx(rms([[4, 6], [4000, 6000]]))


def test_the_warm_up_waits_for_a_measurement():
    model = linear_model({}, {1: 0.5})
    result = score(model, series(model, [None, None, 8, 4, 2]))
    assert (result.rows_scored, result.targets["y"].rmse) == (2, 0)


def test_a_diverged_free_run_is_stated():
    model = linear_model({}, {1: 2.0})
    samples = series(model, [1] * 2000)
    result = score(model, samples)
    assert "overflows at step" in result.diverged
    target = result.targets["y"]
    assert (target.rmse, target.r2, target.one_step_rmse) == (None, None, 1)
    assert score(model, samples, horizon=2).targets["y"].rmse == 3


def test_origins_are_bounded_and_spread_evenly(monkeypatch):
    monkeypatch.setattr(forecasts, "MOST_ORIGINS", 3)
    model = linear_model({}, {1: 0.0})
    result = score(model, series(model, range(51), range(50, 102)), horizon=1)
    assert (result.origins, result.rows_scored) == (3, 3)
    assert result.targets["y"].rmse == pytest.approx(rms([1, 51, 101]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_classifier_has_accuracy_and_a_confusion_matrix(dynamic):
    rng = np.random.default_rng(3)
    model = random_model(rng, dynamic=dynamic, classifier=True)
    u, y = (random_rows(rng, part, 46) for part in (model.inputs, model.targets))
    y[10] = [None]
    prediction = predict(model, **future(model, u[6:]), history=History(u[:6], y[:6]))
    pairs = [(true, said) for [true], said in zip(y[6:], prediction.labels, strict=True) if true]
    result = score(model, samples_of(model, (u, y)), warmup=6).targets["kind"]
    assert result.accuracy == sum(true == said for true, said in pairs) / 39
    assert result.confusion_matrix == [[pairs.count((t, s)) for s in "abc"] for t in "abc"]


@pytest.mark.parametrize(
    ("options", "pointer"),
    [({"warmup": 0}, "/warmup"), ({"warmup": 3}, "/warmup"), ({"horizon": 3}, "/horizon")],
)
def test_a_warm_up_or_horizon_that_does_not_fit_is_named(options, pointer):
    model = linear_model({}, {1: 0.5})
    with pytest.raises(InvalidInput) as caught:
        score(model, series(model, [8, 4, 2]), **options)
    assert caught.value.pointer == pointer
