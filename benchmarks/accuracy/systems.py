"""A seeded family of simulated plants, on which `auto`'s rules are decided.

A system's number fixes its kind, and draws the rest: orders, inputs, noise, drift, feedback and the
length of its record. Its test rows come later, or from further recordings. After a log under
feedback they are taken in open loop, since only there a model of the plant beats the controller's
inverse.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.ndimage import convolve1d
from scipy.signal import lfilter

from netfit_engine.base.arrays import Floats

Record = tuple[Floats, Floats]
"""Inputs and targets."""
Step = Callable[[Floats], Floats]
"""From one row's inputs to its outputs. It keeps the plant's state."""
Rng = np.random.Generator


@dataclass(frozen=True)
class System:
    name: str
    train: list[Record]
    test: list[Record]
    warmup: int
    feedback: bool


def _log_uniform(rng: Rng, low: float, high: float, size: int | None = None) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _modal(poles: Floats, into: Floats, out_of: Floats) -> Step:
    state = np.zeros(len(poles), complex)

    def step(u: Floats) -> Floats:
        y = (out_of @ state).real
        state[:] = poles * state + into @ u
        return y

    return step


def lags(rng: Rng, inputs: int, outputs: int) -> Step:
    order = rng.integers(1, 5) + outputs - 1
    poles = np.exp(-1 / _log_uniform(rng, 1.5, 30, order))
    into = (1 - poles)[:, None] * rng.normal(0.7, 0.5, (order, inputs))
    return _modal(poles, into / inputs, rng.normal(1, 0.7, (outputs, order)) / order)


def dead_time(rng: Rng, inputs: int, outputs: int) -> Step:
    plant, delays = lags(rng, inputs, outputs), rng.integers(3, 18, inputs)
    past = np.zeros((20, inputs))

    def step(u: Floats) -> Floats:
        past[:] = np.vstack([u, past[:-1]])
        return plant(past[delays, np.arange(inputs)])

    return step


def modes(rng: Rng, inputs: int, outputs: int) -> Step:
    count = rng.integers(3, 15)
    angles, damping = _log_uniform(rng, 0.15, 2.0, count), _log_uniform(rng, 0.01, 0.1, count)
    into = np.sqrt(angles * damping)[:, None] * rng.normal(size=(count, inputs))
    out_of = 1j * rng.normal(size=(outputs, count))
    return _modal(np.exp(angles * (1j - damping)), into, out_of)


def valve(rng: Rng, inputs: int, outputs: int) -> Step:
    plant, sharpness, gap = lags(rng, inputs, outputs), rng.uniform(0.5, 2), rng.uniform(0, 0.4)
    return lambda u: plant(np.tanh(sharpness * (u - u.clip(-gap, gap))))


def sensor(rng: Rng, inputs: int, outputs: int) -> Step:
    plant, bend = lags(rng, inputs, outputs), _log_uniform(rng, 0.2, 1.5)
    return lambda u: np.exp(bend * plant(u))


def spring(rng: Rng, inputs: int, outputs: int) -> Step:
    state, pace, damping = np.zeros(2), rng.uniform(0.04, 0.15), rng.uniform(0.1, 0.6)
    stiffening, mix = _log_uniform(rng, 0.03, 0.5), rng.normal(1, 0.3, inputs) / inputs

    def step(u: Floats) -> Floats:
        for _ in range(4):
            state[1] += pace * (mix @ u - state[0] - stiffening * state[0] ** 3)
            state[1] *= 1 - pace * damping
            state[0] += pace * state[1]
        return state[:outputs].copy()

    return step


def friction(rng: Rng, inputs: int, outputs: int) -> Step:
    """A speed, or the position that it leads to."""
    state, pace, grip = np.zeros(2), rng.uniform(0.05, 0.3), rng.uniform(0.1, 0.5)
    mix, shown = rng.normal(1, 0.3, inputs) / inputs, [[0], [1], [0, 1]][rng.integers(2) * outputs]

    def step(u: Floats) -> Floats:
        free = state[0] + pace * (mix @ u - state[0])
        state[0] = free - np.clip(free, -pace * grip, pace * grip)
        state[1] += state[0]
        return state[shown]

    return step


def tanks(rng: Rng, inputs: int, outputs: int) -> Step:
    levels, paces = np.ones(3), 2 / _log_uniform(rng, 4, 25, 3)
    mix, brim = rng.uniform(0.2, 0.5, inputs) / inputs**0.5, rng.uniform(1.6, 4)

    def step(u: Floats) -> Floats:
        flows = np.append(max(1 + mix @ u, 0), np.sqrt(levels))
        shown = levels[-outputs:].copy()
        levels[:] = np.clip(levels - paces * np.diff(flows), 0, brim)
        return shown

    return step


def catchment(rng: Rng, inputs: int, outputs: int) -> Step:
    """A slow store decides how much of a burst runs off."""
    plant, store, memory = lags(rng, 1, outputs), np.ones(1), _log_uniform(rng, 20, 150)

    def step(u: Floats) -> Floats:
        rain = np.maximum(u[:1], 0)
        store[:] += (2.5 * rain - store * np.exp(0.4 * u[1:].sum())) / memory
        return plant(rain * store**2)

    return step


def storage(rng: Rng, inputs: int, outputs: int) -> Step:
    """Its output follows what has been drawn from it, over a whole recording."""
    plant, drawn = lags(rng, inputs, outputs), np.zeros(1)
    capacity, knee, loss = rng.uniform(2500, 4000), rng.uniform(3, 8), rng.uniform(0.1, 0.4)

    def step(u: Floats) -> Floats:
        drawn[:] += (1 + u[0]) / capacity
        return -drawn - 0.5 * np.maximum(drawn, 0) ** knee - loss * (1 + drawn) * plant(u)

    return step


KINDS = (lags, dead_time, modes, valve, sensor, spring, friction, tanks, catchment, storage)
_CONTROLLED = (lags, dead_time, valve, tanks)


def _smoothed(rng: Rng, shape: tuple[int, int], memory: float) -> Floats:
    pole = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=shape), axis=0)


def _excitation(rng: Rng, shape: tuple[int, int], style: str, pace: float) -> Floats:
    if style == "steps":
        moves = np.cumsum(rng.random(shape) < 0.5 / pace, axis=0)
        return np.take_along_axis(rng.uniform(-1.7, 1.7, (shape[0] + 1, shape[1])), moves, 0)
    noise = _smoothed(rng, shape, pace)
    if style == "cycles":  # as in operation, where the inputs move together
        cycle = np.sin(np.arange(shape[0])[:, None] / (2 * pace + 4) + rng.random(shape[1]))
        return 0.5 * noise + cycle + 0.4 * _smoothed(rng, (shape[0], 1), 100 * pace)
    return noise


def _path(rng: Rng, rows: int, pace: float) -> Floats:
    """Moves at several speeds, with rounded corners."""
    times = np.cumsum(pace * rng.uniform(2, 6, max(int(rows / pace / 4), 3)))
    stops = rng.uniform(-1, 1, len(times))
    places = np.interp(np.arange(rows), times * rows / times[-1], stops, period=rows)
    window = np.hanning(int(pace) + 2)
    return convolve1d(places, window / window.sum(), mode="wrap")


def servo(number: int) -> System:
    """A mass with friction follows a path under stiff control, and an encoder reads its position.
    The path may repeat. The test is a further run, with pulses added to the force."""
    rng = np.random.default_rng([number, 2])
    rows, laps = int(_log_uniform(rng, 2500, 12_000)), rng.choice([1, 3, 4, 6])
    pace = rows / rng.uniform(60, 200)
    viscous, dry, weight = _log_uniform(rng, 0.5, 3), rng.uniform(0.1, 0.6), rng.uniform(-0.1, 0.1)
    bandwidth, noise = min(rng.uniform(5, 15), 0.2 * pace), _log_uniform(rng, 1e-6, 3e-4)
    lap = _path(rng, rows // laps, pace)

    def record(path: Floats, pulses: Floats) -> Record:
        u, y, position, speed, last = [], [], path[0], 0.0, path[0]
        for wanted, pulse in zip(path, pulses, strict=True):
            read = position + noise * rng.normal()
            force = bandwidth * (bandwidth * (wanted - read) - 1.4 * pace * (read - last)) + pulse
            speed += (force - weight - viscous * speed) / pace
            speed -= np.clip(speed, -dry / pace, dry / pace)
            position, last = position + speed / pace, read
            u.append([force])
            y.append([read])
        return np.array(u[50:]), np.array(y[50:])

    path = np.tile(lap, laps)
    pulses = rng.uniform(0.3, 1) * np.sign(np.sin(np.arange(len(path)) * rng.uniform(1, 3) / pace))
    name = f"servo, {len(path)} rows, {laps} laps, noise {noise:.0e}"
    return System(name, [record(path, 0 * pulses)], [record(path, pulses)], 20, feedback=True)


def system(number: int) -> System:
    rng, kind = np.random.default_rng([number, 0]), KINDS[number % len(KINDS)]
    inputs, outputs = rng.choice([1, 1, 2, 3]), rng.choice([1, 1, 2])
    rows = int(_log_uniform(rng, *((1500, 10_000) if kind in (modes, catchment) else (120, 6000))))
    style = "noise" if kind is modes else rng.choice(["steps", "noise", "cycles"])
    pace = 0.5 if kind is modes else _log_uniform(rng, 1.5, 12)
    feedback = kind in _CONTROLLED and rows > 1000 and rng.random() < 0.4
    drift = _log_uniform(rng, 0.15, 0.6) if feedback or rng.random() < 0.4 else 0.0
    noise, colour = _log_uniform(rng, 0.01, 0.3), rng.choice([0.1, 3, 10])
    warmup = (
        100 if kind in (modes, catchment) else 30 if kind is dead_time else 10 if rows < 300 else 20
    )

    def new_plant() -> Step:
        return kind(np.random.default_rng([number, 1]), inputs, outputs)

    def run(plant: Step, u: Floats) -> Floats:
        return np.array([plant(row) for row in u])

    spread = run(new_plant(), _excitation(rng, (2000, inputs), style, pace)).std(axis=0)

    def record(length: int, controlled: int = 0) -> Record:
        u, shape = _excitation(rng, (length, inputs), style, pace), (length, len(spread))
        y = spread * (noise * _smoothed(rng, shape, colour) + drift * _smoothed(rng, shape, 500))
        plant, summed, setpoint = new_plant(), 0.0, _excitation(rng, shape, "steps", 60)[:, 0]
        resting = run(new_plant(), np.zeros((300, inputs)))[-1, 0]
        gain = run(new_plant(), np.eye(inputs)[[0] * 300])[-1, 0] - resting if controlled else 1
        for row in range(length):
            if 0 < row < controlled:
                miss = 0.3 * setpoint[row] - (y[row - 1, 0] - resting) / gain
                summed = np.clip(summed + miss / 60, -2, 2)
                u[row, 0] = 0.4 * miss + summed
            y[row] += plant(u[row])
        return u, y

    if kind is storage:
        train, test = ([record(2500) for _ in range(n)] for n in (rng.integers(3, 6), 2))
    else:
        u, y = record(rows + max(2 * rows // 3, 100), rows if feedback else 0)
        train, test = [(u[:rows], y[:rows])], [(u[rows:], y[rows:])]
    words = [kind.__name__, f"{inputs}×{len(spread)}", f"{sum(len(u) for u, _ in train)} rows"]
    words += [str(style), f"noise {noise:.2f}"]
    if drift:
        words.append("feedback" if feedback else "drift")
    return System(", ".join(words), train, test, warmup, feedback)


SYSTEMS = {str(number): partial(system, number) for number in range(50)}
SERVOS = {f"servo{number}": partial(servo, number) for number in range(12)}
FAMILY = SYSTEMS | SERVOS
