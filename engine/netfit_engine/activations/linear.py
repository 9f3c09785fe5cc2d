"""The identity."""

from math import inf

from netfit_engine.activations.activation import Activation
from netfit_engine.activations.formula import ONE, X

LINEAR = Activation(name="linear", value=X, slope=ONE, bounds=(-inf, inf))
