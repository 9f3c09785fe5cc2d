"""Every batch optimiser on problems that are no networks."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from netfit_engine.optimizers.curvature import Dense
from netfit_engine.optimizers.interface import Progress, Quadratic
from netfit_engine.optimizers.levenberg_marquardt import LevenbergMarquardt
from netfit_engine.optimizers.quasi_newton import Bfgs, LimitedBfgs

TIMES = np.linspace(0, 3, 20)
PROBLEMS = {
    "valley": (lambda p: np.array([10 * (p[1] - p[0] ** 2), 1 - p[0]]), [-1.2, 1], [1, 1]),
    "decay": (lambda p: p[0] * np.exp(p[1] * TIMES) - 2 * np.exp(-TIMES), [0.5, 0.5], [2, -1]),
}
OPTIMIZERS = {
    "classic lm": LevenbergMarquardt(3.0, 10.0),
    "adaptive lm": LevenbergMarquardt(),
    "scaled lm": LevenbergMarquardt(),
    "bfgs": Bfgs(),
    "lbfgs": LimitedBfgs(),
}


class Squares:
    penalties = np.zeros(2)

    def __init__(self, residuals):
        self.residuals = residuals

    def value(self, point):
        return 0.5 * float(np.sum(self.residuals(point) ** 2))

    def gradient(self, point):
        return self.quadratic(point)[:2]

    def quadratic(self, point):
        jacobian = approx_fprime(point, self.residuals)
        gradient = self.residuals(point) @ jacobian
        return Quadratic(self.value(point), gradient, Dense(jacobian.T @ jacobian))

    def overstep(self, point):
        return None

    def probe(self, origin, point):
        jacobian = approx_fprime(origin, self.residuals)
        return self.value(point), lambda: self.residuals(point) @ jacobian


def descend(name, objective, start):
    optimizer, progress = OPTIMIZERS[name], Progress(0.0, 100, (0,), is_dynamic=name == "scaled lm")
    point, state, values = np.array(start, float), None, []
    while len(values) < 200 and (step := optimizer.step(objective, point, state, progress)):
        state = optimizer.traits.state.model_validate_json(step.state.model_dump_json())
        point = step.point
        values.append(step.value)
    return point, values


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_step_descends_to_the_minimum(optimizer, problem):
    residuals, start, minimum = PROBLEMS[problem]
    point, values = descend(optimizer, Squares(residuals), start)
    np.testing.assert_allclose(point, minimum, atol=1e-6)
    assert np.all(np.diff(values) < 0)


def test_bent_steps_follow_a_curved_valley_in_fewer_iterations():
    objective = Squares(lambda p: np.array([1000 * (p[1] - p[0] ** 2), 1 - p[0]]))
    classic, adaptive = (
        sum(value > 1e-12 for value in descend(name, objective, [-1.2, 1])[1])
        for name in ("classic lm", "adaptive lm")
    )
    assert 3 * adaptive < classic
