"""Simulated systems, with and without faults in their readings."""

import numpy as np
from scipy.signal import lfilter


def lag(values, pole):
    return lfilter([0, 1 - pole], [1, -pole], values)


def smooth(rng, rows, pole=0.9):
    values = lag(lag(rng.normal(size=rows + 100), pole), 0.6)[100:]
    return values / values.std()


def steps(rng, rows, hold=15):
    return rng.uniform(-1.7, 1.7, rows)[np.cumsum(rng.random(rows) < 1 / hold)]


def rain(rng, rows, share=0.05):
    return rng.exponential(1, rows) * (rng.random(rows) < share)


def record(rng, inputs, truth, noise=0.05):
    """The columns u0, u1, … and y, and the y that has no noise."""
    y = truth + noise * truth.std() * rng.normal(size=len(truth))
    return {f"u{n}": values for n, values in enumerate(inputs)} | {"y": y}, truth


def curve(rng, rows):
    x = np.sort(rng.uniform(0, 10, rows))
    return record(rng, [x], np.sin(x) + 0.3 * x)


def surface(rng, rows):
    a, b = rng.uniform(-2, 2, (2, rows))
    return record(rng, [a, b], np.sin(a) * b + 0.5 * a)


def five_inputs(rng, rows):
    x = rng.uniform(0, 1, (5, rows))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return record(rng, x, y, 0.1)


def slow_log(rng, rows):
    a, b, c = (smooth(rng, rows, 0.8) for _ in range(3))
    return record(rng, [a, b, c], np.tanh(a) + 0.5 * b + 0.2 * b * c, 0.1)


def narrow_peak(rng, rows):
    a, b = rng.uniform(0, 1, (2, rows))
    return record(rng, [a, b], b + 8 * np.exp(-(((a - 0.4) / 0.006) ** 2)))


def rare_corner(rng, rows):
    x = rng.uniform(0, 1, (3, rows))
    return record(rng, x, x[2] + 6.0 * ((x[0] > 0.87) & (x[1] > 0.87)))


def skewed_noise(rng, rows):
    a, b = rng.uniform(0, 1, (2, rows))
    mean = 1 + a + b
    return {"u0": a, "u1": b, "y": mean * rng.lognormal(-0.5, 1, rows)}, mean


def rare_claims(rng, rows):
    a = rng.uniform(0, 1, rows)
    return {"u0": a, "y": (1 + a) * rain(rng, rows, 0.03)}, 0.03 * (1 + a)


def skewed_input(rng, rows):
    a, b = rng.lognormal(0, 1.2, rows), rng.standard_t(2, rows)
    return record(rng, [a, b], np.sqrt(a) + np.tanh(b))


def far_operating_point(rng, rows):
    a, b = rng.uniform(0, 1, (2, rows))
    a[: rows // 50] += 8
    return record(rng, [a, b], a * np.exp(-a / 2) + 0.2 * b)


def exponential(rng, rows):
    x = rng.normal(size=(3, rows))
    return record(rng, x, np.exp(x[0] + 0.5 * x[1] * x[2]), 0.0)


def clipped_curve(rng, rows):
    columns, truth = curve(rng, rows)
    return columns | {"y": columns["y"].clip(0.8, 3)}, truth.clip(0.8, 3)


def stepped_lag(rng, rows):
    u = steps(rng, rows)
    return record(rng, [u], lag(np.tanh(u), 0.85))


def resonance(rng, rows):
    u = rng.uniform(-1.7, 1.7, rows)
    return record(rng, [u], lfilter([0, 0.3], [1, -1.5, 0.8], np.tanh(u)))


def two_inputs(rng, rows):
    a, b = smooth(rng, rows), smooth(rng, rows, 0.7)
    return record(rng, [a, b], lag(a + 0.2 * a**2, 0.8) - lag(lag(b, 0.5), 0.6))


def slow_and_noisy(rng, rows):
    u = steps(rng, rows, 25) + 0.03 * rng.normal(size=rows)
    return record(rng, [u], lag(lag(u, 0.93), 0.6), 0.15)


def river(rng, rows):
    u = rain(rng, rows)
    return record(rng, [u], lag(u, 0.4) ** 1.5 + lag(u, 0.95), 0.02)


def unmeasured_impacts(rng, rows):
    u, blows = smooth(rng, rows), 10 * rain(rng, rows, 0.01)
    return record(rng, [u], lag(u, 0.7) + lfilter([1], [1, -0.8, 0.4], blows))


def clipped_kicks(rng, rows):
    u = smooth(rng, rows, 0.5) + 10 * rain(rng, rows, 0.02)
    return record(rng, [u], lag(u.clip(-2.5, 2.5), 0.7))


def contact(rng, rows):
    u = rng.normal(size=rows)
    return record(rng, [u], lag(u, 0.6) + 20 * np.maximum(u - 2, 0))


def held_setpoint(rng, rows):
    u = smooth(rng, rows, 0.6)
    u[rows // 2 : rows // 2 + rows // 8] = 1.2
    return record(rng, [u], lag(lag(u + 0.3 * u**2, 0.8), 0.5))


def overflowing_tank(rng, rows):
    columns, truth = stepped_lag(rng, rows)
    return columns | {"y": columns["y"].clip(None, 0.6)}, truth.clip(None, 0.6)


def backlash(rng, rows):
    u, y = smooth(rng, rows, 0.95), np.zeros(rows)
    for row in range(1, rows):
        y[row] = np.clip(y[row - 1], u[row] - 0.4, u[row] + 0.4)
    return record(rng, [u], y, 0.0)


def daily_peak(rng, rows):
    return record(rng, [], smooth(rng, rows) + 8.0 * (np.arange(rows) % 48 == 7))


STATIC = [curve, surface, five_inputs, slow_log]
DYNAMIC = [stepped_lag, resonance, two_inputs, slow_and_noisy]
STATIC_EXTREMES = [
    narrow_peak, rare_corner, skewed_noise, rare_claims, skewed_input, far_operating_point,
    exponential, clipped_curve,
]  # fmt: skip
DYNAMIC_EXTREMES = [
    river, unmeasured_impacts, clipped_kicks, contact, held_setpoint, overflowing_tank, backlash,
    daily_peak,
]  # fmt: skip


def spiked(rng, columns, name, share=0.02):
    values = columns[name].copy()
    rows = rng.choice(len(values), round(share * len(values)), replace=False)
    values[rows] += values.std() * rng.uniform(5, 15, len(rows)) * rng.choice([-1, 1], len(rows))
    return columns | {name: values}


def frozen(rng, columns, name, share=0.05):
    values = columns[name].copy()
    start = int(rng.uniform(0.1, 0.85) * len(values))
    values[start : start + round(share * len(values))] = values[start]
    return columns | {name: values}
