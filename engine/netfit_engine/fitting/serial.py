"""Whether the rows of a static problem behave like a time series."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netfit_engine.data.samples import Samples
from netfit_engine.families.mlp import Mlp
from netfit_engine.model.model import Member
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.split import Split
from netfit_engine.training.trainer import Trainer

_LEAST_ROWS = 100
_MOST_ROWS = 1500
_MOST_PILOT_COLUMNS = 100
_CORRELATION = 0.6
_LEAST_VARIANCE = 1e-3
"""Residuals under this share of the target's variance say too little to matter."""

SERIAL_NOTE = (
    "The residuals look like a time series: each is close to the one in the row before. If the "
    "rows are time steps, a dynamic model will do better: set `network.dynamic` to true under "
    "`auto`, or use `narx`. Any validation uses contiguous rows."
)


def rows_are_serial(samples: Samples, members: Sequence[Member] | None = None) -> bool:
    """Judged by the members' residuals on the first rows, or else by those of a quick fit."""
    if len(samples.targets) < _LEAST_ROWS or samples.is_classification:
        return False
    inputs, targets = samples.inputs[:_MOST_ROWS], samples.targets[:_MOST_ROWS]
    first_rows = replace(
        samples, inputs=inputs, targets=targets, row_weights=None, sequences=(range(len(inputs)),)
    )
    members = members or _pilot(first_rows)
    if not members:
        return False
    outputs = [member.dynamics.simulate(member.weights, inputs).outputs for member in members]
    residuals = np.nan_to_num(np.mean(outputs, axis=0) - targets)
    residuals -= residuals.mean(axis=0)
    lagged, squares = (residuals[1:] * residuals[:-1]).sum(axis=0), (residuals**2).sum(axis=0)
    matters = squares > _LEAST_VARIANCE * len(targets) * np.nan_to_num(targets).var(axis=0)
    return bool(np.any(matters & (lagged > _CORRELATION * squares)))


def _pilot(samples: Samples) -> list[Member]:
    inputs, outputs = samples.widths
    if inputs + outputs > _MOST_PILOT_COLUMNS:
        return []
    network = Mlp(hidden=[max(2, min(12, 200 // (inputs + outputs)))])
    trainer = Trainer(network.schedule(Split(samples), FilledTraining(max_iterations=40)))
    return [trainer.member(trainer.finished(0).best)]
