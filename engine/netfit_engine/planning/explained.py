"""Whether a user's equations explain readings that look bad to a screen that does not know them.

A narrow peak, or the first point of a fast decay, is a spike to any smooth pilot.
"""

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import Diverged
from netfit_engine.base.numerics import numerics
from netfit_engine.data.samples import Samples
from netfit_engine.families.equations import Equations
from netfit_engine.families.family import Family
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.split import Split
from netfit_engine.training.trainer import Trainer

_MOST_WORK = 200_000
"""Rows times operations."""
_RUNS = 3
_HARMLESS = 1.1
"""The doubted readings may raise each target's mean squared error by this factor."""


def can_judge(family: Family | None, rows: int) -> bool:
    """A net could bend to a spike."""
    if not isinstance(family, Equations) or family.system.nets:
        return False
    return rows * family.system.operations <= _MOST_WORK


@numerics()
def explains(family: Family | None, as_read: Samples, screened: Samples) -> bool:
    assert isinstance(family, Equations)
    try:
        with np.errstate(all="ignore"):
            return bool((_errors(family, as_read) <= _HARMLESS * _errors(family, screened)).all())
    except Diverged:
        return False


def _errors(equations: Equations, samples: Samples) -> Floats:
    """Each target's mean squared error, in its own units, after a brief fit."""
    schedule = equations.schedule(Split(samples), FilledTraining(noise="white", error_goal=0.0))
    ends = [run.best for run in map(Trainer(schedule).finished, range(_RUNS))]
    best = min(ends, key=lambda end: (not end.stage.is_last, end.error))
    loss = schedule.loss(best.stage)
    squares, outputs = loss.local(best.point).residuals ** 2, loss.series.outputs
    targets = enumerate(loss.program.targets)
    return np.array([squares[outputs == n].mean() * target.scale**2 for n, target in targets])
