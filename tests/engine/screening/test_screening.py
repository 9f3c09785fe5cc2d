"""Bad readings are left out, and real extremes are not."""

import tracemalloc

import numpy as np
import pytest

from netfit_engine.base.limits import Limits
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import History, Query
from netfit_engine.planning.prepare import training_samples
from tests.support import readings
from tests.support.plans import plan, planned_samples, refused
from tests.support.readings import (
    DYNAMIC,
    DYNAMIC_EXTREMES,
    STATIC,
    STATIC_EXTREMES,
    frozen,
    spiked,
)
from tests.support.tables import table
from tests.support.training import rmse, train

ROWS = 1000
NARX = {"type": "narx", "hidden": [4], "input_delays": [1, 2], "output_delays": [1, 2]}


def prepared(columns, dynamic=False, **request):
    inputs = [name for name in columns if name.startswith("u")]
    request.setdefault("network", {"type": "auto", "dynamic": dynamic})
    return planned_samples(table(**columns), inputs=inputs, **request)[1]


def counted(samples, column=None):
    return sum(part.rows for part in samples.left_out if column in (None, part.column))


def drawn(system, seed=0, rows=ROWS):
    rng = np.random.default_rng(seed)
    return rng, system(rng, rows)[0]


def error_of(columns, system):
    network = NARX if system in DYNAMIC else {"hidden": [8]}
    model = train(columns, network=network, training={"restarts": 1}).model
    test, truth = system(np.random.default_rng(99), ROWS)
    inputs, past = np.column_stack([test[coding.name] for coding in model.inputs]), 50
    history = History(inputs[:past], test["y"][:past, None]) if model.is_dynamic else None
    predicted = Predictor(model, "m", Limits()).predict(Query(inputs[past:], history=history))
    return rmse(predicted.outputs, truth[past:])


@pytest.mark.parametrize("system", STATIC + DYNAMIC)
def test_clean_samples_are_the_same_to_the_bit(system):
    for seed in range(3):
        columns, dynamic = drawn(system, seed)[1], system in DYNAMIC
        screened, plain = (
            prepared(columns, dynamic, training={"loss": x}) for x in ("auto", "squared")
        )
        assert screened.left_out == ()
        assert np.array_equal(screened.inputs, plain.inputs)
        assert np.array_equal(screened.targets, plain.targets)


@pytest.mark.parametrize("system", STATIC_EXTREMES + DYNAMIC_EXTREMES)
def test_real_extremes_stay(system):
    dynamic = system in DYNAMIC_EXTREMES
    lost = [counted(prepared(drawn(system, seed)[1], dynamic)) for seed in range(5)]
    assert np.median(lost) == 0
    assert max(lost) <= 0.006 * ROWS


@pytest.mark.parametrize("column", ["y", "u0"])
@pytest.mark.parametrize("system", STATIC + DYNAMIC)
def test_spikes_are_counted_in_their_column(system, column):
    for seed in range(3):
        rng, columns = drawn(system, seed)
        assert (
            17 <= counted(prepared(spiked(rng, columns, column), system in DYNAMIC), column) <= 21
        )


@pytest.mark.parametrize("column", ["y", "u0"])
@pytest.mark.parametrize("fault", [spiked, frozen])
@pytest.mark.parametrize("system", [readings.surface, readings.slow_log, readings.two_inputs])
def test_faults_cost_less_than_three_tenths(system, fault, column):
    rng, columns = drawn(system)
    assert error_of(fault(rng, columns, column), system) < 1.3 * error_of(columns, system)


@pytest.mark.parametrize("system", [readings.narrow_peak, readings.skewed_input, readings.river])
def test_spikes_are_told_from_real_peaks_beside_them(system):
    rng, columns = drawn(system)
    assert 17 <= counted(prepared(spiked(rng, columns, "y"), system is readings.river)) <= 22


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("column", ["y", "u0"])
def test_a_wild_value_does_not_spoil_the_scaling(column, dynamic):
    _, columns = drawn(readings.two_inputs if dynamic else readings.surface)
    clean = prepared(columns, dynamic)
    columns[column][[100, 500]] = 3e38, -1e25
    samples = prepared(columns, dynamic)
    assert counted(samples) == 2
    for side in ("input_codings", "target_codings"):
        assert getattr(samples, side)[0].scale == pytest.approx(getattr(clean, side)[0].scale, 0.01)


def test_a_bad_input_is_interpolated_only_where_that_is_accurate():
    for system, is_split in ((readings.two_inputs, False), (readings.resonance, True)):
        _, columns = drawn(system)
        row = 300 + np.abs(columns["u0"][301:401] - columns["u0"][299:399]).argmin()
        columns["u0"][row] = 40.0
        samples = prepared(columns, dynamic=True)
        (part,) = samples.left_out
        assert ("split" in part.reason, len(samples.sequences) == 2) == (is_split, is_split)
        assert np.abs(samples.inputs).max() < 4


