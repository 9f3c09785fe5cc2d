"""Where a selection's samples lie in their tables: at which time, and in which recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.data.clock import Clock
from netfit_engine.data.columns import named
from netfit_engine.data.encoding import take
from netfit_engine.data.logs import spelled, times_in
from netfit_engine.data.selection import Rows, Selection
from netfit_engine.data.table import Table


@dataclass
class Recording:
    dataset: int
    """The position of its table among those that were given."""
    label: str | float | None
    """Its value in the sequence column."""
    start: int
    stop: int
    """Its places in the series run from `start` up to, but without, `stop`."""


class Places(NamedTuple):
    times: Floats
    """On the table's own clock or, where it has none, the row's number from 1."""
    recordings: list[Recording]
    starts: list[int]
    """The first sample of each unbroken run."""


def places_of(selection: Selection, tables: Sequence[Table]) -> Places:
    clock, times = selection.clock or Clock(), np.empty(selection.total)
    sequence_starts = np.cumsum([0, *selection.lengths])
    recordings: list[Recording] = []
    starts: list[int] = []
    for number, (first, stop) in enumerate(pairwise(np.cumsum([0, *selection.counts]).tolist())):
        table, sources = tables[number], list(selection.rows[number].values())
        own = times_in(table, clock)
        times[first:stop] = _latest(own.local if own else np.arange(1.0, table.rows + 1), sources)
        if selection.clock:
            edges = sequence_starts[(first <= sequence_starts) & (sequence_starts < stop)]
        else:  # static rows break where some were left out
            edges = first + np.flatnonzero(np.diff(times[first:stop], prepend=-1) > 1)
        labels = _labels(table, clock, sources, edges - first)
        for (start, end), label in zip(pairwise([*edges.tolist(), stop]), labels, strict=True):
            starts.append(start)
            _fill_in(times[start:end])
            last = recordings[-1] if recordings else None
            if last and (last.dataset, last.label) == (number, label):
                last.stop = end
            else:
                recordings.append(Recording(number, label, start, end))
    return Places(times, recordings, starts)


def held_steps(selection: Selection, tables: Sequence[Table], name: str) -> Ints:
    """The samples in which an input keeps the reading of the one before."""
    firsts = np.cumsum([0, *selection.counts])
    held = [
        first + 1 + np.flatnonzero(np.diff(rows) == 0)
        for first, (_, rows) in zip(firsts, selection.sources(named(name, tables)), strict=False)
        if not isinstance(rows, slice)
    ]
    return np.concatenate([np.empty(0, np.int64), *held])


def _latest(values: Floats, sources: Sequence[Rows]) -> Floats:
    """For each sample, the greatest value among the rows that its columns read."""
    first, *others = {id(rows): rows for rows in sources}.values()
    latest = take(values, first)
    for rows in others:
        latest = np.fmax(latest, take(values, rows))
    return latest


def _labels(
    table: Table, clock: Clock, sources: Sequence[Rows], starts: Ints
) -> Sequence[str | float | None]:
    if not len(starts) or (name := spelled(clock.sequence_column, [table])) is None:
        return [None] * len(starts)
    column = table.columns[name]
    values: list[float] = np.fmax.reduceat(_latest(column.load_values(), sources), starts).tolist()
    return [column.labels[int(v)] for v in values] if column.summary.type == "text" else values


def _fill_in(times: Floats) -> None:
    """A step that has no row of its own lies between its neighbours."""
    rising = np.fmax.accumulate(times)
    is_own = ~np.isnan(times) & (np.diff(rising, prepend=np.nan) != 0)
    if not is_own.all():
        times[:] = np.interp(np.arange(len(times)), np.flatnonzero(is_own), rising[is_own])
