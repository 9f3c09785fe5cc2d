"""The `net` terms: their first weights, and the penalties that keep them small."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.equations.correlation import correlation_time
from netfit_engine.equations.loss import EquationLoss
from netfit_engine.equations.system import Net, System
from netfit_engine.optimizers.interface import Quadratic
from netfit_engine.training.run import Run

_HIDDEN_SPREAD = 3.0
"""Of the prior on the hidden weights, for arguments that lie within ±1."""
_FIRST_PRECISION = 1.0
_WARMUP = 10
_PERIOD = 3
_MOST_CORRELATED = 30.0
_PSEUDO_COUNT, _PSEUDO_SQUARES = 0.1, 1e-8


def places_of(system: System, net: Net) -> tuple[Ints, Ints, Ints]:
    """Of its hidden weights, its last layer's and its scaling."""
    weights, scaling = ([system.places[slot] for slot in x] for x in (net.weights, net.scaling))
    hidden = len(weights) - [len(net.arguments), *system.spec.hidden][-1]
    return np.array(weights[:hidden], int), np.array(weights[hidden:]), np.array(scaling)


def arguments_along(loss: EquationLoss, point: Floats) -> list[Floats]:
    """For each net, (rows, arguments) where they are finite."""
    nets, (weights, _) = loss.program.system.nets, loss.unpacked(point)
    terms = [argument for net in nets for argument in net.arguments]
    values = loss.program.along(terms, weights, loss.inputs(weights), loss.solved(point)[0])
    parts = np.split(values, np.cumsum([len(net.arguments) for net in nets])[:-1], axis=1)
    finite = [part[np.isfinite(part).all(axis=1)] for part in parts]
    return [part if len(part) else np.zeros((1, part.shape[1])) for part in finite]


def with_hidden_weights(
    system: System, weights: Floats, arguments: list[Floats], rng: np.random.Generator
) -> Floats:
    """Each unit of a first layer bends somewhere within its arguments' range. The nets stay 0."""
    weights = weights.copy()
    for net, values in zip(system.nets, arguments, strict=True):
        hidden, last, scaling = places_of(system, net)
        low, high, drawn = values.min(axis=0), values.max(axis=0), [np.empty(0)]
        centres, spreads = (low + high) / 2, (high - low) / 2
        spreads = np.where(spreads > 1e-6 * np.abs(centres), spreads, np.fmax(np.abs(centres), 1.0))
        gain = _HIDDEN_SPREAD
        for before, size in pairwise([len(net.arguments), *system.spec.hidden]):
            slopes = rng.normal(0.0, gain / np.sqrt(before), (size, before))
            biases = -np.sum(slopes * rng.uniform(-1.0, 1.0, (size, before)), axis=1)
            drawn.append(np.column_stack([slopes, biases]).ravel())
            gain = 1.0
        weights[hidden], weights[last] = np.concatenate(drawn), 0.0
        weights[scaling] = np.concatenate([centres, spreads, [1.0]])
    return weights


def with_gains(loss: EquationLoss, point: Floats) -> Floats:
    """A last weight of 1 then moves the outputs by about their spread."""
    system, jacobian, point = loss.program.system, loss.local(point).jacobian, point.copy()
    for net in system.nets:
        _, last, scaling = places_of(system, net)
        effect = np.sqrt(np.mean(jacobian[:, np.searchsorted(loss.freedom.shared, last)] ** 2))
        point[scaling[-1]] /= effect if 1e-100 < effect < 1e100 else 1.0
    return point


def effective_noise(loss: EquationLoss, point: Floats) -> float:
    """The variance of independent residuals that would say as much as these."""
    residuals = loss.local(point).residuals
    if noise := loss.noise_filter(residuals):
        residuals = noise.whitened(residuals)
    correlated = min(correlation_time(residuals, loss.series), _MOST_CORRELATED)
    return float(np.mean(residuals**2)) * correlated + 1e-30


@dataclass(frozen=True)
class NetPenalties:
    """The parameters have none, so they explain all that they can. Each net's last layer has the
    one that the evidence sets, as in `regularizers`, or else `factor`."""

    loss: EquationLoss
    factor: float | None

    def first(self, error: float) -> Floats:
        system, penalties = self.loss.program.system, np.zeros(self.loss.size)
        noise = max(min(error, 1.0), 1e-30)
        for net in system.nets:
            hidden, last, _ = places_of(system, net)
            penalties[hidden], penalties[last] = noise / _HIDDEN_SPREAD**2, noise * _FIRST_PRECISION
            if self.factor is not None:
                penalties[hidden] = penalties[last] = self.factor
        return penalties

    def next(self, run: Run, local: Quadratic | None) -> Floats:
        system, point, age = self.loss.program.system, run.now.point, run.stage_iteration
        if self.factor is not None or age < _WARMUP:
            return self.first(run.now.error)
        if local is None or (age - _WARMUP) % _PERIOD:
            return run.penalties
        try:
            shift = run.penalties + 1e-10 * local.curvature.diagonal() + 1e-100
            variances = local.curvature.factor(shift).inverse_diagonal()
        except np.linalg.LinAlgError:
            return run.penalties
        noise, penalties = effective_noise(self.loss, point), run.penalties.copy()
        for net in system.nets:
            hidden, last, _ = places_of(system, net)
            # The hidden weights count too: the larger the last ones, the more noise they can fit.
            own = np.append(hidden, last)
            determined = np.clip(1.0 - penalties[own] * variances[own], 0.0, 1.0).sum()
            precision = (determined + _PSEUDO_COUNT) / (point[last] @ point[last] + _PSEUDO_SQUARES)
            penalties[hidden], penalties[last] = noise / _HIDDEN_SPREAD**2, noise * precision
        return penalties
