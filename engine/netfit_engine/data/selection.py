"""Which rows a job reads, in which order, and where its sequences break.

Only columns with gaps or with a role are read, so a clean table costs nothing here.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.schema import Schema
from netfit_engine.data.clock import Clock
from netfit_engine.data.columns import check_values, in_dataset, named
from netfit_engine.data.encoding import match_columns, take
from netfit_engine.data.grid import SPARE_STEPS, Grid, lay_out
from netfit_engine.data.logs import log_of
from netfit_engine.data.pace import JITTER, sample, seconds_of
from netfit_engine.data.table import Column, Table
from netfit_engine.data.timeline import Channel, Timeline, arrange
from netfit_engine.data.times import Times

Rows = slice | Ints
_FEWEST_ROWS_FOR_A_STEP = 8
_MOST_NOTES = 20


class LeftOut(Schema):
    """A column, or a number of rows, that training does not use."""

    reason: str
    column: str | None = None
    rows: int | None = None


@dataclass
class Selection:
    clock: Clock | None
    """With the step and the holds that were used. Static rows have none."""
    rows: list[dict[str, Rows]] = field(default_factory=list)
    """For each table and column, the row that each sample reads; -1 where it has no value."""
    counts: list[int] = field(default_factory=list)
    """For each table, the number of samples."""
    lengths: list[int] = field(default_factory=list)
    """The length of each unbroken run, through all the tables."""
    warmups: list[int] = field(default_factory=list)
    """For each run, the steps that its rows of warm-up take up."""
    longest: int = 0
    """The longest run, even if it was too short to use."""
    omitted: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    """The number of rows left out, by column and reason."""
    incomplete: Counter[str] = field(default_factory=Counter)
    """For each input, the samples in which it has no value."""
    notes: list[str] = field(default_factory=list)
    times: list[Times | None] | None = None
    """If they were asked for: for each table, its samples' times."""
    lateness: list[Floats] = field(default_factory=list)
    """Under a continuous clock: the same for their `Grid.lateness`."""
    gaps_with_a_change: int = 0
    """Likewise, the long gaps through which inputs were held, and after which they differ."""

    @property
    def is_even(self) -> bool:
        """Nearly enough for the rows to be studied as steps."""
        is_off = np.abs(np.concatenate([[0.0], *self.lateness])) > JITTER
        return bool(is_off.mean() < 0.1)

    @property
    def total(self) -> int:
        return sum(self.counts)

    @property
    def left_out(self) -> list[LeftOut]:
        omitted = (+self.omitted).items()
        return [LeftOut(column=name, reason=why, rows=rows) for (name, why), rows in omitted]

    def sources(self, columns: Sequence[Column]) -> list[tuple[Column, Rows]]:
        """One column in each table, with its rows."""
        return [(c, rows[c.summary.name]) for c, rows in zip(columns, self.rows, strict=True)]

    def values(self, columns: Sequence[Column]) -> Floats:
        """One column's selected values through all the tables. It may be a view: do not write."""
        parts = [take(column.load_values(), rows) for column, rows in self.sources(columns)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def select_rows(
    tables: Sequence[Table],
    inputs: Sequence[str],
    targets: Sequence[str],
    weight: str | None,
    clock: Clock | None,
    *,
    shortest: int = 1,
    warmup: int = 0,
    is_training: bool = False,
    timed_by: Clock | None = None,
) -> Selection:
    """Time steps if there is a clock. Sequences of fewer than `shortest` steps are left out. With
    `timed_by`, the samples' times are kept."""
    if weight is not None:
        pointer = "/data/weight_column"
        if any(column.summary.type != "number" for column in named(weight, tables, pointer)):
            message = f"Column {weight!r} must hold numbers to be the `weight_column`."
            raise InvalidInput(message, pointer)
        check_values(weight, tables, pointer)
    selection, selectors = Selection(clock, times=[] if timed_by else None), []
    for number, table in enumerate(tables, 1):
        with in_dataset(number, tables):
            match_columns([*inputs, *targets], table)  # together, so that no two share a column
            selectors.append(_Selector(table, inputs, targets, weight, selection))
    if clock is None:
        for number, selector in enumerate(selectors, 1):
            with in_dataset(number, tables):
                selector.add_rows(timed_by)
        selection.lengths = [selection.total]
        return selection

    selection.clock = clock = _with_step(clock, [selector.line for selector in selectors])
    for number, selector in enumerate(selectors, 1):
        with in_dataset(number, tables):
            if (line := selector.line) is None:
                selector.add_whole(shortest, warmup)
                continue
            spare = SPARE_STEPS // len(tables)
            grid = lay_out(line, clock, is_training=is_training, spare_steps=spare)
            selector.add_steps(grid, shortest, warmup)
        label = f"Dataset {number}: " if len(tables) > 1 else ""
        selection.notes += [label + note for note in grid.notes()]
        selection.clock = _with_holds(selection.clock, grid)
    if len(selection.notes) > _MOST_NOTES:
        more = len(selection.notes) - _MOST_NOTES
        selection.notes[_MOST_NOTES:] = [f"There are {more:,} more such notes, on other datasets."]
    return selection


def _with_step(clock: Clock, lines: Sequence[Timeline | None]) -> Clock:
    """The longest of the logs' steps, on which all have readings."""
    timed = [line for line in lines if line and line.step] if clock.step is None else []
    telling = [line for line in timed if len(line.order) >= _FEWEST_ROWS_FOR_A_STEP] or timed
    steps = [line.step for line in telling if line.step]
    if not steps:
        return clock
    # Days with weekends among them outweigh business days.
    return clock.replace(step=max(steps, key=lambda s: (seconds_of(s), s != "business_day")))


def _with_holds(clock: Clock, grid: Grid) -> Clock:
    if clock.max_hold is not None:
        return clock
    holds = [reading.hold for reading in grid.inputs]
    holds = list(map(max, holds, clock.holds or holds))
    return clock.replace(holds=holds, longest_gap=max(grid.bridge, clock.longest_gap or 0))


def unused_clock_notes(table: Table, clock: Clock) -> list[str]:
    clocks = [column for column in table.columns.values() if column.summary.type == "time"]
    if clock.time_column or clock.sequence_column or not clocks or any(map(_is_even, clocks)):
        return []
    return [
        f"Each row was taken as one step, though {clocks[0].summary.name!r} does not rise evenly. "
        "Name the right `time_column`, and a `sequence_column` if there are several recordings."
    ]


def _is_even(column: Column) -> bool:
    steps = sample(np.diff(Times.of(column).values))
    return not len(steps) or bool((abs(steps - steps[0]) <= JITTER * steps[0]).all())


class _Selector:
    """Adds one table to a selection."""

    def __init__(
        self,
        table: Table,
        inputs: Sequence[str],
        targets: Sequence[str],
        weight: str | None,
        selection: Selection,
    ) -> None:
        def channel(name: str) -> Channel:
            return Channel.of(named(name, [table])[0])

        self.table, self.selection = table, selection
        self.inputs, self.targets = list(map(channel, inputs)), list(map(channel, targets))
        self.weights = [] if weight is None else [channel(weight)]
        self.channels = [*self.inputs, *self.targets, *self.weights]
        self.is_whole = not (self.weights or any(c.missing for c in self.channels))
        self.line: Timeline | None = None
        """None for static rows, and where the table as it stands is one unbroken run."""
        if clock := selection.clock:
            selection.notes += unused_clock_notes(table, clock)
            if clock.time_column or clock.sequence_column or not self.is_whole:
                self.line = arrange(log_of(table, clock, inputs, targets), clock.step)

    def add_rows(self, timed_by: Clock | None) -> None:
        times = log_of(self.table, timed_by, [], []).times if timed_by else None
        if self.is_whole:
            self._add(dict.fromkeys(self._names, slice(None)), [self.table.rows], times)
            return
        gaps = ((c.name, np.isnan(c.load())) for c in self.inputs if c.missing)
        usable = self._complete(gaps, self.table.rows, "The input is missing.")
        rows = np.flatnonzero(self._scored(dict.fromkeys(self._names, slice(None)), usable))
        self._add(dict.fromkeys(self._names, rows), [len(rows)], times and times.at(rows))

    def add_whole(self, shortest: int, warmup: int) -> None:
        count = self.table.rows
        if self._long_enough(np.array([count]), shortest)[0]:
            self._add(dict.fromkeys(self._names, slice(None)), [count])
            self.selection.warmups.append(warmup)
        else:
            self._add(dict.fromkeys(self._names, slice(0)), [])

    def add_steps(self, grid: Grid, shortest: int, warmup: int) -> None:
        clock, line = grid.clock, grid.line
        reason = "They have no time or no sequence, or fall on a weekend among business days."
        self._omit(
            clock.time_column or clock.sequence_column, reason, line.log.rows - len(line.order)
        )
        reason = "These time steps are absent; the sequence is split at each long gap."
        self._omit(clock.time_column, reason, grid.absent)
        reason = "They share a time step with a row that is nearer to it."
        self._omit(clock.time_column, reason, len(line.order) - int((grid.nearest >= 0).sum()))
        sources = {c.name: read.rows for c, read in zip(self.inputs, grid.inputs, strict=True)}
        reason = "The input has no recent reading to hold; the sequence is split."
        self._complete(((name, rows < 0) for name, rows in sources.items()), grid.count, reason)
        sources |= {c.name: grid.measured(c) for c in (*self.targets, *self.weights)}
        scored_before = np.append(0, np.cumsum(self._scored(sources, grid.usable)))

        firsts, stops = grid.runs
        useful = self._long_enough(stops - firsts, shortest)
        useful &= scored_before[stops] > scored_before[firsts]
        lengths = (stops - firsts)[useful]
        times = None if self.selection.times is None else grid.step_times()
        kept: Rows = slice(None)
        if lengths.sum() < grid.count:
            kept = np.flatnonzero(grid.usable)[np.repeat(useful, stops - firsts)]
            # Complete columns share one array of rows, and go on doing so.
            chosen = {id(rows): rows for rows in sources.values()}
            chosen = {key: rows[kept] for key, rows in chosen.items()}
            sources = {name: chosen[id(rows)] for name, rows in sources.items()}
            times = times and times.at(kept)
        self._add(sources, lengths.tolist(), times)
        if clock.continuous:
            self.selection.lateness[-1] = grid.lateness[kept]
            self.selection.gaps_with_a_change += grid.gaps_with_a_change
        self.selection.warmups += grid.warm_steps(warmup)[useful].tolist()

    @property
    def _names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    def _add(
        self, rows: Mapping[str, Rows], lengths: list[int], times: Times | None = None
    ) -> None:
        if self.selection.times is not None:
            self.selection.times.append(times)
        if self.selection.clock and self.selection.clock.continuous:
            self.selection.lateness.append(np.zeros(sum(lengths)))
        self.selection.rows.append(dict(rows))
        self.selection.counts.append(sum(lengths))
        self.selection.lengths += lengths

    def _omit(self, name: str | None, reason: str, rows: Mask | int) -> None:
        self.selection.omitted[name, reason] += rows if isinstance(rows, int) else int(rows.sum())

    def _long_enough(self, lengths: Ints, shortest: int) -> Mask:
        self.selection.longest = max(self.selection.longest, int(lengths.max(initial=0)))
        reason = f"Their sequences are too short: the network needs {shortest} steps in a row."
        self._omit(None, reason, int(lengths[lengths < shortest].sum()))
        return lengths >= shortest

    def _complete(self, gaps: Iterable[tuple[str, Mask]], count: int, reason: str) -> Mask:
        """The samples with a value in every column. Each other one is counted once."""
        complete = np.ones(count, dtype=bool)
        for name, missing in gaps:
            self._omit(name, reason, missing & complete)
            self.selection.incomplete[name] += int(missing.sum())
            complete &= ~missing
        return complete

    def _scored(self, rows: Mapping[str, Rows], usable: Mask) -> Mask:
        """The usable samples that add to the error."""
        scored = np.zeros(len(usable), dtype=bool)
        for target in self.targets:
            missing = np.isnan(take(target.load(), rows[target.name]))
            self._omit(target.name, "The target is missing, so it adds no error.", missing & usable)
            scored |= usable & ~missing
        for weight in self.weights:
            weights = weight.load()
            if (weights < 0).any():
                raise InvalidInput(
                    f"Column {weight.name!r} has a negative weight in row "
                    f"{(weights < 0).argmax() + 1}. Use 0 for a row that should not count.",
                    "/data/weight_column",
                )
            counts = take(weights, rows[weight.name]) > 0
            self._omit(weight.name, "The weight is missing or zero.", scored & ~counts)
            scored &= counts
        return scored
