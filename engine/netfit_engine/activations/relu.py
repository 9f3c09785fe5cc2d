"""The rectified linear unit."""

from math import inf

from netfit_engine.activations.activation import Activation
from netfit_engine.activations.formula import X, Y, ramp, sign

RELU = Activation(name="relu", value=ramp(X), slope=sign(Y), bounds=(0.0, inf))
