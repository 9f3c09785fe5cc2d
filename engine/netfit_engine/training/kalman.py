"""Designs each member's observer: the steady Kalman filter of its linear model, with noise on its
state and two disturbances on its outputs.

Only the ratios of those noises to the sensor's matter. They are chosen by how well the corrected
model forecasts the record, at short leads and at long ones.
"""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from math import isfinite, log
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.data.samples import Samples
from netfit_engine.dynamics.observed import START_ROWS, Observed
from netfit_engine.kernels.observer import FAST, GAPS, PARTS, SLOW, Observer
from netfit_engine.model.ensemble import member_state
from netfit_engine.model.model import Member, Model

_ROWS = 4000
_MOST_ROWS = 50_000
_LINEARIZED_ROWS = 2**20
"""Times the state's size squared."""
_MOST_STATES = 300
"""A larger member keeps to replaying its measurements."""
_FAST_DECAY = 0.9
_TAKE_UP_STEPS = 40
"""A lasting offset is taken up about this fast, even where the record has none."""
_SPARSE_TAKE_UP = 32.0
"""And this much more readily after a gap, since such measurements are few."""
_SHIFT = 2.0
"""Times the largest slow disturbance in the record. Its spread would miss rare, large errors."""
_GLIMPSES = 200
_SEEN, _UNSEEN = 40, 88
"""Forecasts are tried by showing that many rows' measurements, and hiding that many."""


class Noises(NamedTuple):
    state: float = 1.0
    fast: float = 0.0
    slow: float = 1.0
    """Times the least that takes up an offset."""
    slow_decay: float = 0.995


_CHOICES = {
    "state": (0.0, 1e-4, 1e-2, 1.0, 1e2, 1e4),
    "slow": (1.0, 10.0, 100.0, 1e3, 1e4),
    "fast": (0.0, 0.1, 1.0, 10.0, 1e3),
    "slow_decay": (0.995, 0.9999),
}


class Observers:
    """Designs them with the noises that suit the first member of this model that needs one."""

    def __init__(self, model: Model, samples: Samples) -> None:
        first = next(filter(_can_observe, model.members), None)
        self._tuned = first and _Design(first, samples, model.min_history)
        self._noises = self._tuned.best_noises() if self._tuned else Noises()

    def added_to(self, model: Model, samples: Samples) -> Model:
        members = (self._observed(member, samples, model.min_history) for member in model.members)
        return replace(model, members=tuple(members))

    def _observed(self, member: Member, samples: Samples, min_history: int) -> Member:
        """A constant gain can unsettle a nonlinear member. That one corrects only its disturbances,
        and one that fits better than the first may correct even less."""
        if not _can_observe(member):
            return member
        design, noises = self._tuned, self._noises
        if not (design and design.is_for(member, samples)):
            design = _Design(member, samples, min_history)
        choices = [noises, noises._replace(state=0.0), Noises(state=0.0)]
        return design.member(min(choices, key=design.score))


def _can_observe(member: Member) -> bool:
    dynamics = member.dynamics
    is_small = dynamics.state_size + len(PARTS) * dynamics.outputs <= _MOST_STATES
    return is_small and member.history != "zero" and dynamics is member.plant


