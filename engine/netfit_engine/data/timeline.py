"""A log's rows in the order of time, one recording after another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.pace import JITTER, on_beat, sample, usual_step
from netfit_engine.data.table import Column
from netfit_engine.data.times import MONTHS, Step, Times
from netfit_engine.data.zones import HOUR, clock_changes

POINTER = "/data/time_column"
_FEW = 0.05
"""The share of rows that may repeat a time, or go back over it, by accident."""
_RECORDINGS_APART = 1000
_MOST_POSITIONS = 2.0**48


class Channel(NamedTuple):
    """A column of a log, with NaN where it has no reading."""

    name: str
    load: Callable[[], Floats]
    missing: int

    @classmethod
    def of(cls, column: Column) -> Self:
        return cls(column.summary.name, column.load_values, column.summary.missing)


@dataclass(frozen=True)
class Log:
    rows: int
    inputs: Sequence[Channel]
    targets: Sequence[Channel]
    times: Times | None = None
    recordings: Floats | None = None
    """A label for each row."""
    ages: Sequence[int] | None = None
    """If given, row 0 is a step already taken, whose inputs were read this many steps before."""

    @property
    def is_continued(self) -> bool:
        return self.ages is not None


@dataclass(frozen=True)
class Timeline:
    log: Log
    order: Ints
    """The rows that have a time and a recording. All else here is in this order."""
    starts: Mask
    """Whether a row begins a recording."""
    times: Times | None = None
    was_sorted: bool = True
    clock_changes: int = 0

    def present(self, channel: Channel) -> Ints:
        """The places of the rows in which the channel has a reading."""
        if not channel.missing:
            return np.arange(len(self.order))
        return np.flatnonzero(~np.isnan(channel.load())[self.order])

    @cached_property
    def marks(self) -> Ints:
        """The places of the rows that keep the log's time: all, or else the fullest column's."""
        channels = [*self.log.targets, *self.log.inputs]
        everything = np.arange(len(self.order))
        if self.times is None or not channels or not all(c.missing for c in channels):
            return everything
        if len(spacings := sample(np.diff(self.times.values)[~self.starts[1:]])):
            is_even = abs(spacings - (median := np.median(spacings))) < JITTER * median
            if is_even.mean() >= 0.9 and spacings[is_even].sum() >= spacings.sum() / 2:
                return everything
        marks = self.present(min(channels, key=lambda channel: channel.missing))
        if len(marks) < 3:
            return everything
        return np.append(0, marks) if self.log.is_continued and marks[0] else marks

    @cached_property
    def step(self) -> Step | None:
        """The one that the log itself keeps."""
        if self.times is None:
            return None
        within = np.diff(np.cumsum(self.starts)[self.marks]) == 0
        return usual_step(replace(self.times, values=self.times.values[self.marks]), within)

    def only(self, kept: Mask) -> Self:
        recordings = np.cumsum(self.starts)[kept]
        times = self.times and replace(self.times, values=self.times.values[kept])
        starts = np.diff(recordings, prepend=-1) != 0
        return replace(self, order=self.order[kept], starts=starts, times=times)

    def positions(self, step: Step | None) -> Floats | None:
        """Each row's time in steps, rising through all recordings; None if each row is one."""
        if self.times is None or step is None or not len(self.order):
            return None
        with np.errstate(all="ignore"):
            positions = self.times.positions(step)
            if (self.starts[1:] | (abs(np.diff(positions) - 1) <= JITTER)).all():
                return None
            firsts = np.flatnonzero(self.starts)
            lasts = np.append(firsts[1:], len(positions)) - 1
            room = np.ceil(positions[lasts] - positions[firsts]) + _RECORDINGS_APART
            if not room.sum() < _MOST_POSITIONS:
                raise InvalidInput(
                    "The times span too many steps to count. Check the first and the last, and "
                    "their unit.",
                    POINTER,
                )
        positions += np.repeat(np.cumsum(room) - room - positions[firsts], lasts - firsts + 1)
        positions = on_beat(positions, self.starts, self.marks, is_continued=self.log.is_continued)
        if step in MONTHS:
            # A last period that is not over yet is no whole step.
            lasts = lasts[lasts - firsts > 2]
            lasts = lasts[positions[lasts] - positions[lasts - 1] < 1 - JITTER]
            positions[lasts] = np.minimum(positions[lasts], np.rint(positions[lasts - 1]) + 0.49)
        return np.maximum.accumulate(positions)


