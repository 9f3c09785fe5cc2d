"""Put rows in time order, and find where steps are missing or uneven."""

from dataclasses import dataclass

import numpy as np

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.base.errors import InvalidInput

JITTER = 0.15
"""A step may differ from the usual one by this share: clocks jitter, and months vary."""
GAP = 1.5
"""From this many usual steps on, rows are missing."""
POINTER = "/data/time_column"


@dataclass(frozen=True)
class Timeline:
    order: Ints
    """The rows, by sequence and then by time."""
    starts: Mask
    """For each row in that order, whether it begins an unbroken run."""
    step: float | None
    absent: int
    """The number of time steps that the gaps would hold."""
    was_sorted: bool


def timeline(times: Floats, rows: Ints, sequence_ids: Floats | None) -> Timeline:
    """Arrange the given rows, which all have a time and a sequence."""
    groups = np.zeros(len(rows), dtype=np.int64)
    if sequence_ids is not None:
        _, first, inverse = np.unique(sequence_ids[rows], return_index=True, return_inverse=True)
        groups = first[inverse]
    order, steps = rows, np.diff(times[rows])
    if sequence_ids is not None or (steps < 0).any():
        places = np.lexsort((times[rows], groups))
        order, groups = rows[places], groups[places]
        steps = np.diff(times[order])
    within = np.diff(groups) == 0
    starts = np.ones(len(order), dtype=bool)
    if not within.any():
        return Timeline(order, starts, None, 0, was_sorted=True)
    if (repeated := np.flatnonzero(within & (steps == 0))).size:
        earlier, later = order[repeated[0] : repeated[0] + 2] + 1
        raise InvalidInput(
            f"Row {later} has the same time as row {earlier}. Remove one of them, name a finer "
            "`time_column` or, if the table holds several recordings, name a `sequence_column` "
            "that tells them apart.",
            POINTER,
        )
    step = float(np.quantile(steps[within], 0.5, method="lower"))
    gaps = within & (steps >= GAP * step)
    if (uneven := np.flatnonzero(within & ~gaps & (abs(steps - step) > JITTER * step))).size:
        earlier, later = order[uneven[0] : uneven[0] + 2] + 1
        raise InvalidInput(
            f"The time steps are uneven: row {later} comes {steps[uneven[0]]:.6g} after row "
            f"{earlier}, where the usual step is {step:.6g}. Resample the data to even steps, or "
            "remove `time_column` to take each row as one step.",
            POINTER,
        )
    starts[1:] = gaps | ~within
    was_sorted = bool((np.diff(order)[within] > 0).all())
    absent = int((np.rint(steps[gaps] / step) - 1).sum())
    return Timeline(order, starts, step, absent, was_sorted)


def is_even(times: Floats) -> bool:
    """Whether the times rise in even steps as they stand."""
    steps = np.diff(times)
    return not len(steps) or bool((abs(steps - steps[0]) <= JITTER * steps[0]).all())
