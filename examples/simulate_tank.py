"""Writes the example data: two water tanks, one draining into the other.

A pump fills the upper tank. Each tank drains at a rate that grows with the square root of its
level, and the lower level is measured with noise. Run `python examples/simulate_tank.py`.
"""

from pathlib import Path

import numpy as np

STEP_SECONDS = 4
NOISE_CM = 0.05
SETTLING_STEPS = 100


def record(steps: int, seed: int) -> np.ndarray:
    """Rows of time (s), pump voltage (V) and lower level (cm)."""
    random = np.random.default_rng(seed)
    total = SETTLING_STEPS + steps
    pump = np.repeat(random.uniform(1.0, 9.0, total), random.integers(3, 30, total))[:total]
    level = np.empty(total)
    upper = lower = 10.0
    for step, volts in enumerate(pump):
        level[step] = lower
        for _ in range(STEP_SECONDS):
            between = 0.22 * np.sqrt(upper)
            upper += 0.15 * volts - between
            lower += between - 0.18 * np.sqrt(lower)
    level += random.normal(0.0, NOISE_CM, total)
    time = STEP_SECONDS * np.arange(steps)
    return np.column_stack([time, pump[SETTLING_STEPS:], level[SETTLING_STEPS:]])


if __name__ == "__main__":
    for name, steps, seed in [("tank_train.csv", 1500, 1), ("tank_test.csv", 500, 2)]:
        np.savetxt(
            Path(__file__).with_name(name),
            record(steps, seed),
            fmt=["%d", "%.2f", "%.2f"],
            delimiter=",",
            header="time,pump,level",
            comments="",
        )
