"""A log on even time steps: the row that each step reads, for each column.

A step takes each column's nearest reading within half a step. Where there is none, an input keeps
its last one for a while, and a target is missing. No value is ever computed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil

import numpy as np

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.clock import Clock
from netfit_engine.data.pace import JITTER, sample, seconds_of
from netfit_engine.data.timeline import POINTER, Channel, Timeline
from netfit_engine.data.times import Step, Times

HOLD = 8
"""By default a reading is kept for this many times the column's usual wait for the next."""
SPARE_STEPS = 2_000_000
_STEPS_PER_ROW = 4
_COARSEST = 100
_FEWEST_WAITS = 4


@dataclass
class Reading:
    """How the steps read one column."""

    rows: Ints
    """For each step; -1 where it has no value."""
    held: int = 0
    """The number of steps that keep an earlier reading."""
    hold: int = 0
    """The most steps in a row that may."""


@dataclass
class Grid:
    line: Timeline
    clock: Clock
    step: Step | None
    steps: Ints
    """The step of each row of the timeline."""
    starts: Mask
    """For each step, whether it begins a recording or follows a long gap."""
    slots: Ints
    """For each row of the timeline, its step if long gaps counted too."""
    offsets: Floats | None = None
    """How far after its step each row lies; None where each row is one step."""
    bridge: int = 0
    """The most steps in a row that may have no row."""
    absent: int = 0
    """The steps in the long gaps."""
    inputs: list[Reading] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.starts)

    @cached_property
    def nearest(self) -> Ints:
        """For each step, the place in the timeline of its nearest row, or -1."""
        return self._nearest(np.arange(len(self.steps)))

    @cached_property
    def usable(self) -> Mask:
        """The steps that have every input."""
        usable = np.ones(self.count, dtype=bool)
        for reading in self.inputs:
            usable &= reading.rows >= 0
        usable[:1] |= self.line.log.is_continued
        return usable

    @cached_property
    def runs(self) -> tuple[Ints, Ints]:
        """The first step of each unbroken run of usable steps, and the step after its last."""
        usable = self.usable
        joined = usable[1:] & usable[:-1] & ~self.starts[1:]
        firsts, lasts = usable & ~np.append(False, joined), usable & ~np.append(joined, False)
        return np.flatnonzero(firsts), np.flatnonzero(lasts) + 1

    @cached_property
    def lateness(self) -> Floats:
        """Under a continuous clock: the steps since the row before, less one."""
        late = np.zeros(self.count)
        if self.line.times and self.step:
            late[1:] = np.diff(self.line.times.values) / seconds_of(self.step) - 1.0
        return np.where(self.line.starts, 0.0, late)

    def measured(self, channel: Channel) -> Ints:
        """For each step, the row of a column that is never held; -1 where it has no reading."""
        if not channel.missing:
            return self._nearest_rows
        return self._rows(self._nearest(self.line.present(channel)))

    def warm_steps(self, rows: int) -> Ints:
        """For each run, the steps that its first so many rows take up."""
        firsts, stops = self.runs
        after = np.searchsorted(self.steps, firsts) + rows
        return np.asarray(
            np.minimum(np.append(self.steps, self.count).take(after, mode="clip"), stops) - firsts
        )

    def last_reading(self, number: int, step: int) -> tuple[int, int]:
        """The row of an input's last reading up to a step, and its age then; -1 with none."""
        log = self.line.log
        places = self.line.present(log.inputs[number])
        if not (count := np.searchsorted(self.steps[places], step, side="right")):
            return 0, -1
        place = places[count - 1]
        before = log.ages[number] if log.ages and place == 0 else 0
        return int(self.line.order[place]), int(self._step_slots[step] - self.slots[place]) + before

    def time_of(self, step: int) -> Times | None:
        """On the log's own clock."""
        if (times := self.line.log.times) is None or self.step is None:
            return None
        if (place := self.nearest[step]) < 0:
            place = np.searchsorted(self.steps, step) - 1
        value = times.values[self.line.order[place : place + 1]]
        offset = 0.0 if self.offsets is None else self.offsets[place]
        if abs(offset) > 1e-3 and not isinstance(self.step, str):
            # It is an estimate, so it gets few digits.
            value = (value - float(offset) * self.step).round(ceil(np.log10(50 / self.step)))
        time = replace(times, values=value)
        later = step - self.steps[place : place + 1]
        return time.stepped(self.step, later) if later[0] else time

    def step_times(self) -> Times | None:
        """Of every step, on the log's own clock. One with no row counts on from an earlier one."""
        if (times := self.line.log.times) is None:
            return None
        steps = np.arange(self.count)
        earlier = np.maximum.accumulate(np.where(self.nearest < 0, 0, steps))
        values = times.values[self._nearest_rows[earlier]]
        if isinstance(self.step, str):
            for step in np.flatnonzero(earlier < steps):
                last = replace(times, values=values[step - 1 : step])
                values[step] = last.stepped(self.step, np.array([1])).values[0]
        elif self.step and self.offsets is not None:
            values += (steps - earlier - self.offsets[self.nearest[earlier]]) * self.step
        return replace(times, values=values)

    def notes(self) -> Iterator[str]:
        """What was done to the log."""
        line, text_of = self.line, self.clock.text_of
        if not line.was_sorted:
            yield "Rows were out of order, and were sorted by their time."
        if line.clock_changes:
            yield f"Jumps of an hour were taken as changes of the clock: {line.clock_changes:,}."
        rows, empty = len(self.steps) - line.log.is_continued, int((self.nearest < 0).sum())
        if self.step and (empty or self.count < len(self.steps)):
            own = ""
            if line.step and abs(seconds_of(line.step) / seconds_of(self.step) - 1) > JITTER:
                own = f", whose usual step is {text_of(line.step)},"
            yield (
                f"{rows:,} rows{own} were put on {self.count - line.log.is_continued:,} steps of "
                f"{text_of(self.step)}. Rows that share a step with a nearer one: "
                f"{len(self.steps) - self.count + empty:,}. Steps with no row: {empty:,}."
            )
        if self.clock.continuous and self.step and (gaps := self.gaps_with_a_change):
            yield (
                f"The inputs were held through {gaps:,} long gaps, after which they differ. If "
                "they moved within those, set `max_hold` to start afresh after each."
            )
        pairs = zip(line.log.inputs, self.inputs, strict=True)
        if held := [f"{channel.name!r} in {r.held:,}" for channel, r in pairs if r.held]:
            more = f", and {len(held) - 10:,} more inputs" if len(held) > 10 else ""
            yield (
                "Where an input had no reading, its last reading was held: "
                f"{', '.join(held[:10])} of {self.count - line.log.is_continued:,} steps{more}."
            )

    @cached_property
    def gaps_with_a_change(self) -> int:
        after = np.flatnonzero((self.lateness > self.bridge) & ~self.starts)
        differs = np.zeros(len(after), bool)
        for channel, reading in zip(
            self.line.log.inputs, self.inputs if len(after) else (), strict=False
        ):
            values = channel.load()
            differs |= values[reading.rows[after]] != values[reading.rows[after - 1]]
        return int(differs.sum())

    @cached_property
    def _nearest_rows(self) -> Ints:
        return self._rows(self.nearest)

    def _rows(self, places: Ints) -> Ints:
        return np.append(self.line.order, -1)[places]

    def _nearest(self, places: Ints) -> Ints:
        """For each step, the nearest of these places in it. Of rows with one time, the last."""
        steps = self.steps[places]
        if self.offsets is not None and (shared := steps[1:] == steps[:-1]).any():
            offsets = self.offsets[places]
            is_last = np.append(~shared | (offsets[1:] != offsets[:-1]), True)
            if not is_last.all():
                return self._nearest(places[is_last])
            is_nearer = abs(offsets[1:]) < abs(offsets[:-1])
            wins = ~np.append(shared & is_nearer, False) & ~np.append(False, shared & ~is_nearer)
            places, steps = places[wins], steps[wins]
        nearest = np.full(self.count, -1)
        nearest[steps] = places
        return nearest

    @cached_property
    def _step_slots(self) -> Ints:
        """For each step, its number if long gaps counted too."""
        skipped = np.zeros(self.count, dtype=np.int64)
        skipped[self.steps] = self.slots - self.steps
        return np.maximum.accumulate(skipped) + np.arange(self.count)

    @cached_property
    def _recording_starts(self) -> Ints:
        """For each step, the place of its recording's first row."""
        starts, places = np.zeros(self.count, dtype=np.int64), np.flatnonzero(self.line.starts)
        starts[self.steps[places]] = places
        return np.maximum.accumulate(starts)

    @cached_property
    def _complete_input(self) -> Reading:
        """All inputs that have a reading in every row are read alike."""
        return self._held(np.arange(len(self.steps)), self.nearest, self.bridge, 0)

    def read_input(self, number: int, *, is_training: bool) -> Reading:
        line, clock = self.line, self.clock
        channel, age = line.log.inputs[number], line.log.ages[number] if line.log.ages else 0
        if not channel.missing and not age:
            return self._complete_input
        places, hold = line.present(channel), clock.max_hold
        if hold is None:
            hold = max(self.bridge, clock.holds[number] if clock.holds else 0)
            ends = np.append(np.flatnonzero(line.starts)[1:], len(self.steps)) - 1
            own_end = ends[np.searchsorted(ends, places)]
            waits = self.steps[np.minimum(np.append(places[1:], ends[-1]), own_end)]
            hold = max(
                hold, _patience(waits - self.steps[places], 1 if is_training else _FEWEST_WAITS)
            )
        return self._held(places, self._nearest(places), hold, age)

    def _held(self, places: Ints, nearest: Ints, hold: int, first_age: int) -> Reading:
        if not len(places):
            return Reading(nearest, 0, hold)
        if not len(lacking := np.flatnonzero(nearest < 0)):
            return Reading(self._rows(nearest), 0, hold)
        last = np.append(-1, places)[np.searchsorted(self.steps[places], lacking)]
        ages = self._step_slots[lacking] - self.slots[last] + first_age * (last == 0)
        is_fresh = (last >= self._recording_starts[lacking]) & (ages <= hold)
        sources = nearest.copy()
        sources[lacking[is_fresh]] = last[is_fresh]
        return Reading(self._rows(sources), int(is_fresh.sum()), hold)


