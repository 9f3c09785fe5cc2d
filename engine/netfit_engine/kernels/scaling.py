"""Scales and checks values in one pass, where NumPy would take a call and a pass for each step.

A `ruler` has a column for each signal, and four rows: its offset, its scale, and the least and
the greatest scaled value seen in training.
"""

from math import isfinite

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import CONST_MATRIX, MATRIX, kernel


@kernel((MATRIX, CONST_MATRIX, MATRIX))
def to_signals(ruler: Floats, values: Floats, signals: Floats) -> bool:
    """Returns whether all signals are finite and within the training range."""
    familiar = True
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            signal = (values[row, column] - ruler[0, column]) / ruler[1, column]
            signals[row, column] = signal
            familiar &= (ruler[2, column] <= signal) & (signal <= ruler[3, column])
    return familiar


@kernel((MATRIX, CONST_MATRIX, MATRIX))
def to_values(ruler: Floats, signals: Floats, values: Floats) -> bool:
    """Returns whether all values are finite."""
    finite = True
    for row in range(signals.shape[0]):
        for column in range(signals.shape[1]):
            value = signals[row, column] * ruler[1, column] + ruler[0, column]
            values[row, column] = value
            finite &= isfinite(value)
    return finite
