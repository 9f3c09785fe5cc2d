"""The loss that equations are trained on.

A point holds the weights, and then the starts that each piece has of its own. A parameter or a
start p is held as z, with p = unit · sinh(z). So a step changes it by a share of itself, however
far off its guess was, and it can still pass through zero.
"""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics.loss import NO_OUTPUTS, Loss, RowFilter
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.equations.correlation import Series, Whitening, whitening
from netfit_engine.equations.dynamics import first_readings
from netfit_engine.equations.program import By, Method, Program, Rows, Solution
from netfit_engine.likelihoods.likelihood import WeightedRows
from netfit_engine.optimizers.curvature import Arrow, Curvature, Dense
from netfit_engine.optimizers.interface import Descent, Precision, Quadratic

_METHODS = (Method(False, 40, 2_000), Method(True, 300, 10_000), Method(False, 1_000, 30_000))
"""The first that does not run out of attempts is used."""


class Chart(NamedTuple):
    """For each number of a point. One with a unit of 0 is held as it is."""

    units: Floats
    low: Floats
    high: Floats

    def coordinates(self, values: Floats) -> Floats:
        return np.where(
            self.units > 0, np.arcsinh(values / (self.units + (self.units == 0))), values
        )

    def values(self, point: Floats) -> Floats:
        values = np.where(self.units > 0, self.units * np.sinh(point), point)
        return np.asarray(np.minimum(np.maximum(values, self.low), self.high))

    def slopes(self, values: Floats) -> Floats:
        return np.where(self.units > 0, np.hypot(self.units, values), 1.0)


class Freedom(NamedTuple):
    shared: Ints
    """The weights that are trained."""
    own: Ints
    """The variables whose start each piece has of its own."""


class Local(NamedTuple):
    """Around one point, before any whitening."""

    residuals: Floats
    jacobian: Floats
    """By the coordinates of the shared weights that are trained, then of the piece's own starts."""


