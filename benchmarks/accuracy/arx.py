"""The simple method for dynamic systems: a ridge ARX model. It does not use netfit's engine."""

from itertools import product

import numba
import numpy as np

from benchmarks.accuracy.systems import Record
from netfit_engine.base.arrays import Floats

_ORDERS = (1, 2, 3, 5, 10, 20, 40, 80)
_RIDGES = (1e-8, 1e-5, 1e-3, 1e-1)


def _normal_equations(records: list[Record], order: int) -> tuple[Floats, Floats]:
    gram = products = 0.0
    for u, y in records:
        past = np.arange(order, len(y))[:, None] + np.arange(-order, 1)
        parts = (u[past], y[past[:, :-1]], np.ones(len(past)))
        known = np.hstack([part.reshape(len(past), -1) for part in parts])
        gram, products = gram + known.T @ known, products + known.T @ y[order:]
    return gram, products


def _solved(gram: Floats, products: Floats, ridge: float) -> Floats:
    return np.linalg.solve(gram + ridge * gram[-1, -1] * np.eye(len(gram)), products)


@numba.njit(cache=True)
def _free_run(coefficients: Floats, order: int, u: Floats, measured: Floats, warmup: int) -> Floats:
    y = measured.copy()
    for step in range(warmup, len(y)):
        past = (u[step - order : step + 1].ravel(), y[step - order : step].ravel(), np.ones(1))
        y[step] = np.concatenate(past) @ coefficients
    return y[warmup:]


@np.errstate(all="ignore")
def arx_outputs(train: list[Record], test: list[Record], warmup: int) -> list[Floats]:
    """Each test record's free run after the warm-up. The order and the ridge are those that run
    best on the last quarter of the training rows. If the run is unstable, the mean stands in."""
    centres, scales = (
        [statistic(np.vstack(side), axis=0) for side in zip(*train, strict=True)]
        for statistic in (np.mean, np.std)
    )

    def scaled(record: Record) -> Record:
        parts = zip(record, centres, scales, strict=True)
        u, y = (np.ascontiguousarray((x - centre) / scale) for x, centre, scale in parts)
        return u, y

    train, test = list(map(scaled, train)), list(map(scaled, test))
    early = [(u[: -len(u) // 4], y[: -len(y) // 4]) for u, y in train]
    late = [(u[-len(u) // 4 - warmup :], y[-len(y) // 4 - warmup :]) for u, y in train]
    equations = {order: _normal_equations(early, order) for order in _ORDERS if order <= warmup}

    def late_error(choice: tuple[int, float]) -> float:
        order, coefficients = choice[0], _solved(*equations[choice[0]], choice[1])
        misses = [_free_run(coefficients, order, u, y, warmup) - y[warmup:] for u, y in late]
        return np.nan_to_num(np.sqrt(np.mean(np.vstack(misses) ** 2, axis=0)).mean(), nan=np.inf)

    order, ridge = min(product(equations, _RIDGES), key=late_error)
    coefficients = _solved(*_normal_equations(train, order), ridge)
    runs = [_free_run(coefficients, order, u, y, warmup) for u, y in test]
    if not all(np.abs(run).max() < 100 for run in runs):
        runs = [np.zeros_like(run) for run in runs]
    return [centres[1] + scales[1] * run for run in runs]


def relative_rmse(outputs: list[Floats], test: list[Record], warmup: int) -> float:
    """Over each target's standard deviation in the test rows, and averaged over the targets."""
    truth = np.vstack([y[warmup:] for _, y in test])
    errors = np.sqrt(np.mean((np.vstack(outputs) - truth) ** 2, axis=0)) / truth.std(axis=0)
    return float(np.nan_to_num(errors.mean(), nan=np.inf))
