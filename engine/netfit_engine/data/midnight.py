"""Logs that give only the time of day."""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.table import Column

_DAY = 86_400
_LONGEST_STEP = 3 * 3600


def running_times(column: Column) -> Floats:
    """A time column's values. Times of day count on past midnight, if that is all that they do."""
    times, summary = column.load_values(), column.summary
    if summary.type != "time" or not summary.unit or (summary.max or 0) > _DAY:
        return times
    known = ~np.isnan(times)
    steps = np.diff(times[known], prepend=times[known][:1])
    if not (steps < 0).any() or (steps % _DAY).max() > _LONGEST_STEP:
        return times
    counted = times.copy()
    counted[known] += _DAY * np.cumsum(steps < 0)
    return counted