class EquationLoss(Loss):
    def __init__(
        self,
        program: Program,
        rows: WeightedRows,
        sequences: Sequence[range],
        horizon: int | None,
        chart: Chart,
        freedom: Freedom,
        *,
        models_noise: bool = False,
    ) -> None:
        """With a `horizon`, the sequences are cut into pieces of so many rows. With `models_noise`
        it is the loss of the innovations, whose filter is found anew at each point.

        Any rows between one sequence and the next are the later one's past, which delays read.
        """
        self.pieces = pieces = pieces_of(sequences, horizon)
        rollout = Rollout(pieces, learns_states=True)
        super().__init__(rows, rollout, len(chart.units), len(freedom.own))
        self.program, self.freedom, self.models_noise = program, freedom, models_noise
        own = program.system.starts.start + freedom.own
        self._columns = np.append(freedom.shared, own)
        places = np.append(np.arange(self.weight_count), np.tile(own, len(pieces)))
        self.chart = Chart(*(part[places] for part in chart))
        self._low, self._high = map(self.chart.coordinates, self.chart[1:])

        width, count = len(program.inputs), len(rows.inputs)
        self._inputs = np.ascontiguousarray(rows.inputs[:, :width])
        self._elapsed = 1.0 + rows.inputs[:, -1] if rows.inputs.shape[1] > width else np.ones(count)
        ends = np.array([0, *(sequence.stop for sequence in sequences)])
        self._firsts = np.repeat(ends[:-1], np.diff(ends))
        self.first_rows = firsts = np.array([piece.start for piece in pieces])
        self.begins: Mask = np.isin(firsts, [sequence.start for sequence in sequences])
        """For each piece, whether a sequence begins with it."""
        self._bounds = np.column_stack([firsts, [piece.stop for piece in pieces], self.begins])
        clock = np.cumsum(self._elapsed) * program.step
        self._times = clock[firsts] - clock[self._firsts[firsts]]

        is_scored = ~np.isnan(rows.targets) & (rows.weights > 0)[:, None]
        row, output = np.nonzero(is_scored)
        piece = np.searchsorted(firsts, row, side="right") - 1
        run = piece * rows.targets.shape[1] + output
        order = np.argsort(run, kind="stable")
        self._cells, run = np.flatnonzero(is_scored)[order], run[order]
        self.series = Series(output[order], np.arange(len(run)) - np.searchsorted(run, run))
        self.piece_of = piece[order]
        """For each residual."""
        self._targets, self.roots = (
            rows.targets.take(self._cells),
            np.sqrt(rows.weights[row[order]]),
        )
        self._last = threading.local()

    @cached_property
    def first_readings(self) -> list[tuple[int, Floats]]:
        return first_readings(self.program, self.rows.targets, self.pieces)

    def projected(self, point: Floats) -> Floats:
        return np.asarray(np.minimum(np.maximum(point, self._low), self._high))

    def unpacked(self, point: Floats) -> tuple[Floats, Floats]:
        """The weights, and the variables at each piece's first row."""
        values, system = self.chart.values(point), self.program.system
        values = np.where(point <= self._low, self.chart.low, values)
        values = np.where(point >= self._high, self.chart.high, values)
        weights, learned = values[: self.weight_count], len(system.variables)
        starts = np.zeros((len(self.pieces), len(self.program.variables)))
        starts[:, :learned] = weights[system.starts]
        starts[:, self.freedom.own] = values[self.weight_count :].reshape(len(starts), -1)
        if system.uses_time:
            starts[:, learned] = self._times
        return weights, starts

    def packed(self, weights: Floats, starts: Floats) -> Floats:
        values = np.append(weights, starts[:, self.freedom.own])
        return self.projected(self.chart.coordinates(values))

    def inputs(self, weights: Floats) -> Floats:
        return self.program.with_delays(weights, self._inputs, self._firsts)

    def solved(self, point: Floats, by: By | None = None) -> tuple[Solution, Method]:
        weights, starts = self.unpacked(point)
        rows = Rows(self.inputs(weights), self._elapsed, self._bounds, starts)
        for method in _METHODS:
            solution = self.program.run(weights, rows, method, by=by, tracks_sizes=True)
            if not solution.is_too_slow:
                break
        return solution, method

    def residuals(self, outputs: Floats) -> Floats:
        return (outputs.take(self._cells) - self._targets) * self.roots

    def local(self, point: Floats) -> Local:
        """The last is kept, since Levenberg-Marquardt asks again for each bend of a step."""
        last = getattr(self._last, "local", None)
        if last is None or last[0] is not point:
            solution, _ = self.solved(point, "weights")
            slopes = self.chart.slopes(self.chart.values(point))
            jacobian = solution.jacobian.reshape(solution.outputs.size, -1).T[self._columns]
            jacobian, count = jacobian.take(self._cells, axis=1), len(self.freedom.shared)
            jacobian[:count] *= slopes[self.freedom.shared, None]
            if len(self.freedom.own):
                own = slopes[self.weight_count :].reshape(len(self.pieces), -1)
                jacobian[count:] *= own.T.take(self.piece_of, axis=1)
            jacobian *= self.roots
            last = self._last.local = point, Local(self.residuals(solution.outputs), jacobian.T)
        return last[1]

    @cached_property
    def _noise_orders(self) -> tuple[list[Ints], list[int]]:
        outputs = self.series.each_output()
        return outputs, list(map(self.series.most_order, outputs))

    def noise_filter(self, residuals: Floats) -> Whitening | None:
        """Scaled so that the loss has the size of the innovations' squares."""
        if not self.models_noise:
            return None
        noise = whitening(residuals, self.series, *self._noise_orders)
        return noise._replace(band=noise.band * np.exp(0.5 * np.log(noise.variances).mean()))

    def value(self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS) -> float:
        found = self.solved(point)[0].outputs
        if len(outputs):
            outputs[:] = found
        residuals = self.residuals(found)
        if _half_square(residuals) < math.inf and (noise := self.noise_filter(residuals)):
            residuals = noise.whitened(residuals)
        return _half_square(residuals)

    def gradient(
        self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS
    ) -> tuple[float, Floats]:
        own, jacobian = self.local(point)
        residuals = self.residuals(outputs) if len(outputs) else own
        value, slopes = _half_square(residuals), residuals
        if noise := self.noise_filter(own):
            residuals = noise.whitened(residuals)
            value, slopes = _half_square(residuals), noise.transposed(residuals)
        gradient = self._summed(jacobian, slopes)
        return value, np.where(self._is_held(point, gradient), 0.0, gradient)

    def quadratic(
        self,
        point: Floats,
        cores: Cores,
        precision: Precision = np.float64,
        row_filter: RowFilter | None = None,
    ) -> Quadratic:
        """A number that is pressed against its bound is left out."""
        residuals, jacobian = self.local(point)
        if noise := self.noise_filter(residuals):
            residuals, jacobian = noise.whitened(residuals), noise.whitened(jacobian)
        gradient, (shared, own) = self._summed(jacobian, residuals), self.freedom
        is_free = ~self._is_held(point, gradient)
        free = is_free[: self.weight_count]
        square, part = np.zeros((len(free), len(free))), jacobian[:, : len(shared)]
        square[shared[:, None], shared] = part.T @ part
        curvature: Curvature = Dense(square := square * free * free[:, None])
        if len(own):
            columns = jacobian.T[len(shared) :, :, None]
            sums = np.stack([self._by_piece(jacobian * column) for column in columns], axis=1)
            free_own = is_free[self.weight_count :].reshape(-1, len(own), 1)
            cross = np.zeros((len(self.pieces), len(own), len(free)))
            cross[:, :, shared] = sums[:, :, : len(shared)]
            blocks = sums[:, :, len(shared) :] * free_own * free_own.transpose(0, 2, 1)
            curvature = Arrow(square, cross * free_own * free, blocks)
        return Quadratic(_half_square(residuals), gradient * is_free, curvature)

    def _is_held(self, point: Floats, gradient: Floats) -> Mask:
        return ((point <= self._low) & (gradient > 0)) | ((point >= self._high) & (gradient < 0))

    @cached_property
    def scored_pieces(self) -> tuple[Ints, Ints]:
        """Those that have residuals, and where these begin."""
        return np.unique(self.piece_of, return_index=True)

    def _by_piece(self, values: Floats) -> Floats:
        sums, (pieces, firsts) = np.zeros((len(self.pieces), values.shape[1])), self.scored_pieces
        sums[pieces] = np.add.reduceat(values, firsts)
        return sums

    def _summed(self, jacobian: Floats, slopes: Floats) -> Floats:
        gradient, shared = np.zeros(self.size), self.freedom.shared
        gradient[shared] = slopes @ jacobian[:, : len(shared)]
        if len(self.freedom.own):
            own = jacobian[:, len(shared) :] * slopes[:, None]
            gradient[self.weight_count :] = self._by_piece(own).ravel()
        return gradient

    def state_quadratic(self, point: Floats) -> Quadratic:
        raise NotImplementedError("a member's dynamics fit its state")

    def epoch(
        self, point: Floats, memory: Floats, penalties: Floats, descent: Descent, cores: Cores
    ) -> tuple[float, Floats, Floats]:
        raise NotImplementedError("equations are fitted by Levenberg-Marquardt")


def pieces_of(sequences: Sequence[range], horizon: int | None) -> list[range]:
    """A sequence's last piece takes what would be too short to stand alone."""
    pieces: list[range] = []
    for rows in sequences:
        firsts = rows[: max(len(rows) - horizon // 2, 1) : horizon] if horizon else rows[:1]
        pieces += map(range, firsts, [*firsts[1:], rows.stop])
    return pieces


def _half_square(residuals: Floats) -> float:
    value = 0.5 * float(residuals @ residuals)
    return value if value < 1e200 else math.inf
