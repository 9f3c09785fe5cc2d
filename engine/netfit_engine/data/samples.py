"""Rows as the network sees them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.data.calendar import Calendar
from netfit_engine.data.encoding import CategoryCoding, Coding, width
from netfit_engine.data.selection import LeftOut

Task = Literal["regression", "classification"]


@dataclass(frozen=True)
class Samples:
    input_codings: tuple[Coding, ...]
    target_codings: tuple[Coding, ...]
    inputs: Floats
    """(rows, input signals), C-contiguous, scaled and finite."""
    targets: Floats
    """(rows, output signals), C-contiguous and scaled or one-hot; NaN where missing."""
    row_weights: Floats | None
    """(rows,), not negative, with a mean of 1."""
    sequences: tuple[range, ...]
    """Unbroken runs of time steps, which cover the rows in order. Static data has one."""
    left_out: tuple[LeftOut, ...] = ()
    """The bad readings that were found."""
    feedback: bool = False
    """The inputs were set in response to the targets."""
    hidden_gains: bool = False
    """They were, but the record cannot tell the plant from its controller. So `feedback` is false,
    and training learns the whole loop."""
    undisturbed: Floats | None = None
    """The targets without a pilot model's estimate of the disturbance, where training models it."""
    times: Floats | None = None
    """Each row's reading of the local clock, where a calendar is wanted."""
    calendar: Calendar | None = None
    """Its signals follow those of `input_codings` in `inputs`."""
    seasons: tuple[int, ...] = ()
    """The numbers of steps after which the targets repeat, the shortest first."""
    step: float = 1.0
    """In the time column's unit, or in seconds."""

    @property
    def is_classification(self) -> bool:
        return isinstance(self.target_codings[0], CategoryCoding)

    @property
    def task(self) -> Task:
        return "classification" if self.is_classification else "regression"

    @property
    def is_disturbed_loop(self) -> bool:
        """If so, a free run would reward the controller's inverse, and models are judged one step
        ahead."""
        return self.feedback and self.undisturbed is not None

    @cached_property
    def observations(self) -> int:
        """The number of measured target values, or of labels."""
        targets = self.targets[:, 0] if self.is_classification else self.targets
        return int(np.count_nonzero(~np.isnan(targets)))

    @property
    def widths(self) -> tuple[int, int]:
        """The numbers of input and of output signals."""
        return self.inputs.shape[1], self.targets.shape[1]

    def without_calendar(self) -> "Samples":
        """Nor with a continuous clock's signal."""
        if (own := width(self.input_codings)) == self.inputs.shape[1]:
            return self
        return replace(self, inputs=self.inputs[:, :own].copy(), calendar=None)

    def subset(self, kept: Mask, *, dynamic: bool) -> "Samples":
        """Time steps are split wherever a row is left out."""
        if kept.all():
            return self
        stretches = marked_ranges(kept, self.sequences) if dynamic else [range(kept.sum())]
        first = int(kept.argmax())
        span = slice(first, first + int(kept.sum()))
        rows = span if kept[span].all() else kept  # a slice needs no copy
        return replace(
            self,
            inputs=self.inputs[rows],
            targets=self.targets[rows],
            row_weights=None if self.row_weights is None else self.row_weights[rows],
            undisturbed=None if self.undisturbed is None else self.undisturbed[rows],
            times=None if self.times is None else self.times[rows],
            sequences=end_to_end(map(len, stretches)),
        )


def marked_ranges(mask: Mask, sequences: Sequence[range]) -> list[range]:
    """The unbroken runs of marked rows inside each of the sequences, which cover the rows."""
    breaks = np.diff(mask, prepend=False, append=False)
    breaks[[rows.start for rows in sequences]] = True
    edges = np.flatnonzero(breaks)
    is_marked = mask[edges[:-1]]
    return list(map(range, edges[:-1][is_marked].tolist(), edges[1:][is_marked].tolist()))


def end_to_end(lengths: Iterable[int]) -> tuple[range, ...]:
    """The rows of sequences of these lengths, laid one after another."""
    return tuple(range(*bounds) for bounds in pairwise(accumulate(lengths, initial=0)))