@pytest.mark.parametrize("frequency", [0.1, 0.3, 0.35, 0.7])
def test_a_steep_start_is_no_spike(frequency):
    series = table(y=np.sin(frequency * np.arange(200)))
    network = {"hidden": [], "output_delays": [1, 2]}
    assert not planned_samples(series, targets=["y"], inputs=[], network=network)[1].left_out


@pytest.mark.parametrize("every", [1, 10])
def test_spikes_are_found_among_missing_targets(every):
    rng, columns = drawn(readings.slow_and_noisy, rows=3000)
    columns["y"][(np.arange(3000) % every > 0) | (rng.random(3000) < 0.1)] = np.nan
    assert counted(prepared(columns, dynamic=True)) == 0
    columns["y"][np.flatnonzero(~np.isnan(columns["y"]))[40::50][:5]] += 10
    assert counted(prepared(columns, dynamic=True)) == 5


def test_the_loss_chooses_what_is_left_out():
    rng, skewed = drawn(readings.skewed_noise)
    assert counted(prepared(skewed, training={"loss": "robust"})) > counted(prepared(skewed)) == 0
    faulty = spiked(rng, drawn(readings.surface)[1], "y")
    assert counted(prepared(faulty, training={"loss": "squared"})) == 0
    preset = {"preset": "pyrenn", "network": {"hidden": [2]}}
    assert plan(table(**faulty), **preset).request.training.loss == "squared"
    assert counted(prepared(faulty, **preset)) == 0
    assert counted(prepared(faulty, **preset, training={"loss": "auto"})) == 20
    labelled = table(u=faulty["u0"], y=["a", "b"] * 500)
    assert refused(labelled, training={"loss": "robust"})[0] == "/training/loss"


@pytest.mark.parametrize("system", [readings.five_inputs, readings.curve, readings.two_inputs])
def test_screening_stays_within_the_memory_that_was_planned(system):
    rng, columns = drawn(system, rows=40_000)
    data = table(**frozen(rng, spiked(rng, spiked(rng, columns, "y"), "u0"), "y"))
    request = {"network": {"type": "auto", "dynamic": system in DYNAMIC}}
    made = plan(data, **request)
    training_samples(made, [data], None)  # loads the kernels
    tracemalloc.start()
    training_samples(made, [data], None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < made.memory_bytes + 8_000_000  # a pilot's own needs do not grow with the rows


def test_a_job_with_no_time_for_it_says_so():
    rng, columns = drawn(readings.surface)
    made, samples = planned_samples(
        table(**spiked(rng, columns, "y")), training={"max_seconds": 0.02}
    )
    assert samples.left_out == ()
    assert "not looked for" in made.notes[0]


@pytest.mark.parametrize("dynamic", [False, True])
def test_any_small_table_gives_whole_samples(dynamic):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        rows = int(rng.choice([30, 33, 60, 200]))
        kinds = [
            np.zeros(rows), rng.standard_cauchy(rows), readings.rain(rng, rows, 0.1),
            readings.steps(rng, rows), readings.smooth(rng, rows), (rng.random(rows) > 0.5) * 1e99,
        ]  # fmt: skip
        columns = {name: kinds[rng.integers(6)].copy() for name in ("u0", "u1", "y", "z")}
        columns = frozen(rng, spiked(rng, columns, "y"), "u0", 0.15)
        columns["z"][10:][rng.random(rows - 10) < rng.choice([0.0, 0.2, 0.9])] = np.nan
        columns |= {"u2": list(rng.choice(["a", "b"], rows)), "w": rng.choice([0.0, 1, 1, 2], rows)}
        columns["run"] = np.arange(rows) // rng.choice([12, 1000])
        roles = {"weight_column": "w", "sequence_column": "run" if dynamic else None}
        samples = prepared(columns, dynamic, targets=["y", "z"], roles=roles)
        assert np.isfinite(samples.inputs).all()
        assert sum(map(len, samples.sequences)) == len(samples.inputs) == len(samples.row_weights)


def test_an_input_that_moves_in_steps_is_found_frozen_if_it_missed_some():
    for seed in range(30):
        rng, columns = drawn(readings.stepped_lag, seed)
        stuck = frozen(rng, columns, "u0")
        assert not counted(prepared(columns, True))
        assert counted(prepared(stuck, True), "u0") or np.std(stuck["u0"] - columns["u0"]) < 0.1
