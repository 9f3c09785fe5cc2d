"""The step that a log keeps, and each row's position in steps, despite jitter, drift and events."""

import numpy as np

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.data.times import MONTHS, Step, Times
from netfit_engine.data.zones import DAY, HOUR

JITTER = 0.15
"""Rows are on the beat where they are a whole number of steps apart, to within this."""
_STEADY_SHARE = 0.7
_BLOCKS, _BLOCK_ROWS = 100, 1000
_MONTH = 365.25 * DAY / 12


def sample(values: Floats) -> Floats:
    """Stretches from all over a long array. A stride could fall in with a pattern in the log."""
    if len(values) <= _BLOCKS * _BLOCK_ROWS:
        return values
    starts = np.linspace(0, len(values) - _BLOCK_ROWS, _BLOCKS).astype(int)
    return np.asarray(values[(starts[:, None] + np.arange(_BLOCK_ROWS)).ravel()])


def seconds_of(step: Step) -> float:
    if isinstance(step, str):
        return MONTHS[step] * _MONTH if step in MONTHS else DAY
    return step


def usual_step(times: Times, within: Mask) -> Step | None:
    """`times` rise in each recording, and `within` marks the neighbours that share one."""
    spacings = sample(np.diff(times.values)[within])
    if not len(spacings := spacings[spacings > 0]):
        return None
    rough = _longest_kept(spacings)
    spread = np.median(abs(spacings / rough - 1))
    near = spacings[abs(spacings / rough - 1) <= np.clip(4 * spread, 0.05, 0.7)]
    error = 4 * rough * (near / rough).std() / np.sqrt(len(near))
    step = _roundest(float(near.mean()), float(error), are_dates=times.are_dates)
    if not times.are_dates:
        return step
    is_exact = len(spacings) > 4 and np.mean(spacings == step) > 0.9
    for name in MONTHS:
        if abs(step / seconds_of(name) - 1) < 0.09 and not is_exact:
            return name
    if step == DAY and np.ptp(times.values) > 7 * DAY:
        has_weekends = np.mean(np.isnan(times.positions("business_day"))) > 0.01
        return step if has_weekends else "business_day"
    return step


def _longest_kept(spacings: Floats) -> float:
    """The spacing that is kept up for most of the time. A burst is brief, and a gap is alone."""
    steady = np.sort(spacings[1:][abs(np.diff(spacings)) <= JITTER * spacings[1:]])
    if len(steady) < max(2, len(spacings) / 50):
        return float(np.quantile(spacings, 0.5, method="lower"))
    elapsed = np.cumsum(np.minimum(steady, np.quantile(spacings, 0.9, method="lower")))
    return float(steady[np.searchsorted(elapsed, elapsed[-1] / 2)])


def _roundest(step: float, error: float, *, are_dates: bool) -> float:
    """The simplest number within the error: 60 for 59.998."""
    units = [unit for unit in (DAY, HOUR, 60) if are_dates and step + error >= unit]
    for digits in range(1, 10):
        for unit in (*units, 1):
            simple = unit * float(f"{step / unit:.{digits}g}")
            if abs(simple - step) <= min(error, 0.05 * step) and (unit == 1 or simple % unit == 0):
                return simple
    return float(f"{step:.9g}")


def on_beat(positions: Floats, starts: Mask, marks: Ints, *, is_continued: bool) -> Floats:
    """The positions, moved so that the log's own steps fall on whole numbers.

    `marks` are the rows that keep the log's time, and each recording starts at a whole number.
    A logger that keeps a steady beat is followed as it drifts or restarts. Any other log gets a
    rigid grid, in the phase that its rows favour or that it continues.
    """
    marked = positions[marks]
    recordings = np.cumsum(starts) - 1
    within = np.diff(recordings[marks]) == 0
    spacings = np.diff(marked)
    errors = np.where(within, abs(spacings - np.maximum(np.rint(spacings), 1)), np.inf)
    beats = np.count_nonzero(errors <= JITTER)
    if not beats:
        return positions
    errors = np.minimum(np.append(errors, np.inf), np.append(np.inf, errors))
    if is_continued:
        errors[0] = -1
    anchors = np.flatnonzero(errors <= JITTER)
    marked, errors = marked[anchors], errors[anchors]
    if beats >= _STEADY_SHARE * np.count_nonzero(within):
        # Of two rows in one step, the one that is further off the beat is an event.
        crowded, is_worse = np.diff(marked) < 0.5, errors[1:] > errors[:-1]
        marked = marked[
            ~np.append(crowded & ~is_worse, False) & ~np.append(False, crowded & is_worse)
        ]
        steps = np.cumsum(np.rint(np.diff(marked, prepend=0)))
        return np.asarray(positions - np.interp(positions, marked, marked - steps))
    angles = (2 * np.pi * (marked - np.rint(marked))).astype(np.float32)
    sines, cosines = (
        np.bincount(recordings[marks[anchors]], part(angles), recordings[-1] + 1)
        for part in (np.sin, np.cos)
    )
    phases = np.round(np.arctan2(sines, cosines) / (2 * np.pi), 4)
    if is_continued:
        phases[0] = 0
    return np.asarray(positions - phases[recordings])
