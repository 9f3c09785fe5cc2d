"""The engine's optimize, control and linearize, asked as a user asks."""

from netfit_engine.acting import control as controlling
from netfit_engine.acting import linearize as linearizing
from netfit_engine.acting import optimize as optimizing
from netfit_engine.acting.requests import ControlRequest, LinearizeRequest, OptimizeRequest
from netfit_engine.operations.validation import validate
from tests.support.models import predictor_of


def optimize(model, **fields):
    return optimizing.optimize(predictor_of(model), validate(OptimizeRequest, fields))


def control(model, **fields):
    return controlling.control(predictor_of(model), validate(ControlRequest, fields))


def linearize(model, **fields):
    return linearizing.linearize(predictor_of(model), validate(LinearizeRequest, fields))