def _patience(waits: Ints, fewest: int) -> int:
    """The default hold, from the steps between readings."""
    some = sample(waits[waits > 0].astype(np.float64))
    usual = int(np.quantile(some, 0.75, method="lower")) if len(some) >= fewest else 1
    return min(HOLD * usual, 10**9)


def lay_out(
    line: Timeline, clock: Clock, *, is_training: bool = False, spare_steps: int = SPARE_STEPS
) -> Grid:
    """On the clock's step or, if it has none, on the log's own."""
    step = (clock.step or line.step) if line.times else None
    if line.times and step == "business_day" and not clock.continuous:
        line = line.only(~np.isnan(line.times.positions(step)))
    bridge = (clock.longest_gap or HOLD) if clock.max_hold is None else clock.max_hold
    if clock.continuous or (positions := line.positions(step)) is None:
        places = np.arange(len(line.order))
        grid = Grid(line, clock, step, places, line.starts, places, bridge=bridge)
        if clock.continuous and clock.max_hold is not None:
            grid.starts = grid.starts | (grid.lateness > clock.max_hold + JITTER)
    else:
        assert step
        slots = np.floor(positions + 0.5).astype(np.int64)
        positions -= slots
        slots -= slots[0]
        waits, within = np.diff(slots), ~line.starts[1:]
        if clock.max_hold is None:
            bridge = max(bridge, _patience(waits[within], _FEWEST_WAITS))
        _refuse_coarse(line, clock, step, waits[within], bridge)
        gaps = within & (waits > bridge + 1)
        absent = int((waits[gaps] - 1).sum())
        breaks = gaps | ~within
        waits[breaks] = 1
        steps = np.append(0, np.cumsum(waits))
        if steps[-1] > _STEPS_PER_ROW * len(steps) + spare_steps:
            raise InvalidInput(
                f"The {len(steps):,} rows would become {steps[-1] + 1:,} steps of "
                f"{clock.text_of(step)}. Use a longer `step`, a shorter `max_hold` or fewer rows.",
                POINTER,
            )
        starts = np.zeros(steps[-1] + 1, dtype=bool)
        starts[steps[np.append(True, breaks)]] = True
        grid = Grid(line, clock, step, steps, starts, slots, positions, bridge, absent)
    if len(line.order):
        numbers = range(len(line.log.inputs))
        grid.inputs = [grid.read_input(number, is_training=is_training) for number in numbers]
    else:
        grid.inputs = [Reading(line.order) for _ in line.log.inputs]
    return grid


def _refuse_coarse(line: Timeline, clock: Clock, step: Step, waits: Ints, bridge: int) -> None:
    most = bridge + 1 if clock.max_hold is not None else min(bridge + 1, _COARSEST)
    if len(waits) > 1 and np.mean(waits > most) > 0.75 and line.step:
        raise InvalidInput(
            f"The data's usual step is {clock.text_of(line.step)}, and the model's is "
            f"{clock.text_of(step)}. Use data on the model's step, or raise `max_hold` to keep "
            "each reading for that long.",
            POINTER,
        )
