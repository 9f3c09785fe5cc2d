"""Simulated plants under PI control, with disturbances that drift and are not measured."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import approx_fprime, fsolve


@dataclass(frozen=True)
class Plant:
    """`advance` gives the next state from the state, the inputs and the disturbances."""

    advance: callable
    observe: callable
    state: tuple
    inputs: tuple
    bounds: tuple
    gain: float
    integral_steps: float
    setpoint_range: float
    drift: float
    noise: float

    def rest(self, inputs):
        calm = np.zeros(len(inputs))
        return fsolve(lambda x: self.advance(x, inputs, calm) - x, self.state)

    def steady_gain(self, inputs):
        """(outputs, inputs)."""
        slopes = approx_fprime(inputs, lambda u: self.observe(self.rest(u)), 1e-4)
        return slopes.reshape(len(inputs), len(inputs))

    def log(self, seed, rows=3000, *, controlled=True, moves=1 / 120, drift=1.0, memory=0.999):
        """Columns u1, …, y1, …. Without control, the inputs step as the setpoints would."""
        rng, usual_inputs = np.random.default_rng(seed), np.array(self.inputs, float)
        state, count = self.rest(usual_inputs), len(self.inputs)
        usual, integral = self.observe(state), usual_inputs.copy()
        offsets, disturbance, table = np.zeros(count), np.zeros(count), []
        open_loop_gain = np.abs(self.steady_gain(usual_inputs)).sum(axis=1)
        for _ in range(rows):
            moved = rng.random(count) < moves
            offsets = np.where(moved, rng.uniform(-1, 1, count) * self.setpoint_range, offsets)
            disturbance = memory * disturbance + rng.normal(0, drift * self.drift, count)
            measured = self.observe(state) + rng.normal(0, self.noise, count)
            inputs = usual_inputs + offsets / open_loop_gain
            if controlled:
                error = usual + offsets - measured
                integral = np.clip(integral + self.gain * error / self.integral_steps, *self.bounds)
                inputs = np.clip(integral + self.gain * error, *self.bounds)
            table.append([*inputs, *measured])
            state = self.advance(state, inputs, disturbance)
        names = [f"{letter}{n + 1}" for letter in "uy" for n in range(count)]
        return dict(zip(names, np.array(table).T, strict=True))


def _four_tanks(levels, pumps, inflow):
    """Johansson (2000), over ten seconds."""
    area, outlet = np.array([28.0, 32, 28, 32]), np.array([0.071, 0.057, 0.071, 0.057])
    pumped = np.array([[0.7, 0], [0, 0.6], [0, 0.4], [0.3, 0]]) * [3.33, 3.35] @ pumps
    for _ in range(5):
        outflow = outlet * np.sqrt(1962 * np.maximum(levels, 0))
        gained = np.r_[outflow[2:] + inflow, 0, 0] + pumped - outflow
        levels = levels + 2 * gained / area
    return levels


def _heater(x, power, load):
    """Two lags behind a dead time of five steps."""
    wall = x[5] + (3 * np.sqrt(max(x[4], 0)) - x[5]) / 4
    return np.r_[power, x[:4], wall, x[6] + (x[5] + load - x[6]) / 15]


def _reactor(x, coolant, feed):
    """An exothermic stirred tank at its cool, stable rest point."""
    concentration, temperature = x
    for _ in range(4):
        rate = 7.2e10 * np.exp(-8750 / temperature) * concentration
        heat = 350 + feed[0] - temperature + 209 * rate + 2.09 * (coolant[0] - temperature)
        concentration += 0.025 * (1 - concentration - rate)
        temperature += 0.025 * heat
    return np.array([concentration, temperature])


def _drive(x, torque, load):
    """A speed behind a springy shaft, with drag."""
    motor, twist, speed = x
    motor += 0.2 * (torque[0] - twist - 0.3 * motor)
    twist += 0.2 * (motor - speed)
    return np.array([motor, twist, speed + 0.1 * (twist + load[0] - 0.1 * speed * abs(speed))])


PLANTS = {
    "four tanks": Plant(
        _four_tanks, lambda x: x[:2], (12, 13, 2, 1), (3, 3), (0, 10), 0.5, 8, 2, 0.03, 0.03
    ),
    "heater": Plant(
        _heater, lambda x: x[6:], (4,) * 5 + (6, 6), (4,), (0, 12), 0.9, 15, 0.8, 0.02, 0.02
    ),
    "reactor": Plant(
        _reactor, lambda x: x[1:], (0.95, 312), (290,), (270, 299), 1, 5, 3, 0.1, 0.05
    ),
    "drive": Plant(_drive, lambda x: x[2:], (3, 1, 3), (2,), (0, 6), 0.3, 12, 0.8, 0.01, 0.02),
}
