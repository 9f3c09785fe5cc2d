"""Which seasons are found, in steps and over the calendar."""

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.support.plans import planned_samples
from tests.support.tables import table

HOUR, DAY = 3600.0, 86400.0


def found(step=HOUR, **columns):
    """The periods, and the calendar's seasons."""
    time = 1.7e9 // DAY * DAY + step * np.arange(len(columns["y"]))
    rows = table({"time": {"type": "time"}}, time=time, **columns)
    request = {"roles": {"time_column": "time"}, "training": {"loss": "squared"}}
    samples = planned_samples(rows, **request)[1]
    return samples.seasons, samples.calendar.seasons if samples.calendar else []


def wandering(rng, rows, size):
    return size * (rng.normal(size=rows) + 0.1 * np.cumsum(rng.normal(size=rows)))


@pytest.mark.parametrize("seed", range(4))
def test_seasons_are_found_under_noise_drift_and_gaps(seed):
    rng, steps = np.random.default_rng(seed), np.arange(1500)
    is_open = (steps % 24 > 7) & (steps % 24 < 18) & (steps // 24 % 7 < 5)
    office = np.where(rng.random(1500) < 0.1, np.nan, is_open + wandering(rng, 1500, 0.1))
    assert found(y=office) == ((24, 168), ["day", "week"])
    periods, calendar = found(y=rng.normal(size=37)[steps % 37] + wandering(rng, 1500, 0.5))
    assert (periods[-1], calendar) == (37, [])
    yearly = np.sin(2 * np.pi * steps / 365.25) + 0.5 * (steps % 7 == 0)
    assert found(DAY, y=yearly + rng.normal(0, 0.2, 1500))[1] == ["week", "year"]


@pytest.mark.parametrize("seed", range(8))
def test_none_is_found_in_noise_a_walk_or_a_resonance(seed):
    rng = np.random.default_rng(seed)
    noise, angle = rng.normal(size=rng.integers(100, 3000)), 2 * np.pi / rng.uniform(8, 30)
    ringing = lfilter([1], [1, -1.8 * np.cos(angle), 0.81], noise)
    for y in (noise, np.cumsum(noise), ringing, np.ones(len(noise))):
        assert found(y=y) == ((), [])


@pytest.mark.parametrize("seed", range(4))
def test_a_season_of_the_inputs_is_none_of_the_plant(seed):
    rng, steps = np.random.default_rng(seed), np.arange(1200)

    def plant(u):
        return lfilter([0, 0, 0.4], [1, -1.2, 0.6], np.tanh(u)) + rng.normal(0, 0.05, len(u))

    played_again = rng.normal(size=24)[steps % 24]
    weather = np.sin(2 * np.pi * steps / 24) + lfilter([0.3], [1, -0.95], rng.normal(size=1200))
    assert found(u=played_again, y=plant(played_again)) == ((), [])
    assert found(u=weather, y=plant(weather)) == ((), [])
    assert found(u=weather, y=plant(weather) + (steps % 24 > 12)) == ((24,), ["day"])
