"""Every activation, by its name."""

from typing import TYPE_CHECKING, Literal

from netfit_engine.activations import linear, relu, sigmoid, silu, sine, tanh

_ALL = (
    linear.LINEAR,
    tanh.TANH,
    sigmoid.SIGMOID,
    relu.RELU,
    sine.SINE,
    silu.SILU,
)
ACTIVATIONS = {activation.name: activation for activation in _ALL}

if TYPE_CHECKING:
    ActivationName = str
else:
    ActivationName = Literal[tuple(ACTIVATIONS)]
