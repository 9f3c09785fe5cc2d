"""The sigmoid-weighted linear unit: a smooth rectifier."""

from math import inf

from netfit_engine.activations.activation import Activation
from netfit_engine.activations.formula import ONE, X, Y, logistic

SILU = Activation(
    name="silu", value=X * logistic(X), slope=Y + logistic(X) * (ONE - Y), bounds=(-0.279, inf)
)
