"""The readings to be judged, and what was found in them."""

import numpy as np

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.screening.frozen import Unrest, holds, is_noisy_around, is_restless
from netfit_engine.screening.gross import Rule


class Findings:
    """`table` has the standardized inputs and then the targets. The masks have its shape."""

    def __init__(self, table: Floats, inputs: int, measured: list[int], rule: Rule) -> None:
        self.table, self.rule = table, rule
        self.inputs, self.targets = range(inputs), range(inputs, table.shape[1])
        self.measured_inputs = [column for column in measured if column < inputs]
        """Those that are not categories."""
        self.holds = [(column, run) for column in measured for run in holds(table, column)]
        self.held: Mask = np.zeros(table.shape, bool, order="F")
        for column, run in self.holds:
            self.held[run, column] = True
        self.spikes: Mask = np.zeros_like(self.held)
        self.frozen: Mask = np.zeros_like(self.held)

    def judge_hold(self, column: int, run: slice, target: int, measures: list[Unrest]) -> None:
        """A held column is frozen if the pilot of a target shows that it should have moved."""
        moves = np.ptp(self.table[run], axis=0) != 0.0
        if column == target:
            has_witness = moves[self.inputs].any()
        else:
            has_witness = (
                column in self.inputs and moves[target] and not self.held[run, target].any()
            )
        if not has_witness or not measures[0](run) > self.rule.least / 10:
            return
        self.frozen[run, column] |= (
            column == target and is_noisy_around(self.table[:, column], run)
        ) or any(is_restless(self.table[:, column], run, unrest) for unrest in measures)
