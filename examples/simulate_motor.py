"""Writes the example record of a DC motor. Run `python examples/simulate_motor.py`."""

from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

RESISTANCE, INDUCTANCE, MOTOR_CONSTANT, INERTIA = 2.0, 0.03, 0.1, 4e-4
STEP = 0.005


def friction(speed: float) -> float:
    """In N·m: viscous, dry, and higher at low speed."""
    return 1e-4 * speed + (0.03 + 0.02 * np.exp(-((speed / 25) ** 2))) * np.tanh(speed / 8)


def rates(_: float, state: np.ndarray, voltage: float) -> tuple[float, float]:
    current, speed = state
    return (
        (voltage - RESISTANCE * current - MOTOR_CONSTANT * speed) / INDUCTANCE,
        (MOTOR_CONSTANT * current - friction(speed)) / INERTIA,
    )


def motor_run(steps: int, seed: int) -> np.ndarray:
    """Rows of time (s), voltage (V), current (A) and speed (rad/s)."""
    random, state, rows = np.random.default_rng(seed), np.zeros(2), []
    for step, voltage in enumerate(random.uniform(-12, 12, steps).round(1).repeat(30)[:steps]):
        rows.append([step * STEP, voltage, *(state + random.normal(0, [0.02, 0.3]))])
        state = solve_ivp(rates, (0, STEP), state, args=(voltage,), rtol=1e-8).y[:, -1]
    return np.array(rows)


if __name__ == "__main__":
    path, header = Path(__file__).with_name("motor_run.csv"), "time,voltage,current,speed"
    np.savetxt(path, motor_run(600, 0), "%.3f", ",", header=header, comments="")
