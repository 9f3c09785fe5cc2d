"""Lines across missing values, for first guesses. No model is trained on them as measurements."""

import numpy as np

from netfit_engine.base.arrays import Floats


def interpolated(values: Floats) -> Floats:
    """Of one column or several. A column with no value becomes zeros."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) in (0, values.size):
        return np.nan_to_num(values) if len(known) == 0 else values
    if values.ndim > 1:
        return np.column_stack([interpolated(column) for column in values.T])
    return np.interp(np.arange(len(values)), known, values[known])