def arrange(log: Log, step: Step | None = None) -> Timeline:
    """`step` is the model's, where there is one."""
    labels, times = log.recordings, log.times
    placed = np.ones(log.rows, dtype=bool) if labels is None else ~np.isnan(labels)
    if times is not None:
        placed &= ~np.isnan(times.values)
    order = np.flatnonzero(placed)
    starts = np.arange(len(order)) == 0
    if labels is not None and times is None:
        starts[1:] = (np.diff(labels[order]) != 0) | (np.diff(order) > 1)
    elif labels is not None:
        _, first, inverse = np.unique(labels[order], return_index=True, return_inverse=True)
        order = order[np.argsort(first[inverse], kind="stable")]
        starts[1:] = np.diff(labels[order]) != 0
    if times is None or not len(order):
        return Timeline(log, order, starts)

    values, within, changes = times.values[order], ~starts[1:], 0
    if times.are_dates and times.zone is None:
        values, changes = _without_clock_changes(values, within, step)
    spacings = np.diff(values)
    was_sorted = not (within & (spacings < 0)).any()
    if not was_sorted:
        places = np.lexsort((values, np.cumsum(starts)))
        values = values[places]
        distinct = places[np.diff(values, prepend=np.nan) != 0]
        _refuse_restarts(log, order, distinct, within & (spacings < 0))
        order = order[places]
        spacings = np.diff(values)
    _refuse_repeats(log, order, np.flatnonzero(within & (spacings == 0)))
    return Timeline(log, order, starts, replace(times, values=values), was_sorted, changes)


def _without_clock_changes(values: Floats, within: Mask, step: Step | None) -> tuple[Floats, int]:
    spacings = np.diff(sample(values))
    if len(spacings := spacings[spacings > 0]) > 10:
        step = float(np.quantile(spacings, 0.8))
    elif step is None and len(spacings):
        step = float(spacings.min())
    if step is None or isinstance(step, str) or step > (1 + JITTER) * HOUR:
        return values, 0
    jumps = clock_changes(values, within, step)
    if not (count := int(np.count_nonzero(jumps))):
        return values, 0
    return values - np.append(0, np.cumsum(jumps)), count


def _differing(log: Log, rows: Ints, others: Ints) -> Mask:
    """The pairs of rows that have different readings of some column."""
    differ = np.zeros(len(rows), dtype=bool)
    for channel in (*log.inputs, *log.targets):
        values = channel.load()
        differ |= (values[rows] < values[others]) | (values[rows] > values[others])
    return differ


def _refuse_repeats(log: Log, order: Ints, repeats: Ints) -> None:
    repeats = repeats[repeats >= log.is_continued]
    if len(repeats) <= _FEW * len(order):
        return
    repeats = repeats[_differing(log, order[repeats], order[repeats + 1])]
    if len(repeats) > _FEW * len(order):
        earlier, later = order[repeats[0] : repeats[0] + 2] + (not log.is_continued)
        raise InvalidInput(
            f"Row {later} has the same time as row {earlier}, with other readings. Remove one of "
            "them, name a finer `time_column` or, if the table holds several recordings, name a "
            "`sequence_column` that tells them apart.",
            POINTER,
        )


def _refuse_restarts(log: Log, order: Ints, places: Ints, steps_back: Mask) -> None:
    """Sorting would shuffle together recordings that each count their own time."""
    if np.count_nonzero(steps_back) > len(order) / 4:
        return  # newest first, or in no order
    stretches = np.append(0, np.cumsum(steps_back))[places]
    switches = np.flatnonzero((np.diff(stretches) != 0) & (abs(np.diff(places)) > 3))
    switches = switches[_differing(log, order[places[switches]], order[places[switches + 1]])]
    if len(switches) > _FEW * len(order) + 3 * np.count_nonzero(steps_back):
        row = order[steps_back.argmax() + 1] + (not log.is_continued)
        raise InvalidInput(
            f"The time starts again in row {row}. If the table holds several recordings, name a "
            "`sequence_column` that tells them apart.",
            POINTER,
        )
