"""Bad readings in time steps, judged by a linear ARX model of each target.

A fault in a reading leaves no trace in the plant: with that one value mended, the steps around it
fit. A real impact goes on acting in the steps that follow.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter
from scipy.sparse.linalg import LinearOperator, cg

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.base.recursion import recursion
from netfit_engine.data.gaps import interpolated
from netfit_engine.screening.findings import Findings
from netfit_engine.screening.gross import (
    FEWEST_ROWS,
    Rule,
    active,
    alone,
    beyond_tail,
    far_out,
    matter,
    noise_of,
    quantiles,
)

_MOST_LAGS = 20
_MOST_TERMS = 100
_PILOT_ROWS = 3_000
_ROUNDS = 3
_SPARSE = 0.35
"""A target with a greater share missing cannot be filled in from its neighbours."""
_EVIDENCE = 15.0
"""Twice the logarithm of the odds at which an input's spikes are taken for faults."""


class _Arx:
    """The miss at each step is the sum of the columns, each through its filter, plus a constant.

    The target is the last column, and its filter begins with 1.
    """

    def __init__(
        self, columns: list[Floats], lags: int, scored: Mask, rows: Ints, instant: bool
    ) -> None:
        self.columns, self.lags, self.scored = columns, lags, scored
        past = rows[:, None] - np.arange(lags + 1)
        terms = np.hstack([*(column[past] for column in columns), np.ones((len(rows), 1))])
        own = terms.shape[1] - lags - 2
        target, terms = terms[:, own], np.delete(terms, own, axis=1)
        if not instant:
            terms[:, : own : lags + 1] = 0.0
        gram = terms.T @ terms
        gram[np.diag_indices_from(gram)] += 1e-6 * len(rows) + 1e-12 * gram.diagonal()
        weights = np.linalg.solve(gram, terms.T @ target)
        squares = (terms @ weights - target) ** 2
        self.error, self.peak_error = float(squares.mean()) + 1e-6, float(np.mean(squares**2))
        self.filters = np.insert(-weights[:-1], own, 1.0).reshape(len(columns), lags + 1)
        self._constant = -weights[-1]

    def misses(self) -> Floats:
        parts = (self.through(number, column) for number, column in enumerate(self.columns))
        return np.where(self.scored, sum(parts, self._constant), 0.0)

    def through(self, column: int, values: Floats) -> Floats:
        return np.convolve(values, self.filters[column])[: len(values)] * self.scored

    def back(self, column: int, misses: Floats) -> Floats:
        """The transpose of `through`."""
        return np.convolve(misses, self.filters[column][::-1])[self.lags :]

    def excess(self, column: int, rows: Mask) -> Floats:
        """What these values of a column would have to lose, for the least squared misses."""
        values = np.zeros(len(rows))

        def normal(chosen: Floats) -> Floats:
            values[rows] = chosen
            return self.back(column, self.through(column, values))[rows] + 1e-3 * chosen

        operator = LinearOperator((rows.sum(),) * 2, normal, dtype=float)
        excess: Floats = cg(operator, self.back(column, self.misses())[rows], maxiter=12)[0]
        return excess


