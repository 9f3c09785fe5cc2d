"""Linear recursions. `scipy.signal` has them too, but takes a quarter of a second to import."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dtbtrs

from netfit_engine.base.arrays import Floats


def recursion(feedback: Sequence[float] | Floats, values: Floats) -> Floats:
    """Down each column, from rest: y[t] = values[t] + feedback[0] y[t-1] + feedback[1] y[t-2]…"""
    if not values.size:
        return values
    band = np.tile(np.append(1.0, np.negative(feedback)), (len(values), 1)).T
    solved: Floats = dtbtrs(band, values, uplo="L", diag="U")[0]
    return solved
