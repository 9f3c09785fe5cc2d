"""The engine's optimize, control and linearize, asked as a user asks, and models to ask."""

from functools import cache

import numpy as np

from netfit_engine.acting import control as controlling
from netfit_engine.acting import linearize as linearizing
from netfit_engine.acting import optimize as optimizing
from netfit_engine.acting.requests import ControlRequest, LinearizeRequest, OptimizeRequest
from netfit_engine.operations.validation import validate
from tests.support.equations import LAG, lag_record
from tests.support.models import predictor_of
from tests.support.training import train


def optimize(model, **fields):
    return optimizing.optimize(predictor_of(model), validate(OptimizeRequest, fields))


def control(model, **fields):
    return controlling.control(predictor_of(model), validate(ControlRequest, fields))


def linearize(model, **fields):
    return linearizing.linearize(predictor_of(model), validate(LinearizeRequest, fields))


@cache
def trained_model(family):
    """From u to y. A `differential` one rests at 2u, and the others give 1 − (u − 0.3)²."""
    rng = np.random.default_rng(0)
    if family == "differential":
        return train(lag_record(rng), network=LAG, roles={"time_column": "t"}).model
    u = rng.uniform(-1, 1, 300)
    curve = {
        "type": "equations",
        "parameters": {"a": 2, "b": 0},
        "outputs": {"y": "a - (u - b)**2"},
    }
    network = curve if family == "curve" else {"type": "fourier", "hidden": [32]}
    record = {"u": u, "y": 1 - (u - 0.3) ** 2 + rng.normal(0, 0.001, 300)}
    return train(record, targets=["y"], network=network).model
