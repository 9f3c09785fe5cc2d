"""Exponential smoothing of a level and several seasons (Holt and Winters; Taylor 2003).

The plant repeats its last season, changed by its inputs' changes since then and by a drift. An
observer spreads each surprise over the season ahead: to every step for the level, to the steps near
each multiple of a period for that season's shape, and to a disturbance that fades. So a surprise e
moves the output j steps later by ψ[j]·e, and the error h steps ahead is the sum of the last h
surprises' effects. Both are convolutions, which is how the loss is computed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import expit, softmax

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.cores import Cores
from netfit_engine.base.interruption import check
from netfit_engine.dynamics.loss import NO_OUTPUTS, Loss, RowFilter
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.kernels.loss import rows_of
from netfit_engine.optimizers.curvature import Dense
from netfit_engine.optimizers.interface import Descent, Precision, Quadratic

_USUAL_SHARES = (0.0, -1.0, -2.5, -1.5)
"""As logarithms: unused, the fading disturbance, the level, and each season."""
_WRAPPED = 1e-8
"""Signals are damped to this over a transform's length, so that their ends do not wrap around."""
_NUDGE = 1e-3
_FEWEST_CYCLES = 2.5
_DRIFT_CAUTION = 4.0
"""A drift counts once its square passes this many times its variance."""


class Gains(NamedTuple):
    ahead: Floats
    """For each step of the coming season."""
    fading: float
    decay: float

    @staticmethod
    def parameter_count(periods: Sequence[int]) -> int:
        return len(periods) + 4

    @classmethod
    def at(cls, point: Floats, periods: Sequence[int]) -> "Gains":
        """Zero is a usual choice. Shares that sum to under 2 make a stable filter."""
        usual = np.pad(_USUAL_SHARES, (0, len(periods) - 1), "edge")
        _, fading, level, *shares = 2.0 * softmax(usual + np.append(0.0, point[2:]))
        decay, spread = expit(point[:2] + np.array([1.0, -1.0]))
        steps, ahead = np.arange(1, max(periods) + 1), np.full(max(periods), level)
        for period, share in zip(periods, shares, strict=True):
            nearness = spread ** (steps % period) + spread ** (period - steps % period)
            ahead += share * nearness / (1.0 + spread**period)
        return cls(ahead, float(fading), float(decay))

    def response(self, steps: int) -> Floats:
        """ψ."""
        later = np.resize(self.ahead, steps - 1) + self.fading * self.decay ** np.arange(1, steps)
        return np.append(1.0, later)


