"""Logs that give only the time of day."""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.table import Column
from netfit_engine.data.zones import DAY, HOUR

_LONGEST_STEP = 3 * HOUR


def running_times(column: Column) -> Floats:
    """A time column's values. Times of day count on past midnight, if that is all that they do."""
    times, summary = column.load_values(), column.summary
    if summary.type != "time" or not summary.unit or (summary.max or 0) > DAY:
        return times
    known = ~np.isnan(times)
    steps = np.diff(times[known], prepend=times[known][:1])
    if not (steps < 0).any() or (steps % DAY).max() > _LONGEST_STEP:
        return times
    counted = times.copy()
    counted[known] += DAY * np.cumsum(steps < 0)
    return counted
