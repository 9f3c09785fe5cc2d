"""Writes the example logs of plants in operation. Run `python examples/simulate_logs.py`."""

from pathlib import Path

import numpy as np


def oven_log(steps: int, seed: int) -> np.ndarray:
    """Rows of time (s), power (%) and temperature (°C), under PI control and a drifting load.

    At rest, one more percent of power gives 2 °C.
    """
    random, rows = np.random.default_rng(seed), []
    element = oven = setpoint = 120.0
    integral, load = 50.0, 0.0
    for step in range(steps):
        if random.random() < 1 / 100:
            setpoint = random.uniform(105, 135)
        measured = oven + random.normal(0, 0.15)
        integral += 0.04 * (setpoint - measured)
        power = np.clip(integral + 0.5 * (setpoint - measured), 0, 100)
        rows.append([10 * step, power, measured])
        load = 0.999 * load + random.normal(0, 0.3)
        element += (20 + 2 * power - element) / 4
        oven += (element + load - oven) / 15
    return np.array(rows)


def column_log(steps: int, seed: int) -> np.ndarray:
    """Rows of time (min), reflux ratio, feed (t/h) and a laboratory's impurity (%) each hour."""
    random = np.random.default_rng(seed)
    reflux, feed = (
        np.repeat(random.uniform(low, high, steps), random.integers(10, 60, steps))[:steps]
        for low, high in [(2, 4), (8, 12)]
    )
    impurity, now = np.empty(steps), 1.5
    for step in range(steps):
        impurity[step] = now
        now += (0.45 * feed[step] / reflux[step] - now) / 8
    impurity += random.normal(0, 0.02, steps)
    impurity[np.arange(steps) % 12 > 0] = np.nan
    return np.column_stack([5 * np.arange(steps), reflux, feed, impurity])


def office_log(days: int, seed: int) -> list[str]:
    """Hourly lines of local time, outside temperature (°C) and an office's load (kW)."""
    random = np.random.default_rng(seed)
    hours = np.arange(24 * days)
    weather, level = (
        np.convolve(random.normal(0, size, len(hours) + 299), 0.98 ** np.arange(300), "valid")
        for size in (0.6, 0.4)
    )
    outside = 4 - 3 * np.cos(2 * np.pi * (hours - 3) / 24) + weather
    is_open = (hours % 24 >= 7) & (hours % 24 < 19) & (hours // 24 % 7 < 5)
    load = 80 + 60 * is_open + 2.5 * (15 - outside) + level + random.normal(0, 3, len(hours))
    times = np.datetime64("2024-01-01T00:00") + hours * np.timedelta64(1, "h")
    return [f"{t},{x:.1f},{y:.1f}" for t, x, y in zip(times, outside, load, strict=True)]


def write(name: str, header: str, rows: np.ndarray) -> None:
    lines = [",".join("" if np.isnan(x) else f"{x:.5g}" for x in row) for row in rows]
    Path(__file__).with_name(name).write_text("\n".join([header, *lines, ""]))


if __name__ == "__main__":
    write("oven_log.csv", "time,power,temperature", oven_log(3000, 1))
    write("column_log.csv", "time,reflux,feed,impurity", column_log(4000, 2))
    lines = ["time,outside,load", *office_log(84, 4), ""]
    Path(__file__).with_name("office_log.csv").write_text("\n".join(lines))
