"""Logs with real clocks and gaps, against the clean logs that they were made from."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from netfit_engine.data.units import same_unit
from tests.support.plans import MLP, NARX, omitted, plan, planned_samples, refused, signal
from tests.support.tables import table

DATED = {"t": {"type": "time"}}
EPOCH = 1_717_200_000.0
SEEDS = pytest.mark.parametrize("seed", range(12))


def gridded(*tables, **options):
    roles, raw = {"time_column": "t", **options}, {"scaling": "none", "loss": "squared"}
    return planned_samples(*tables, roles=roles, network=NARX, training=raw)


def clean_log(random, rows=300):
    """A step, and an input that dwells at each level."""
    step = random.choice([0.02, 1, 5, 60, 900, 3600])
    changes = np.append(True, random.random(rows - 1) < 0.1)
    u = random.normal(size=rows)[np.cumsum(changes)]
    return step, EPOCH + step * np.arange(rows), u, random.normal(size=rows)


def assert_is(samples, u, y):
    assert samples.sequences == (range(len(u)),)
    assert_array_equal(samples.inputs[:, 0], u)
    assert_array_equal(samples.targets[:, 0], y)


def seconds(dates):
    return np.asarray(dates).astype("datetime64[s]").astype(float)


@SEEDS
@pytest.mark.parametrize("jitter", [0.02, 0.2, 0.4])
def test_a_jittered_log_gives_the_clean_grid(seed, jitter):
    random = np.random.default_rng(seed)
    step, t, u, y = clean_log(random)
    t = t + step * random.uniform(-jitter, jitter, len(t))
    made, samples = gridded(table(DATED, t=t, u=u, y=y))
    assert made.clock.step == step
    assert_is(samples, u, y)


@SEEDS
def test_a_drifting_clock_with_event_rows_gives_the_clean_grid(seed):
    random = np.random.default_rng(seed)
    step, t, u, y = clean_log(random, 2000)
    t = t + step * np.cumsum(random.uniform(-0.03, 0.05, len(t)))
    events = t[random.choice(1999, 40, replace=False)] + step * random.uniform(0.25, 0.75, 40)
    order = np.argsort(np.append(t, events))
    t, wrong = np.append(t, events)[order], np.full(40, 99.0)
    data = table(DATED, t=t, u=np.append(u, wrong)[order], y=np.append(y, wrong)[order])
    made, samples = gridded(data)
    assert_is(samples, u, y)
    assert omitted(made) == {"t": 40}


@SEEDS
def test_a_fast_log_is_thinned_to_the_clean_grid(seed):
    random = np.random.default_rng(seed)
    step, t, u, y = clean_log(random, 100)
    fast_u, fast_y = np.full((2, 991), 99.0)
    fast_u[::10], fast_y[::10] = u, y
    fast = table(DATED, t=np.linspace(t[0], t[-1], 991), u=fast_u, y=fast_y)
    made, samples = gridded(fast, step=float(step))
    assert_is(samples, u, y)
    assert "991 rows" in made.notes[0]
    made, samples = gridded(fast, table(DATED, t=t, u=u, y=y))
    assert made.clock.step == step
    assert_array_equal(samples.targets[:, 0], np.tile(y, 2))


@SEEDS
def test_an_input_that_is_logged_on_change_gives_the_clean_grid(seed):
    random = np.random.default_rng(seed)
    step, t, u, y = clean_log(random)
    changes = np.diff(u, prepend=nan) != 0
    made, samples = gridded(table(DATED, t=t, u=np.where(changes, u, nan), y=y))
    assert_is(samples, u, y)
    assert f"'u' in {(~changes).sum()} of 300" in made.notes[0]

    # A historian gives each tag a row, and a time, of its own.
    own = t[changes] + step * random.uniform(-0.4, 0.4, changes.sum())
    columns = {
        "t": np.append(t, own),
        "u": np.append(np.full(len(t), nan), u[changes]),
        "y": np.append(y, np.full(len(own), nan)),
    }
    order = np.argsort(columns["t"])
    assert_is(gridded(table(DATED, **{n: v[order] for n, v in columns.items()}))[1], u, y)


@SEEDS
def test_no_step_reads_the_future_and_no_target_is_invented(seed):
    """Each value is its own time, in a log with no beat at all."""
    random = np.random.default_rng(seed)
    t = np.cumsum(random.exponential(random.uniform(0.3, 1.2), 400))
    u, y = (np.where(random.random(400) < share, t, nan) for share in (0.6, 0.8))
    u[0] = y[0] = t[0]
    _, samples = gridded(table(t=t, u=u, y=y), step=1.0, max_hold=50)
    (steps,) = samples.sequences
    inputs, targets = samples.inputs[:, 0], samples.targets[:, 0]
    offsets = targets - np.arange(len(steps))
    assert np.nanmax(offsets) - np.nanmin(offsets) <= 1
    latest_grid = np.arange(len(steps)) + np.nanmin(offsets) + 0.5
    assert (inputs <= latest_grid + 0.5).all()
    assert (np.diff(inputs) >= 0).all() and np.isin(inputs, u).all()
    measured = targets[~np.isnan(targets)]
    assert (np.diff(measured) > 0).all() and np.isin(measured, y).all()


def test_brief_gaps_are_bridged_and_long_ones_split():
    t = np.delete(np.arange(200.0), [10, 11, *range(50, 80)])
    u = np.where((t == 30) | ((t >= 120) & (t < 150)), nan, t)
    made, samples = gridded(table(t=t, u=u, y=t))
    assert [len(rows) for rows in samples.sequences] == [50, 48, 50]
    assert samples.inputs[[9, 10, 11, 12, 30], 0].tolist() == [9, 9, 9, 12, 29]
    assert np.flatnonzero(np.isnan(samples.targets)).tolist() == [10, 11]
    assert omitted(made) == {"t": 30, "u": 22, "y": 2}
    assert len(gridded(table(t=t, u=u, y=t), max_hold=30)[1].sequences) == 1


def test_no_reading_is_held_into_another_recording():
    data = table(
        run=list("aaaabbbbb"),
        t=[0, 1, 2, 3, 0, 1, 2, 3, 4],
        u=[1, 2, 3, 4, None, 6, 7, None, 9],
        y=range(9),
    )
    _, samples = gridded(data, sequence_column="run")
    assert samples.inputs[:, 0].tolist() == [1, 2, 3, 4, 6, 7, 7, 9]


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "Australia/Sydney"])
def test_a_year_of_local_time_is_unbroken(zone, minutes, is_named):
    start, rows = datetime(2023, 1, 1, tzinfo=UTC), 365 * 24 * 60 // minutes
    hours = [(start + timedelta(hours=n)).astimezone(ZoneInfo(zone)) for n in range(365 * 24)]
    on_the_hour = seconds([hour.replace(tzinfo=None) for hour in hours])
    t = (on_the_hour[:, None] + 60 * np.arange(0, 60, minutes)).ravel()
    u, y = signal(rows), signal(rows, 1)
    made, samples = gridded(table(DATED, t=t, u=u, y=y), time_zone=zone if is_named else None)
    assert made.clock.step == 60 * minutes
    assert_is(samples, u, y)


def test_an_hour_that_is_absent_on_another_night_is_a_gap():
    t = np.delete(seconds("2023-03-18") + 3600.0 * np.arange(72), 26)
    assert len(gridded(table(DATED, t=t, u=t, y=t))[1].targets) == 72


MONTHS = np.arange("2015-01", "2020-01", dtype="datetime64[M]")
DAYS = np.arange("2021-01-04", "2021-04-01", dtype="datetime64[D]")


@pytest.mark.parametrize(
    ("t", "step"),
    [
        (seconds(MONTHS), "month"),
        (seconds(MONTHS) - 86400, "month"),
        (seconds(np.busday_offset(MONTHS.astype("datetime64[D]"), 0, "forward")), "month"),
        (seconds(MONTHS[::3]), "quarter"),
        (seconds(np.arange("1950", "2020", dtype="datetime64[Y]")), "year"),
        (seconds(DAYS[np.is_busday(DAYS)]) + 16 * 3600, "business_day"),
        (seconds(DAYS), 86400),
        (EPOCH + 28 * 86400 * np.arange(30), 28 * 86400),
    ],
)
def test_calendar_steps(t, step):
    made, samples = gridded(table(DATED, t=t, u=t, y=t))
    assert made.clock.step == step
    assert_is(samples, t, t)


@pytest.mark.parametrize("days", [5, 20])
def test_a_last_month_that_is_not_over_is_left_out(days):
    whole = seconds(MONTHS)
    t = np.append(whole, whole[-1] + days * 86400)
    made, samples = gridded(table(DATED, t=t, u=t, y=t))
    assert_is(samples, whole, whole)
    assert omitted(made) == {"t": 1}


def test_working_hours_keep_their_step_and_split_at_night():
    t = EPOCH + (86400 * np.arange(20)[:, None] + 3600 * np.arange(8)).ravel()
    made, samples = gridded(table(DATED, t=t, u=t, y=t))
    assert (made.clock.step, len(samples.sequences)) == (3600, 20)


def test_repeated_rows_are_one_but_recordings_are_not_mixed():
    t, u = np.arange(40.0), signal()
    assert_is(gridded(table(t=np.tile(t, 2), u=np.tile(u, 2), y=np.tile(u, 2)))[1], u, u)
    again = table(t=np.append(t, t + 0.4), u=signal(80), y=signal(80))
    assert "starts again in row 41" in refused(again, roles={"time_column": "t"})[1]


@pytest.mark.parametrize(
    ("options", "pointer", "words"),
    [
        ({"step": 1e-3}, "/data/time_column", "usual step is 1, and the model's is 0.001"),
        ({"step": 1e-300}, "/data/time_column", "too many steps"),
        ({"step": 1e-6, "max_hold": 10**9}, "/data/time_column", "would become"),
        ({"step": "month"}, "/data/step", "dates"),
        ({"time_zone": "Europe/Paris"}, "/data/time_zone", "dates"),
        ({"time_column": None, "step": 2}, "/data/step", "time_column"),
    ],
)
def test_options_that_do_not_suit_the_data_are_refused(options, pointer, words):
    data = table(t=range(40), u=signal(), y=signal())
    at, message = refused(data, roles={"time_column": "t"} | options, network=NARX)
    assert at == pointer and words in message


def test_a_static_job_has_no_use_for_a_step():
    assert refused(roles={"max_hold": 3}, network=MLP)[0] == "/data/max_hold"


def test_a_nearly_empty_column_is_an_input_only_where_it_is_logged_on_change():
    marks, setpoint = [None] * 200, np.full(200, nan)
    marks[0], marks[150], setpoint[::40] = "Logged", "Stopped", signal(5)
    data = table(t=range(200), u=signal(200), marks=marks, setpoint=setpoint, y=signal(200))
    assert plan(data, roles={"time_column": "t"}).inputs == ["u", "setpoint"]
    static = plan(data)
    assert static.inputs == ["t", "u"]
    assert "nearly empty" in static.left_out[-1].reason


def test_a_column_that_costs_most_rows_is_named():
    data = table(u=signal(), v=np.where(np.arange(40) < 12, signal(), nan), y=signal())
    assert "'v' has no value in 28 rows" in plan(data).notes[0]
    assert "'v'" in refused(table(v=[1, None, None], y=[1, 2, 3]))[1]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [("°C", "deg C", True), ("RPM", "rpm", True), ("m³/h", "m3/h", True), ("cm", None, True),
     ("cm", "mm", False), ("mW", "MW", False), ("°C", "°F", False), ("s", "ms", False)],
)  # fmt: skip
def test_units(one, other, is_same):
    assert same_unit(one, other) == is_same


def test_the_codings_keep_their_columns_units():
    _, samples = planned_samples(table({"y": {"unit": "cm"}}, u=signal(), y=signal()))
    assert (samples.input_codings[0].unit, samples.target_codings[0].unit) == (None, "cm")
