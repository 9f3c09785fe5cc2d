"""Whether the rows of a static problem behave like a time series."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netfit_engine.base.arrays import Floats, Mask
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
_CORRELATION_IN_A_LOG = 0.15
"""A fit soaks up most of a drift, by way of the inputs that drift too."""
_SLOW_INPUT, _LEAST_TURNS = 0.7, 0.1
_LEAST_LEVELS = 5
_LEAST_VARIANCE = 1e-3
"""Residuals under this share of the target's variance say too little to matter."""

SERIAL_NOTE = (
    "The residuals look like a time series: each resembles the one in the row before. If the "
    "rows are time steps, a dynamic model may do better: set `network.dynamic` to true under "
    "`auto`, or use `narx`. Any validation uses contiguous rows."
)


def rows_are_serial(samples: Samples, members: Sequence[Member] | None = None) -> bool:
    """Judged by the members' residuals on the first rows, or else by those of a quick fit."""
    if len(samples.targets) < _LEAST_ROWS or samples.is_classification:
        return False
    inputs, targets = samples.inputs[:_MOST_ROWS], samples.targets[:_MOST_ROWS]
    is_a_log = _is_a_log(inputs)
    if _is_a_sweep(inputs) and not is_a_log:
        return False
    first_rows = replace(
        samples, inputs=inputs, targets=targets, row_weights=None, sequences=(range(len(inputs)),)
    )
    members = members or _pilot(first_rows)
    if not members:
        return False
    outputs = [member.dynamics.simulate(member.weights, inputs).outputs for member in members]
    residuals = np.nan_to_num(np.mean(outputs, axis=0) - targets)
    matters = residuals.var(axis=0) > _LEAST_VARIANCE * np.nan_to_num(targets).var(axis=0)
    least = _CORRELATION_IN_A_LOG if is_a_log else _CORRELATION
    return bool(np.any(matters & _follows_on(residuals, least)))


def _follows_on(signals: Floats, correlation: float) -> Mask:
    signals = signals - signals.mean(axis=0)
    lagged, squares = (signals[1:] * signals[:-1]).sum(axis=0), (signals**2).sum(axis=0)
    return np.asarray(lagged > correlation * squares)


def _is_a_log(inputs: Floats) -> bool:
    """Its inputs wander up and down. Those of a sorted table or a sweep seldom turn."""
    steps = np.diff(inputs, axis=0)
    turns = np.mean(steps[1:] * steps[:-1] < 0, axis=0)
    wanders = _follows_on(inputs, _SLOW_INPUT) & (turns > _LEAST_TURNS)
    return bool(wanders.sum() >= max(len(wanders) / 2, 2))


def _is_a_sweep(inputs: Floats) -> bool:
    """Its rows are sorted by an input, and most are new points. Residuals then follow on wherever a
    fit misses detail, and holding out a stretch would ask for extrapolation."""
    steps = np.diff(inputs, axis=0)
    is_sorted = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    has_levels = np.count_nonzero(steps, axis=0) + 1 >= _LEAST_LEVELS
    return bool((is_sorted & has_levels).any() and steps.any(axis=1).mean() > 0.5)


def _pilot(samples: Samples) -> list[Member]:
    inputs, outputs = samples.widths
    if inputs + outputs > _MOST_PILOT_COLUMNS:
        return []
    network = Mlp(hidden=[max(2, min(12, 200 // (inputs + outputs)))])
    trainer = Trainer(network.schedule(Split(samples), FilledTraining(max_iterations=40)))
    return [trainer.member(trainer.finished(0).best)]
