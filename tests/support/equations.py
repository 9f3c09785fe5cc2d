"""Equations with known answers, for tests and benchmarks."""

import numpy as np
from scipy.signal import lfilter

from netfit_engine.data.encoding import NumberCoding
from netfit_engine.equations.dynamics import EquationDynamics
from netfit_engine.equations.program import Program
from netfit_engine.families.equations import Equations
from netfit_engine.training.equations.guesses import request_weights

LAG = {
    "type": "equations",
    "parameters": {"gain": 1.0, "tau": {"start": 3.0, "min": 0}},
    "states": {"x": {"rate": "(gain * u - x) / tau"}},
    "outputs": {"y": "x"},
}


def plant_of(network, *, step=1.0, stiff=False, timed=False, **weights):
    """At the first guesses, on signals that are not scaled."""
    system = Equations.model_validate(network).system
    sides = [
        [NumberCoding(name=name, offset=0.0, scale=1.0) for name in names]
        for names in (system.columns, system.outputs)
    ]
    weights = request_weights(system)
    program = Program(system, *sides, step)
    return EquationDynamics(program, weights, timed, stiff=stiff, attempts=60), weights


def noise(rng, rows, size, correlation=0.0):
    """Stationary, with this standard deviation."""
    innovations = rng.normal(0, size * np.sqrt(1 - correlation**2), rows + 500)
    return lfilter([1], [1, -correlation], innovations)[500:]


def lag_record(rng, rows=300, size=0.05, correlation=0.0, times=None, start=0.5):
    """Of `LAG`, with a gain of 2 and a time constant of 5."""
    times = np.arange(rows, dtype=float) if times is None else times
    u, x = rng.uniform(-1, 1, len(times)).repeat(10)[: len(times)], [start]
    for held, span in zip(u, np.diff(times), strict=False):
        x.append(2 * held + (x[-1] - 2 * held) * np.exp(-span / 5))
    return {"t": times, "u": u, "y": x + noise(rng, len(times), size, correlation)}
