"""A seeded family of simulated series, with seasons and without, by which `auto`'s rules for
seasons are decided. A seed draws the length, the shapes, the noise and the drifts."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import lfilter

from netfit_engine.base.arrays import Floats


class Kind(NamedTuple):
    step: str
    periods: tuple[float, ...]
    """In steps. With none, the series has no season."""
    rows: tuple[int, int]
    """The fewest and the most to train on."""
    horizon: int
    grows: bool = False
    """The level has a trend, and the season grows with it."""
    has_input: bool = False
    has_burst: bool = False
    """One step of each cycle stands far out."""


KINDS = {
    "hourly_day": Kind("1h", (24,), (100, 1500), 24),
    "hourly_week": Kind("1h", (24, 168), (600, 3000), 168),
    "half_hourly_week": Kind("30m", (48, 336), (1500, 4000), 48),
    "hourly_burst": Kind("1h", (24,), (500, 2000), 24, has_burst=True),
    "hourly_heating": Kind("1h", (24, 168), (800, 3000), 24, has_input=True),
    "daily_week": Kind("1d", (7,), (60, 600), 14),
    "daily_year": Kind("1d", (7, 365.25), (800, 2500), 28),
    "daily_heating": Kind("1d", (7,), (150, 1000), 7, has_input=True),
    "weekly_year": Kind("1w", (365.25 / 7,), (160, 500), 52),
    "monthly": Kind("1mo", (12,), (48, 300), 12),
    "monthly_growing": Kind("1mo", (12,), (60, 240), 12, grows=True),
    "quarterly_growing": Kind("1q", (4,), (32, 120), 4, grows=True),
    "machine_cycle": Kind("1s", (37,), (200, 2000), 37),
    "none": Kind("1h", (), (200, 3000), 24),
    "none_heating": Kind("1h", (), (500, 3000), 24, has_input=True),
}


class Series(NamedTuple):
    frame: pl.DataFrame
    """`time`, any `outside`, and `y`."""
    known: int
    """The rows to train on. The rest test."""
    kind: Kind


def simulated(name: str, seed: int) -> Series:
    kind, rng = KINDS[name], np.random.default_rng([seed, list(KINDS).index(name)])
    known = int(np.exp(rng.uniform(*np.log(kind.rows))))
    rows = known + max(5 * kind.horizon, known // 4)
    steps, longest = np.arange(rows), max(kind.periods, default=100.0)
    season = np.zeros(rows)
    for period in kind.periods:
        own = _shape(steps / period, period, rng)
        if period % kind.periods[0] == 0 and period > kind.periods[0]:  # weekends are quieter
            is_weekend = steps // kind.periods[0] % 7 >= 5
            own = 0.2 * own - is_weekend * rng.uniform(0.3, 1.0) * (season - season.min())
        season = season + own
    if kind.has_burst:
        season += 8.0 * (steps % longest == 2)
    noise = np.exp(rng.uniform(np.log(0.05), np.log(0.6)))
    y = season + noise * _disturbance(rows, longest, rng, may_ring=not kind.periods)
    if kind.grows:
        y = (1 + 0.15 * y) * (1 + rng.uniform(1, 4) * steps / rows) ** rng.uniform(1, 1.5)
    columns = {}
    if kind.has_input:
        daily = np.sin(2 * np.pi * steps / 24) if kind.step == "1h" else 0.0
        columns["outside"] = outside = 0.7 * daily + _colored(rows, 0.98, rng)
        y = y + lfilter([0.3], [1, -0.7], 2 * np.maximum(0.5 - outside, 0.0))
    first = pl.datetime(2001, 1, 1)
    time = pl.select(first.dt.offset_by(_offsets(kind.step, rows))).to_series()
    return Series(pl.DataFrame({"time": time, **columns, "y": 100 + 10 * y}), known, kind)


def _offsets(step: str, rows: int) -> pl.Series:
    unit = step.lstrip("0123456789")
    return pl.Series([f"{row * int(step.removesuffix(unit))}{unit}" for row in range(rows)])


def _colored(rows: int, memory: float, rng: np.random.Generator) -> Floats:
    """With a variance of 1."""
    noise = rng.normal(size=rows + 500)
    return np.asarray(lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[500:])


def _shape(cycles: Floats, period: float, rng: np.random.Generator) -> Floats:
    """Smooth or sharp; fixed, or turning into another over the record."""
    harmonics = np.arange(1, min(period // 2, 30) + 1)
    sizes = harmonics ** -rng.uniform(0.7, 2.5)
    angles = 2 * np.pi * np.outer(cycles, harmonics)
    first, other = (np.cos(angles + rng.uniform(0, 7, len(sizes))) @ sizes for _ in range(2))
    drift = rng.choice([0.0, 0.0, 0.4, 1.0]) * np.linspace(-0.5, 0.5, len(cycles))
    return np.asarray((first + drift * other) / first.std())


def _disturbance(rows: int, period: float, rng: np.random.Generator, *, may_ring: bool) -> Floats:
    total = rng.uniform(0.2, 1) * rng.normal(size=rows)
    total += rng.uniform(0, 1) * _colored(rows, rng.uniform(0.5, 0.97), rng)
    total += rng.choice([0.0, 0.5, 2.0]) * np.cumsum(rng.normal(size=rows)) / np.sqrt(period)
    if may_ring and rng.random() < 0.5:
        radius, angle = rng.uniform(0.85, 0.97), 2 * np.pi / rng.uniform(6, 40)
        ringing = lfilter([1], [1, -2 * radius * np.cos(angle), radius**2], rng.normal(size=rows))
        total += 2 * ringing / ringing.std()
    return np.asarray(total)
