"""Which rows a job reads, in which order, and where its sequences break.

Only columns with gaps or with a role are read, so a clean table costs nothing here.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.schema import Schema
from netfit_engine.data.columns import check_values, in_dataset, named
from netfit_engine.data.encoding import match_columns, refuse_stray_word
from netfit_engine.data.midnight import running_times
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.data.table import Column, Table
from netfit_engine.data.timeline import JITTER, POINTER, is_even, timeline


class LeftOut(Schema):
    """A column, or a number of rows, that training does not use."""

    reason: str
    column: str | None = None
    rows: int | None = None


@dataclass
class Selection:
    rows: list[slice | Ints] = field(default_factory=list)
    """For each table, the rows to use, in order."""
    counts: list[int] = field(default_factory=list)
    """For each table, the number of those rows."""
    lengths: list[int] = field(default_factory=list)
    """The length of each unbroken run, through all the tables."""
    longest: int = 0
    """The longest run, even if it was too short to use."""
    omitted: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    """The number of rows left out, by column and reason."""
    notes: list[str] = field(default_factory=list)
    steps: list[float] = field(default_factory=list)

    @property
    def total(self) -> int:
        return sum(self.counts)

    @property
    def left_out(self) -> list[LeftOut]:
        omitted = (+self.omitted).items()
        return [LeftOut(column=name, reason=why, rows=rows) for (name, why), rows in omitted]

    def values(self, columns: Sequence[Column]) -> Floats:
        """One column's selected values through all the tables. It may be a view: do not write."""
        parts = [c.load_values()[rows] for c, rows in zip(columns, self.rows, strict=True)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def select_rows(
    tables: Sequence[Table],
    inputs: Sequence[str],
    targets: Sequence[str],
    roles: ColumnRoles,
    *,
    dynamic: bool,
    shortest: int = 1,
) -> Selection:
    """Sequences of fewer than `shortest` time steps are left out."""
    _check_roles(roles, tables, dynamic=dynamic)
    selection = Selection()
    for number, table in enumerate(tables, 1):
        with in_dataset(number, tables):
            _Selector(table, roles, selection, dynamic).select(inputs, targets, shortest)
    if selection.steps and max(selection.steps) > (1 + JITTER) * min(selection.steps):
        raise InvalidInput(
            f"The datasets have different time steps, from {min(selection.steps):.6g} to "
            f"{max(selection.steps):.6g}. Resample them to one step.",
            POINTER,
        )
    if not dynamic:
        selection.lengths = [selection.total]
    return selection


def _check_roles(roles: ColumnRoles, tables: Sequence[Table], *, dynamic: bool) -> None:
    for role, name in roles:
        if name is None or not (dynamic or role == "weight_column"):
            continue
        pointer = f"/data/{role}"
        types = {column.summary.type for column in named(name, tables, pointer)}
        if role == "sequence_column":
            continue
        if not types <= ({"number"} if role == "weight_column" else {"number", "time"}):
            kind = "numbers" if role == "weight_column" else "numbers or ISO 8601 timestamps"
            raise InvalidInput(f"Column {name!r} must hold {kind} to be the `{role}`.", pointer)
        check_values(name, tables, pointer)


@dataclass
class _Selector:
    """Adds one table to a selection. A mask of None means every row."""

    table: Table
    roles: ColumnRoles
    selection: Selection
    dynamic: bool

    def select(self, inputs: Sequence[str], targets: Sequence[str], shortest: int) -> None:
        match_columns([*inputs, *targets], self.table)  # together, so that no two share a column
        if self.dynamic:
            self._note_unused_clock()
            rows, lengths = self._time_steps(inputs, targets, shortest)
        else:
            usable = self._complete(inputs, "The input is missing.")
            scored = self._scored(targets, usable)
            kept = usable if scored is None else scored
            rows = slice(None) if kept is None else np.flatnonzero(kept)
            lengths = [self.table.rows if kept is None else int(kept.sum())]
        self.selection.rows.append(rows)
        self.selection.counts.append(sum(lengths))
        self.selection.lengths += lengths

    def _column(self, name: str) -> Column:
        return named(name, [self.table])[0]

    def _omit(self, name: str | None, reason: str, rows: Mask | int) -> None:
        self.selection.omitted[name, reason] += rows if isinstance(rows, int) else int(rows.sum())

    def _complete(self, names: Sequence[str], reason: str) -> Mask | None:
        """The rows with a value in every column. Each other row is counted once."""
        complete = None
        for name in names:
            if (column := self._column(name)).summary.missing:
                missing = np.isnan(column.load_values())
                self._omit(name, reason, missing if complete is None else missing & complete)
                complete = ~missing if complete is None else complete & ~missing
        return complete

    def _scored(self, targets: Sequence[str], usable: Mask | None) -> Mask | None:
        """The usable rows that add to the error; None if all of them do."""
        columns = [self._column(name) for name in targets]
        weight = self.roles.weight_column
        if weight is None and not any(column.summary.missing for column in columns):
            return None
        usable = np.ones(self.table.rows, dtype=bool) if usable is None else usable
        scored = np.zeros(self.table.rows, dtype=bool)
        for name, column in zip(targets, columns, strict=True):
            missing = np.isnan(column.load_values())
            self._omit(name, "The target is missing, so it adds no error.", missing & usable)
            scored |= usable & ~missing
        if weight is not None:
            weights = self._column(weight).load_values()
            if (weights < 0).any():
                raise InvalidInput(
                    f"Column {weight!r} has a negative weight in row {(weights < 0).argmax() + 1}. "
                    "Use 0 for a row that should not count.",
                    "/data/weight_column",
                )
            self._omit(weight, "The weight is missing or zero.", scored & ~(weights > 0))
            scored &= weights > 0
        return scored

    def _note_unused_clock(self) -> None:
        clocks = [c for c in self.table.columns.values() if c.summary.type == "time"]
        if self.roles.time_column or self.roles.sequence_column or not clocks:
            return
        if not any(is_even(clock.load_values()) for clock in clocks):
            self.selection.notes.append(
                f"Each row was taken as one step, though {clocks[0].summary.name!r} does not rise "
                "evenly. Name it as `time_column` to sort the rows and split them at gaps."
            )

    def _time_steps(
        self, inputs: Sequence[str], targets: Sequence[str], shortest: int
    ) -> tuple[slice | Ints, list[int]]:
        time, sequence = self.roles.time_column, self.roles.sequence_column
        placing = [name for name in (time, sequence) if name is not None]
        usable = self._complete([*placing, *inputs], "The value is missing; the sequence is split.")
        scored = self._scored(targets, usable)
        count = self.table.rows
        if not placing and usable is None and scored is None and count >= shortest:
            self.selection.longest = max(self.selection.longest, count)
            return slice(None), [count]
        order, starts = self._arrange()
        if usable is not None:
            kept = usable[order]
            starts[1:] |= ~kept[:-1]
            order, starts = order[kept], starts[kept]
        if not len(order):
            return order, []
        firsts = np.flatnonzero(starts)
        lengths = np.diff(firsts, append=len(order))
        self.selection.longest = max(self.selection.longest, int(lengths.max()))
        useful = lengths >= shortest
        reason = f"Their sequences are too short: the network needs {shortest} steps in a row."
        self._omit(None, reason, int(lengths[~useful].sum()))
        if scored is not None:
            useful &= np.logical_or.reduceat(scored[order], firsts)
        return order[np.repeat(useful, lengths)], lengths[useful].tolist()

    def _arrange(self) -> tuple[Ints, Mask]:
        """The rows in time order, and for each whether it starts a sequence."""
        time, sequence = self.roles.time_column, self.roles.sequence_column
        ids = None if sequence is None else self._sequence_ids(sequence)
        if time is None:
            starts = np.zeros(self.table.rows, dtype=bool)
            starts[:1] = True
            if ids is not None:
                starts[1:] = ids[1:] != ids[:-1]
            return np.arange(self.table.rows), starts
        times = running_times(self._column(time))
        placed = ~np.isnan(times if ids is None else times + ids)
        line = timeline(times, np.flatnonzero(placed), ids)
        if line.step is not None:
            self.selection.steps.append(line.step)
        if not line.was_sorted:
            self.selection.notes.append(f"Rows were out of order, and were sorted by {time!r}.")
        reason = "These time steps are absent; the sequence is split at each gap."
        self._omit(time, reason, line.absent)
        return line.order, line.starts

    def _sequence_ids(self, name: str) -> Floats:
        column = self._column(name)
        refuse_stray_word(column, "/data/sequence_column")
        return column.load_values()
