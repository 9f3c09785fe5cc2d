"""Bad readings among independent rows, judged by a small network that is fitted without them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from netfit_engine.base.arrays import Floats, Mask
from netfit_engine.base.cores import Cores
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.data.samples import Samples
from netfit_engine.families.mlp import Mlp
from netfit_engine.screening.findings import Findings
from netfit_engine.screening.gross import (
    FEWEST_ROWS,
    Rule,
    active,
    alone,
    beyond_tail,
    far_out,
    noise_of,
    stands_out,
)
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.split import Split
from netfit_engine.training.trainer import Trainer

Pilot = Callable[[Floats], Floats]

_PILOT_VALUES = 1_500
_PILOT_WEIGHTS = 100
_ITERATIONS = (6, 10, 14)
_EXTREME = 3.5
_DOUBT = Rule(0.1, keeps_tails=False)
_EVIDENCE = 4.0
"""The logarithm of the odds at which far-out inputs are taken for faults."""
_EVIDENCE_PER_ROW = 0.3
"""Over many rows, a small error of the pilot would add up to that."""


class _Usual:
    """The rows that the pilot was fitted to."""

    def __init__(self, inputs: Floats, targets: Floats, misses: Floats) -> None:
        self.inputs, self.targets = inputs, targets
        self.range = inputs.min(axis=0), inputs.max(axis=0)
        self.noises = [1.5 * noise_of(own) + 0.01 for own in misses.T]


def screen_rows(found: Findings) -> None:
    inputs, targets = np.hsplit(found.table, [len(found.inputs)])
    far = np.zeros(inputs.shape, bool)
    for column in found.measured_inputs:
        far[:, column] = far_out(inputs[:, column])
    trusted = ~(far.any(axis=1) | found.held.any(axis=1))
    if trusted.sum() < FEWEST_ROWS:
        return
    most = max(_PILOT_VALUES // targets.shape[1], 100)
    sample = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(trusted))[:most])
    pilot = _pilot(inputs[sample], targets[sample])
    predicted = pilot(inputs)

    misses = np.where(np.any(far, axis=1, keepdims=True), np.nan, targets - predicted)
    for column, run in found.holds:
        for target, own in zip(found.targets, misses.T, strict=True):
            found.judge_hold(column, run, target, [partial(_unrest, own)])
    usual = _Usual(inputs[sample], targets[sample], targets[sample] - predicted[sample])
    for column in np.flatnonzero(far.any(axis=0)).tolist():
        rows = np.flatnonzero(far[:, column])
        if _are_unfelt(pilot, inputs[rows], targets[rows], far[rows], usual):
            found.spikes[rows, column] = True
    judged = np.where(np.expand_dims(trusted, 1), targets, np.nan)
    found.spikes[:, found.targets] = _gross(inputs, judged, predicted, found.rule)


def _unrest(misses: Floats, rows: slice) -> float:
    known = misses[rows][~np.isnan(misses[rows])]
    return noise_of(known - np.median(known)) if len(known) else 0.0


def _pilot(inputs: Floats, targets: Floats) -> Pilot:
    """Each round of training leaves out the targets that the round before missed by far."""
    (rows, width), outputs = inputs.shape, targets.shape[1]
    hidden = min(_PILOT_WEIGHTS, rows // 3) // (width + outputs + 1)
    network = Mlp(hidden=[min(max(hidden, 2), 12)] if width + outputs < _PILOT_WEIGHTS / 2 else [])
    coding, weights = NumberCoding(name="", offset=0.0, scale=1.0), None
    predicted, inputs = np.zeros_like(targets), np.ascontiguousarray(inputs)
    for iterations in _ITERATIONS:
        doubted = np.column_stack(
            [beyond_tail(misses, _DOUBT) for misses in (targets - predicted).T]
        )
        kept = np.ascontiguousarray(np.where(doubted, np.nan, targets))
        samples = Samples(
            (coding,) * width, (coding,) * outputs, inputs, kept, None, (range(rows),)
        )
        trainer = Trainer(
            network.schedule(Split(samples), FilledTraining(max_iterations=iterations))
        )
        run = trainer.start(0, weights)
        while not run.stop_reason:
            run = trainer.step(run, Cores())
        member = trainer.member(run.best)
        dynamics, weights = member.dynamics, member.weights
        predicted = dynamics.simulate(weights, inputs).outputs
    return lambda rows: dynamics.simulate(member.weights, np.ascontiguousarray(rows)).outputs


def _gross(inputs: Floats, targets: Floats, predicted: Floats, rule: Rule) -> Mask:
    gross = np.zeros(targets.shape, bool)
    for column, (values, expected) in enumerate(zip(targets.T, predicted.T, strict=True)):
        misses = np.where(active(values), values - expected, np.nan)
        # Where the pilot expects an extreme, it has had few rows to learn its size from.
        suspects = beyond_tail(misses, rule) & (expected * np.sign(misses) < _EXTREME)
        rows = np.flatnonzero(alone(misses, suspects, [expected, *inputs.T]))
        if len(rows) and inputs.shape[1] > 1 and (inputs.shape[1] <= 4 or len(inputs) <= 5_000):
            rows = rows[
                stands_out(
                    misses, rows, np.asarray(KDTree(inputs).query(inputs[rows], range(2, 8))[1])
                )
            ]
        gross[rows, column] = True
    for values in inputs.T if gross.any() else ():
        if (moving := active(values)).sum() <= 3:  # a rare category has no neighbours to back it
            gross[moving] = False
    return gross


def _are_unfelt(pilot: Pilot, inputs: Floats, targets: Floats, far: Mask, usual: _Usual) -> bool:
    """Whether the targets of rows with `far` inputs look as if those inputs had been ordinary.

    If the inputs are real, the targets are unusual too, or as at the edge of the usual inputs.
    """
    at_edge = targets - pilot(np.where(far, inputs.clip(*usual.range), inputs))
    without = targets - pilot(np.where(far, 0.0, inputs))
    hidden = far[np.arange(len(usual.inputs)) % len(far)]
    usually_without = usual.targets - pilot(np.where(hidden, 0.0, usual.inputs))
    # The wilder a reading, the less it takes to doubt it.
    evidence = float(np.log(np.maximum(np.abs(inputs[far]) / 10, 1.0)).sum())
    for target, noise in enumerate(usual.noises):
        known, ordinary = ~np.isnan(without[:, target]), usually_without[:, target]
        if not known.any() or np.isnan(ordinary).all():
            continue
        middle = np.nanmedian(ordinary)
        spread = max(noise_of(ordinary - middle), noise)
        scores = (without[known, target] - middle) / spread
        # Rows at an operating point of their own agree on a target, if only an ordinary one.
        agree = len(scores) > 2 and abs(scores.mean()) * len(scores) ** 0.5 > 6 * scores.std(ddof=1)
        if agree or np.median(np.abs(scores)) > 3.0:
            return False
        # Student's t, so that no one row decides.
        odds = np.log1p((at_edge[known, target] / noise) ** 2 / 4) - np.log1p(scores**2 / 4)
        evidence += (2.5 * odds - np.log(spread / noise)).sum()
    return evidence > _EVIDENCE + _EVIDENCE_PER_ROW * len(inputs)