class _Design:
    def __init__(self, member: Member, samples: Samples, min_history: int) -> None:
        self._member, self._samples, self._count = member, samples, member.dynamics.outputs
        self._scores: dict[Noises, float] = {}
        longest = max(samples.sequences, key=len)
        share = max(float(np.mean(~np.isnan(samples.targets[longest.start : longest.stop]))), 1e-9)
        self._stride = max(round(1.0 / share), 1)
        rows = slice(
            longest.start, longest.start + min(_ROWS * self._stride, _MOST_ROWS, len(longest))
        )
        inputs, targets = samples.inputs[rows], samples.targets[rows]
        first = min(max(min_history, min(START_ROWS, len(inputs) // 4)), len(inputs) - 1)
        self._start = member_state(member, inputs[:first], targets[:first], None, first)
        self._inputs, self._targets = inputs[first:], targets[first:]
        self._transition, self._state_noise, self._sensor = self._linear_model()

    def is_for(self, member: Member, samples: Samples) -> bool:
        return member is self._member and samples is self._samples

    def best_noises(self) -> Noises:
        """By a search along each ratio in turn."""
        best = Noises()
        for name in (*_CHOICES, "state", "slow"):
            others = (best._replace(**{name: value}) for value in _CHOICES[name])
            best = min(best, *others, key=self.score)
        return best

    def _linear_model(self) -> tuple[Floats, Floats, Floats]:
        """The mean transition along the record, and the variances that the ratios multiply."""
        plant, weights = self._member.dynamics, self._member.weights
        steps = min(max(_LINEARIZED_ROWS // max(plant.state_size, 1) ** 2, 2), 200)
        stops = np.unique(np.linspace(0, len(self._inputs), min(steps, 20) + 1).astype(int))
        state, locals_, misses = self._start, [], []
        for start, stop in pairwise(stops):
            inputs, targets = self._inputs[start:stop], self._targets[start:stop]
            locals_.append(plant.linearize(weights, inputs[: max(steps // 20, 1)], state))
            outputs, state, _ = plant.simulate(weights, inputs, state, measured=targets)
            misses.append(outputs - targets)
        states, _, a, _, c, _ = (_finite(np.concatenate(x)) for x in zip(*locals_, strict=True))
        sensor = np.array([_roughness(column) for column in np.concatenate(misses).T])

        size, count = plant.state_size, self._count
        transition = np.zeros((size + 3 * count, size + 3 * count))
        transition[:size, :size], transition[-count:, :size] = a.mean(axis=0), c.mean(axis=0)
        noise = np.zeros_like(transition)
        for block in plant.state_blocks:
            newest = np.arange(block.span.start, block.span.start + block.size)
            if block.kind == "hidden":
                noise[newest, newest] = states[:, newest].var(axis=0) * sensor.min()
            elif block.kind == "output":  # it shows in the prediction at once
                both = np.append(newest, np.arange(-count, 0))
                noise[np.ix_(both, both)] = np.tile(np.diag(sensor), (2, 2))
        return transition, noise, sensor

    def _observer(self, noises: Noises, gaps: int) -> Observer:
        count, transition = self._count, self._transition.copy()
        size, noise = len(transition) - 3 * count, noises.state * self._state_noise
        paths = np.zeros((2, len(transition), count))  # from each disturbance's noise
        for part, decay in ((FAST, _FAST_DECAY), (SLOW, noises.slow_decay)):
            own = slice(size + part * count, size + (part + 1) * count)
            paths[part, own] = paths[part, -count:] = np.eye(count)
            transition[:, own] = decay * paths[part]
        noise = noise + paths[FAST] * (noises.fast * self._sensor) @ paths[FAST].T
        # The slow disturbance must outweigh all other noise below the take-up's frequency.
        turn = np.exp(1j / _TAKE_UP_STEPS) * np.eye(len(transition))
        response = np.linalg.inv(turn - transition)[-count:]
        others = np.einsum("ij,jk,ik->i", response, noise, response.conj()).real + self._sensor
        least = paths[SLOW] * (others / _TAKE_UP_STEPS**2) @ paths[SLOW].T

        covariance = _steady_covariance(transition, noise + noises.slow * least, self._sensor)
        gains = np.zeros((count, len(GAPS), size + len(PARTS) * count))
        gain = _gain(covariance, self._sensor)
        known = covariance - gain @ covariance[-count:]
        sparse_noise = noise + max(noises.slow, _SPARSE_TAKE_UP) * least
        for level, gap in enumerate(GAPS[:gaps]):
            if gap > 1:
                gain = _gain(_propagated(known, transition, sparse_noise, gap), self._sensor)
            gains[:, level:, : len(transition)] = gain.T[:, None]
        return Observer(_finite(gains), _FAST_DECAY, noises.slow_decay, np.full(count, np.inf))

    def _outputs(self, observer: Observer, measured: Floats) -> Floats:
        dynamics, weights = Observed(self._member.dynamics, observer), self._member.weights
        state = dynamics.extended(self._start, np.zeros((1, self._count)))
        return dynamics.simulate(weights, self._inputs, state, measured=measured).outputs

    @cached_property
    def _trials(self) -> list[tuple[Floats, list[Ints]]]:
        """The measurements that each run is shown, and for each target's band of leads, its places
        among the flattened errors."""
        targets, steps = self._targets, np.arange(len(self._inputs)) // self._stride

        def places(*bands: Mask) -> list[Ints]:
            found = (
                np.flatnonzero(rows & known) * self._count + target
                for rows in bands
                for target, known in enumerate(~np.isnan(targets.T))
            )
            return [each for each in found if len(each)]

        trials = [(targets, 2 * places(steps >= 0))]  # it weighs as each band below
        if self._inputs.shape[1]:  # a series has no long free run to keep
            for offset in (0, (_SEEN + _UNSEEN) // 2):
                leads = (steps + offset) % (_SEEN + _UNSEEN) - _SEEN
                if bands := places((leads > 0) & (leads < 12), leads >= 12):
                    trials.append((np.where(leads[:, None] < 0, targets, np.nan), bands))
        return trials

    def score(self, noises: Noises) -> float:
        """The mean log of the squared errors, over the targets and over bands of leads."""
        if noises not in self._scores:
            self._scores[noises] = self._new_score(noises)
        return self._scores[noises]

    def _new_score(self, noises: Noises) -> float:
        try:
            observer = self._observer(noises, 1 if self._stride == 1 else len(GAPS))
        except np.linalg.LinAlgError:
            return np.inf
        logs = []
        for measured, bands in self._trials:
            squares = np.square(self._outputs(observer, measured) - self._targets).ravel()
            logs += [log(squares.take(band).sum() / len(band) + 1e-30) for band in bands]
        score = sum(logs) / max(len(logs), 1)
        return score if isfinite(score) else np.inf

    def member(self, noises: Noises) -> Member:
        plant, weights = self._member.dynamics, self._member.weights
        try:
            observer = self._observer(noises, len(GAPS))
        except np.linalg.LinAlgError:
            gains = np.zeros((self._count, len(GAPS), plant.state_size + len(PARTS) * self._count))
            observer = Observer(gains, _FAST_DECAY, noises.slow_decay, np.full(self._count, np.inf))
        dynamics, slow = Observed(plant, observer), []
        state = dynamics.extended(self._start, np.zeros((1, self._count)))
        for rows in np.array_split(np.arange(len(self._inputs)), min(len(self._inputs), _GLIMPSES)):
            measured = self._targets[rows]
            state = dynamics.simulate(weights, self._inputs[rows], state, measured=measured).state
            slow.append(state[dynamics.parts[SLOW]])
        limits = _SHIFT * np.abs(_finite(np.array(slow))).max(axis=0)
        return replace(
            self._member, dynamics=Observed(plant, observer._replace(slow_limits=limits))
        )


def _finite(values: Floats) -> Floats:
    return np.nan_to_num(values, posinf=0.0, neginf=0.0).clip(-1e50, 1e50)


def _roughness(misses: Floats) -> float:
    """The variance of what changes from one measurement to the next."""
    changes = np.diff(misses[np.isfinite(misses)])
    return float(np.clip(np.mean(changes**2) / 2, 1e-12, 1.0)) if len(changes) else 1.0


def _gain(covariance: Floats, sensor: Floats) -> Floats:
    """The predictions are the last entries of the state."""
    count = len(sensor)
    expected = covariance[-count:, -count:] + np.diag(sensor)
    return np.asarray(np.linalg.solve(expected, covariance[-count:]).T, np.float64)


def _steady_covariance(transition: Floats, noise: Floats, sensor: Floats) -> Floats:
    """Before a measurement, by the doubling algorithm (Anderson and Moore, Optimal Filtering,
    section 6.7). Unlike SciPy's solver it copes with modes that no noise reaches."""
    a, information = transition.T, np.zeros_like(transition)
    information[-len(sensor) :, -len(sensor) :] = np.diag(1.0 / sensor)
    identity = np.eye(len(a))
    for _ in range(12):
        inverse = np.linalg.inv(identity + information @ noise)
        damped = a @ inverse
        noise, information, a = (
            noise + a.T @ noise @ inverse @ a,
            information + damped @ information @ a.T,
            damped @ a,
        )
        if np.abs(a).max() < 1e-4:
            break
    return noise


def _propagated(covariance: Floats, transition: Floats, noise: Floats, steps: int) -> Floats:
    """By squaring."""
    while steps:
        if steps % 2:
            covariance = transition @ covariance @ transition.T + noise
        noise, transition = transition @ noise @ transition.T + noise, transition @ transition
        steps //= 2
    return covariance