class SmoothingLoss(Loss):
    """Of forecasts at a few leads, each relative to its usual error. A point holds the gains'
    parameters. The plant's coefficients follow from them, by least squares on the surprises."""

    def __init__(
        self, causes: Floats, changes: Floats, weights: Floats, periods: Sequence[int], leads: Ints
    ) -> None:
        """Each array is (signals, sequences, steps). `changes` are the targets' over a season, and
        `causes` the inputs'."""
        self._periods, self._leads, self._roots = periods, leads, np.sqrt(weights)
        self._last: tuple[bytes, Floats, Floats] | None = None
        self._steps, self._cause_count = changes.shape[-1], len(causes)
        self._length = next_fast_len(self._steps + 1, real=True)
        self._damping = _WRAPPED ** (np.arange(self._length) / self._length)
        rest = changes - np.tensordot(self._regressed(causes, changes), causes, axes=1)
        self.drifts = np.array([_drift(*x, max(periods)) for x in zip(rest, weights, strict=True)])
        self._spectra = self._spectrum(np.vstack([causes, changes - self.drifts[:, None, None]]))
        size, self._lead_scales = Gains.parameter_count(periods), np.ones(len(leads))
        squares = (self._errors(np.zeros(size)) ** 2).reshape(len(leads), -1).sum(axis=1) + 1e-300
        self._lead_scales = np.sqrt(squares[0] / squares / len(leads))
        count = len(leads) * weights.size
        share = np.full(count, weights.sum() / count)
        super().__init__(
            rows_of(np.empty((count, 0)), np.zeros((count, 1)), share),
            Rollout([range(count)]),
            size,
            0,
        )

    def _spectrum(self, signals: Floats) -> Floats:
        return np.asarray(rfft(signals * self._damping[: signals.shape[-1]], self._length))

    def _signals(self, spectra: Floats) -> Floats:
        steps = self._steps
        return np.asarray(irfft(spectra, self._length)[..., :steps] / self._damping[:steps])

    def fitted(self, point: Floats) -> tuple[Floats, Floats]:
        """The (targets, causes) coefficients, and the spectra of the surprises that they leave."""
        check()
        response = Gains.at(point, self._periods).response(self._length)
        season, differenced = max(self._periods), response.copy()
        differenced[season:] -= response[:-season]
        spectra = self._spectra / self._spectrum(differenced)
        coefficients = self._regressed(*np.split(self._signals(spectra), [self._cause_count]))
        causes, changes = np.split(spectra, [self._cause_count])
        return coefficients, changes - np.tensordot(coefficients, causes, axes=1)

    def _regressed(self, causes: Floats, changes: Floats) -> Floats:
        return np.array([_coefficients(causes, *x) for x in zip(changes, self._roots, strict=True)])

    def _errors(self, point: Floats) -> Floats:
        response = Gains.at(point, self._periods).response(int(self._leads.max()))
        cut = response * (np.arange(len(response)) < self._leads[:, None])
        filters = self._spectrum(cut * self._lead_scales[:, None])[:, None, None]
        return (self._signals(filters * self.fitted(point)[1]) * self._roots).ravel()

    def value(self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS) -> float:
        errors = self._errors(point)
        if outputs.size:
            outputs[:, 0] = errors
        return float(np.nan_to_num(0.5 * errors @ errors, nan=np.inf, posinf=np.inf))

    def gradient(
        self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS
    ) -> tuple[float, Floats]:
        errors, jacobian = self._local(point)
        return float(0.5 * errors @ errors), jacobian @ (outputs[:, 0] if outputs.size else errors)

    def quadratic(
        self,
        point: Floats,
        cores: Cores,
        precision: Precision = np.float64,
        row_filter: RowFilter | None = None,
    ) -> Quadratic:
        jacobian = self._local(point)[1]
        return Quadratic(*self.gradient(point, cores), Dense(jacobian @ jacobian.T))

    def _local(self, point: Floats) -> tuple[Floats, Floats]:
        """The errors and their Jacobian, which an iteration asks for several times."""
        if self._last is None or self._last[0] != point.tobytes():
            errors = self._errors(point)
            nudged = (self._errors(other) for other in point + _NUDGE * np.eye(len(point)))
            self._last = point.tobytes(), errors, np.array([(x - errors) / _NUDGE for x in nudged])
        return self._last[1:]

    def state_quadratic(self, point: Floats) -> Quadratic:
        raise NotImplementedError("a smoother starts from its measured season")

    def epoch(
        self, point: Floats, memory: Floats, penalties: Floats, descent: Descent, cores: Cores
    ) -> tuple[float, Floats, Floats]:
        raise NotImplementedError("a smoother is not trained online")


def _coefficients(causes: Floats, changes: Floats, roots: Floats) -> Floats:
    """For one target, with its rows weighted."""
    causes = (causes * roots).reshape(len(causes), roots.size)
    gram = causes @ causes.T
    gram += np.diag(1e-6 * gram.diagonal() + 1e-9)
    return np.asarray(np.linalg.solve(gram, causes @ (changes * roots).ravel()), np.float64)


def _drift(changes: Floats, weights: Floats, season: int) -> float:
    """The mean change over a season, shrunk by how much it varies from one cycle to the next."""
    starts = np.arange(0, changes.shape[-1], season)
    sums, counts = (np.add.reduceat(x, starts, axis=-1) for x in (changes * weights, weights))
    if (cycles := counts.sum() / (counts.max() or 1.0)) < _FEWEST_CYCLES:
        return 0.0
    mean = sums.sum() / counts.sum()
    variance = np.sum((sums - mean * counts) ** 2) / counts.sum() ** 2 * cycles / (cycles - 2)
    return float(mean * max(1.0 - _DRIFT_CAUTION * variance / (mean**2 + 1e-300), 0.0))
