"""Sizes a model's intervals.

Rows that the model has not seen say how large its errors are. For time steps they are too few to
say it at every lead, so the growth with the lead comes from forecasts all over the record, and is
stretched wherever unseen rows did worse.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.data.samples import Samples
from netfit_engine.model.ensemble import combined
from netfit_engine.model.forecasts import Stretch, states_at, stretches
from netfit_engine.model.intervals import spread
from netfit_engine.model.model import Model
from netfit_engine.training.held_out import Validated, error_quantiles

_ORIGINS = 160
_FORECAST_STEPS = (32, 32, 32, 256, 32, 32, 32, 256, 32, 32, 32, 256, 32, 32, 32, 2048)
"""Origins take these in turn, since long forecasts cost more and overlap more."""
_MOST_ROWS = 30_000
_BANDS_PER_OCTAVE = 2
_LEAST_COUNT = 8
_POOLED_PER_BAND = 200
_LEAST_SHARE = 0.25
"""Of the errors' variance that is not put down to the members' spread."""
_VALIDATED_LEAD = 64
_MOST_VALIDATED_STRETCH = 1.5
"""Those runs had fewer rows and shorter histories than the model, so they overstate its errors."""


class Errors(NamedTuple):
    """Each is (predictions, targets), with NaN for an error that is not known."""

    errors: Floats
    spreads: Floats
    leads: Floats

    @classmethod
    def joined(cls, parts: Sequence["Errors"], targets: int) -> "Errors":
        empty = [cls(*np.empty((3, 0, targets)))]
        return cls(*(np.concatenate(field) for field in zip(*empty, *parts, strict=True)))


def validated_errors(model: Model, predictions: Sequence[Validated], horizon: int | None) -> Errors:
    """From the held-out rows of a search or of early stopping."""
    lead, parts = (horizon or _VALIDATED_LEAD) if model.is_dynamic else 1, []
    for held_out, outputs in predictions:
        errors = held_out.residuals(outputs)
        parts.append(Errors(errors, spread(model, outputs), np.full(errors.shape, float(lead))))
    return Errors.joined(parts, len(model.targets))


def forecast_errors(model: Model, samples: Samples, warmup: int) -> Errors:
    """Of a static model's predictions, or of forecasts that start just after a measurement."""
    if not model.is_dynamic:
        outputs = [m.dynamics.simulate(m.weights, samples.inputs).outputs for m in model.members]
        errors = combined(model, outputs) - samples.targets
        return Errors(errors, spread(model, outputs), np.ones(errors.shape))
    parts = stretches(model, samples, warmup)
    is_measured = ~np.isnan(samples.targets)
    stride = max(round(1.0 / max(is_measured.mean(axis=0).min(), 1e-6)), 1)
    is_origin = np.zeros(len(is_measured), bool)
    for part in parts:
        rows = slice(part.first, min(part.stop, part.first + stride * _MOST_ROWS // len(parts) + 1))
        is_origin[rows] = np.roll(is_measured.any(axis=1), 1)[rows]
        is_origin[part.start] = False
    origins = np.flatnonzero(is_origin)
    origins = origins[:: len(origins) // _ORIGINS + 1]
    steps = np.maximum(np.resize(_FORECAST_STEPS[::-1], len(origins)), 2 * stride)
    found = []
    for part in parts:
        own = slice(*np.searchsorted(origins, [part.first, part.stop]))
        if len(origins[own]):
            found.append(_forecasts(model, samples, part, origins[own], steps[own]))
    return Errors.joined(found, len(model.targets))


def _forecasts(model: Model, samples: Samples, part: Stretch, origins: Ints, steps: Ints) -> Errors:
    inputs, targets = (
        samples.inputs[part.start : part.stop],
        samples.targets[part.start : part.stop],
    )
    starts = (origins - part.start).tolist()
    ahead = [np.arange(at, min(at + n, len(inputs))) for at, n in zip(starts, steps, strict=True)]
    outputs = []
    for member in model.members:
        states = states_at(member, inputs, targets, starts, model.min_history)
        runs = [
            member.dynamics.simulate(member.weights, inputs[rows], state).outputs
            for rows, state in zip(ahead, states, strict=True)
        ]
        outputs.append(np.concatenate(runs))
    measured_at = np.where(np.isnan(targets), -1, np.arange(len(targets))[:, None])
    last_measured = np.maximum.accumulate(measured_at, axis=0)
    leads = np.concatenate([rows[:, None] - last_measured[rows[0] - 1] for rows in ahead])
    errors = combined(model, outputs) - targets[np.concatenate(ahead)]
    return Errors(errors, spread(model, outputs), leads.astype(float))


def calibrated(model: Model, seen: Errors, tested: Errors, validated: Errors) -> Model:
    """`seen` are on the training rows of a dynamic model. With no unseen error it is unchanged."""
    if not (len(tested.errors) or len(validated.errors)):
        return model
    if not model.is_dynamic:
        seen = Errors.joined([tested, validated], len(model.targets))
    longest = max(part.leads.max(initial=1.0) for part in (seen, tested))
    bands = np.arange(int(_band(longest)) + 1)
    scales, pools = [], []
    for target in range(len(model.targets)):
        curves = [
            _Curve(*(field[:, target] for field in part)) for part in (seen, tested, validated)
        ]
        known = [curve for curve in curves if len(curve.bands)]
        if not known:
            return model
        variances = known[0].at(bands)
        if model.is_dynamic:
            factors = [_stretch(curve, known[0], bands) for curve in known]
            if len(known) == 3:
                factors[2] = np.minimum(factors[2], _MOST_VALIDATED_STRETCH)
            variances = isotonic_regression(variances * np.max(factors, axis=0)).x
        scales.append(np.sqrt(variances))
        pools.append(np.concatenate([c.multiples() for c in known[: 3 if model.is_dynamic else 1]]))
    errors = error_quantiles(pools)
    table = np.column_stack([2.0 ** (bands / _BANDS_PER_OCTAVE), *scales])
    return model if errors is None else replace(model, held_out_errors=errors, error_scales=table)


def _band(leads: Floats | float) -> Ints:
    return np.asarray(np.round(_BANDS_PER_OCTAVE * np.log2(leads)), np.int64)


class _Curve:
    """One target's variance by band of leads, apart from the members' spread."""

    def __init__(self, errors: Floats, spreads: Floats, leads: Floats) -> None:
        known = np.abs(errors) + spreads < 1e100
        self._errors, self._spreads, self._bands = (
            errors[known],
            spreads[known],
            _band(leads[known]),
        )
        counts = np.bincount(self._bands)
        self.bands = np.flatnonzero(counts >= min(_LEAST_COUNT, max(counts.max(initial=0), 1)))
        total, spread = (
            np.bincount(self._bands, values**2)[self.bands] / counts[self.bands]
            for values in (self._errors, self._spreads)
        )
        self.variances = np.maximum(total - spread, _LEAST_SHARE * total) + 1e-30

    def at(self, bands: Ints) -> Floats:
        return np.exp(np.interp(bands, self.bands, np.log(self.variances)))

    def multiples(self) -> Floats:
        """The errors over their sizes. A band of long leads has many, which say little more."""
        multiples = self._errors / np.sqrt(self.at(self._bands) + self._spreads**2)
        if len(self.bands) == 1:
            return np.asarray(multiples)
        by_band = (multiples[self._bands == band] for band in self.bands)
        return np.concatenate([part[:: len(part) // _POOLED_PER_BAND + 1] for part in by_band])


def _stretch(unseen: _Curve, seen: _Curve, bands: Ints) -> Floats:
    """How much worse unseen rows did. Short of their first lead, that fades towards lead 1."""
    logs = np.log(unseen.variances / seen.at(unseen.bands))
    fading = np.minimum((bands + 1) / (unseen.bands[0] + 1), 1.0)
    return np.asarray(np.exp(np.interp(bands, unseen.bands, logs) * fading))