class SeriesScreen:
    def __init__(self, found: Findings, sequences: Sequence[range]) -> None:
        self.found, table = found, found.table
        self.age = np.concatenate([np.arange(len(rows)) for rows in sequences])
        room = min(_MOST_TERMS, len(table) // 8) // (len(found.inputs) + 1) - 1
        self.lags = max(min(_MOST_LAGS, room, max(map(len, sequences)) // 4), 1)
        self._instant: dict[int, bool] = {}
        self.mended = table.copy(order="F")
        self.doubted = np.zeros_like(found.held)
        for column in (*found.measured_inputs, *found.targets):
            values = interpolated(table[:, column])
            smooth = median_filter(values, 5, mode="mirror")
            gaps = np.abs(values - smooth)
            doubted = gaps > max(3.0 * quantiles(gaps, [0.9])[0], found.rule.least)
            (jump,) = quantiles(np.abs(np.diff(smooth)), [0.995])
            # With rows on one side only, the median lags behind any slope.
            doubted &= (self.age > 1) | (gaps > 3.0 * jump)
            if column in found.inputs:  # it may jump as it often does, if only for one step
                doubted &= (gaps > 1.5 * jump) | far_out(values)
            self.doubted[:, column] = doubted
            self.mended[:, column] = np.where(doubted, smooth, values)

    def run(self) -> None:
        found = self.found
        sparse = [t for t in found.targets if np.isnan(found.table[:, t]).mean() > _SPARSE]
        targets = [
            t for t in found.targets if t not in sparse and len(self._rows(t)) >= FEWEST_ROWS
        ]
        for column in found.measured_inputs:
            if self.doubted[:, column].any():
                self._judge_input(column, targets)
        for target in targets:
            self._judge_target(target)
            if found.holds:
                self._judge_holds(target)
        for target in sparse:
            self._judge_sparse(target)

    def _rows(self, target: int) -> Ints:
        """Those that the pilot is fitted to."""
        near = self.found.held[:, [*self.found.inputs, target]].any(axis=1)
        if near.any():
            near = np.convolve(near, np.ones(self.lags + 1))[: len(self.age)] > 0
        unknown = np.isnan(self.found.table[:, target]) | self.doubted[:, target]
        rows = np.flatnonzero((self.age >= self.lags) & ~near & ~unknown)
        return rows[np.linspace(0, len(rows) - 1, min(len(rows), _PILOT_ROWS), dtype=int)]

    def _pilot(
        self, target: int, swapped: dict[int, Floats] | None = None, extra: Sequence[Floats] = ()
    ) -> _Arx:
        columns = [(swapped or {}).get(c, self.mended[:, c]) for c in (*self.found.inputs, target)]
        fit = partial(
            _Arx, [*extra, *columns], self.lags, self.age >= self.lags, self._rows(target)
        )
        if target not in self._instant:
            # Under feedback, an input tells of the target in its own step. A pilot that used this
            # would be the controller's inverse, and miss by far whenever a setpoint moved.
            self._instant[target] = fit(True).peak_error < fit(False).peak_error
        return fit(self._instant[target])

    def _judge_input(self, column: int, targets: list[int]) -> None:
        """Its spikes are faults if the targets follow it better without them, and feel none."""
        read, mended = self.found.table[:, column], self.mended[:, column]
        doubted, excess = self.doubted[:, column], read - mended
        clipped = read.clip(mended.min(), mended.max())
        evidence, power, felt = np.zeros(2), 1e-9, np.zeros(len(read))
        for target in targets:
            pilot = self._pilot(target)
            errors = [self._pilot(target, {column: values}).error for values in (read, clipped)]
            evidence += len(self._rows(target)) * np.log(np.divide(errors, pilot.error))
            felt -= pilot.back(column, pilot.misses()) / pilot.error
            power += np.square(pilot.filters[column]).sum() / pilot.error
        felt *= np.sign(excess) / power  # how much of each excess the targets show
        is_real = felt > np.maximum(np.abs(excess) / 2, 2 / np.sqrt(power))
        # A quick plant answers with a peak of its own, which the pilots were not shown.
        answered = maximum_filter1d(self.doubted[:, targets].any(axis=1), 3, origin=-1) & doubted
        if answered.sum() > 0.25 * doubted.sum():
            is_real |= answered
        rest = doubted & ~is_real
        mostly_unfelt = np.sum(excess[rest] ** 2) > np.sum(excess[is_real] ** 2)
        if evidence[0] > _EVIDENCE and evidence[1] > 0.0 and mostly_unfelt:
            # A plant that clips its input feels only a little of each, but always some.
            shown = felt[rest]
            is_clipped = len(shown) > 3 and shown.mean() * np.sqrt(len(shown)) > 4 * shown.std()
            self.found.spikes[:, column] = rest & (not is_clipped)
        self.mended[:, column] = np.where(self.found.spikes[:, column], mended, read)

    def _judge_target(self, target: int) -> None:
        read, mended = self.found.table[:, target], self.mended[:, target]
        doubted, rule = self.doubted[:, target], self.found.rule
        judged = active(read) & ~self.found.held[:, target]
        for round in range(_ROUNDS):
            pilot = self._pilot(target)
            # A sequence's first steps are in few misses, so there the running median stands.
            unknown = (doubted | np.isnan(read)) & pilot.scored
            if unknown.any():
                mended[unknown] -= pilot.excess(-1, unknown)
            misses = pilot.misses()
            excess = pilot.back(-1, misses) / np.square(pilot.filters[-1]).sum()
            excess = np.where(judged, np.where(doubted, read - mended, excess), np.nan)
            sizes = np.abs(np.nan_to_num(excess))
            if round < _ROUNDS - 1:
                loose = beyond_tail(excess, Rule(rule.least, keeps_tails=False))
                doubted[:] = loose & (doubted | (sizes == maximum_filter1d(sizes, 5)))
                mended[judged & ~doubted] = read[judged & ~doubted]
                if not doubted.any():
                    break
        rest = np.where(doubted, 0.0, sizes)
        spikes = doubted & beyond_tail(excess, rule) & (sizes > 3 * maximum_filter1d(rest, 7))
        trailed = _trailed(sizes)
        if (spikes & trailed).sum() > 0.4 * spikes.sum():
            spikes &= ~trailed
        inputs = (np.roll(self.mended[:, c], lag) for c in self.found.inputs for lag in range(3))
        spikes = alone(excess, spikes, inputs)
        if not self.found.inputs and _is_periodic(np.flatnonzero(spikes)):
            spikes[:] = False
        self.found.spikes[:, target] = spikes = spikes & matter(excess, spikes)
        mended[:] = np.where(spikes | np.isnan(read), mended, read)

    def _judge_sparse(self, target: int) -> None:
        """Its measurements are taken as a series of their own."""
        found, inputs = self.found, len(self.found.inputs)
        rows = np.flatnonzero(~np.isnan(found.table[:, target]))
        if len(rows) >= FEWEST_ROWS:
            table = np.column_stack([self.mended[rows, :inputs], found.table[rows, target]])
            own = Findings(table, inputs, [inputs], found.rule)
            SeriesScreen(own, [range(len(rows))]).run()
            found.spikes[rows, target], found.frozen[rows, target] = (
                own.spikes[:, -1],
                own.frozen[:, -1],
            )

    def _judge_holds(self, target: int) -> None:
        # A plant's curvature would hide a frozen input among the misses of a linear pilot.
        held = sorted({column for column, _ in self.found.holds if column in self.found.inputs})
        knots = (-0.7, 0.7) if len(self.age) >= 30 * self.lags else ()
        bends = [np.abs(self.mended[:, c] - knot) for c in held[:2] for knot in knots]
        pilot = self._pilot(target, extra=bends)
        misses = pilot.misses()

        def drift(rows: slice) -> float:
            """Of a free run's error, a little later, since the plant takes time to answer."""
            delay = (rows.stop - rows.start) // 4
            errors = recursion(-pilot.filters[-1, 1:], misses[rows.start : rows.stop + delay])
            return float(errors[delay:].std())

        def jitter(rows: slice) -> float:
            return float(misses[rows][(rows.stop - rows.start) // 4 :].std())

        for column, run in self.found.holds:
            self.found.judge_hold(column, run, target, [drift, jitter])


def _trailed(sizes: Floats) -> Mask:
    """The rows near a peak that builds up or dies away, as a fault does not."""
    peaks = maximum_filter1d(sizes, 7)
    flanks = (sizes > np.maximum(3 * noise_of(sizes), 0.03 * peaks)) & (sizes < 0.4 * peaks)
    trailed: Mask = maximum_filter1d(flanks, 7)
    return trailed


def _is_periodic(rows: Ints) -> bool:
    return len(rows) > 3 and 2 * np.unique_counts(np.diff(rows)).counts.max() > len(rows)
