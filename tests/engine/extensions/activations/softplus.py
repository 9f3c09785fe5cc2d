from math import inf

from netfit_engine.activations.activation import Activation
from netfit_engine.activations.formula import X, exp, log, logistic

SOFTPLUS = Activation(name="softplus", value=log(exp(X) + 1), slope=logistic(X), bounds=(0, inf))
