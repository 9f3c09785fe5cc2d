"""The logistic function."""

from netfit_engine.activations.activation import Activation
from netfit_engine.activations.formula import ONE, X, Y, logistic

SIGMOID = Activation(name="sigmoid", value=logistic(X), slope=Y * (ONE - Y), bounds=(0.0, 1.0))
