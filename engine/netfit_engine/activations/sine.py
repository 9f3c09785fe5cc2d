"""The sine, for responses that are periodic or rough."""

from netfit_engine.activations.activation import Activation
from netfit_engine.activations.formula import X, cos, sin

SINE = Activation(name="sin", value=sin(X), slope=cos(X), bounds=(-1.0, 1.0))
