"""A dynamic model's steady gains, and how well its record determines them."""

from dataclasses import replace

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.clock import evenly
from netfit_engine.data.encoding import NumberCoding, spans
from netfit_engine.data.samples import Samples
from netfit_engine.model.ensemble import combined
from netfit_engine.model.estimates import Estimate
from netfit_engine.model.forecasts import stretches, whole_run
from netfit_engine.model.model import Member, Model, SteadyGains
from netfit_engine.model.warnings import model_warnings
from netfit_engine.training.pilot import Pilot, as_read

_MOST_ROWS = 20_000
_SEEN_SHARE = 0.2
"""Of the record. What a step does later than that, the record cannot vouch for."""
_LOCAL_FACTOR = 2.0
"""A gain at one point is less sure than the mean gain that the residuals are tested for."""
_MOST_STATES = 600
_NUDGE = 1e-3


def steady_gains(model: Model, samples: Samples) -> tuple[SteadyGains, list[str]]:
    """The gains, and a note if some are left open."""
    row, seen = samples.inputs.mean(axis=0), int(_SEEN_SHARE * max(map(len, samples.sequences)))
    row = evenly(row[None], model.clock)[0]
    gains, tails = np.stack([_member_gain(m, row, seen) for m in model.members], axis=1)
    rests = np.isfinite(gains).all(axis=(1, 2))
    if rests.mean() <= 0.5:
        return dict.fromkeys(target.name for target in model.targets), []
    if not model.inputs:
        return {target.name: {} for target in model.targets}, []
    gains = gains[rests]
    values = combined(model, list(gains))
    disagreement = np.median(np.abs(gains - values), axis=0)
    tail = np.median(np.abs(np.nan_to_num(tails[rests])).clip(max=1e100), axis=0)
    if (errors := _propagated_errors(model.members[0], row, values)) is None:
        unexplained = _LOCAL_FACTOR * _unexplained_gain(model, samples)
        errors = np.sqrt(unexplained**2 + disagreement**2 + tail**2)
        if samples.hidden_gains:
            errors += np.abs(values).max(axis=0)
        errors[np.ptp(samples.inputs, axis=0) == 0] = np.inf

    shown: SteadyGains = {}
    for column, target in enumerate(model.targets):
        assert isinstance(target, NumberCoding)
        shown[target.name] = estimates = {}
        for coding, span in zip(model.inputs, spans(model.inputs), strict=True):
            if isinstance(coding, NumberCoding):
                place, unit = (span.start, column), target.scale / coding.scale
                if np.isfinite(value := values[place] * unit):
                    error = errors[place] * unit
                    stderr = error if np.isfinite(error) else None
                    estimates[coding.name] = Estimate(value=value, stderr=stderr)
    return shown, model_warnings(replace(model, steady_gain=shown))


def _member_gain(member: Member, row: Floats, seen: int) -> Floats:
    """The gains (inputs, targets), and the part of them that comes after `seen` steps. NaN where it
    has no rest point, or too large a state to find it."""
    plant = member.plant
    unknown = np.full((2, plant.inputs, plant.outputs), np.nan)
    if plant.state_size > _MOST_STATES:
        return unknown
    try:
        state = plant.rest_state(member.weights, row)
        _, _, (a,), (b,), (c,), (d,) = plant.linearize(member.weights, row[None], state)
        at_rest = np.linalg.solve(np.eye(len(a)) - a, b)
        return np.array([(c @ at_rest + d).T, (c @ np.linalg.matrix_power(a, seen) @ at_rest).T])
    except (InvalidInput, np.linalg.LinAlgError):
        return unknown


def _propagated_errors(member: Member, row: Floats, gains: Floats) -> Floats | None:
    """Where the weights' own errors are known: how far a nudge along each moves the gains."""
    if member.weight_errors is None:
        return None
    nudged = (replace(member, weights=member.weights + _NUDGE * e) for e in member.weight_errors)
    changes = [np.zeros_like(gains), *(_member_gain(each, row, 0)[0] - gains for each in nudged)]
    return np.asarray(np.linalg.norm(changes, axis=0) / _NUDGE)


def _unexplained_gain(model: Model, samples: Samples) -> Floats:
    """How much gain the free run's residuals have, or could hide. NaN where they cannot tell."""
    samples = samples.subset(np.arange(len(samples.targets)) < _MOST_ROWS, dynamic=True)
    residuals = np.full_like(samples.targets, np.nan)
    for part in stretches(model, samples, model.min_history):
        for rows, outputs in whole_run(model, samples, part):
            residuals[rows] = np.clip(samples.targets[rows] - outputs, -1e6, 1e6)
    pilot = Pilot.of(as_read(replace(samples, targets=residuals)))
    return np.hypot(*pilot.steady_gain()) if pilot else np.full(samples.widths, np.nan)
