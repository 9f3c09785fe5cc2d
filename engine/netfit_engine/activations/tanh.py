"""The hyperbolic tangent."""

from netfit_engine.activations.activation import Activation
from netfit_engine.activations.formula import ONE, X, Y, tanh

TANH = Activation(name="tanh", value=tanh(X), slope=ONE - Y * Y, bounds=(-1.0, 1.0))
