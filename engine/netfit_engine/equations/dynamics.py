"""Equations as `Dynamics`.

A step takes the variables from the last row's time to this row's, with the last row's inputs held,
and then reads the outputs. So the state holds the variables at the last row, whether there has been
a row, and the past inputs. A variable is kept as its distance from its typical start, in units of
its typical size, which makes a state of zeros the typical beginning of a sequence.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from netfit_engine.base.arrays import Floats
from netfit_engine.base.cores import Cores
from netfit_engine.base.numerics import numerics
from netfit_engine.dynamics.interface import Dynamics, Linearization, Simulation, StateBlock
from netfit_engine.dynamics.loss import NO_OUTPUTS, Loss, RowFilter
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.dynamics.steady import SETTLING_STEPS, fixed_point, no_rest
from netfit_engine.equations.program import By, Method, Program, Rows, Solution
from netfit_engine.equations.tapes import NO_STATE, NOTHING
from netfit_engine.kernels.observer import NO_OBSERVER, PARTS, Observer
from netfit_engine.likelihoods.likelihood import WeightedRows
from netfit_engine.optimizers.curvature import Dense
from netfit_engine.optimizers.interface import Descent, Precision, Quadratic

MOST_ATTEMPTS = 100_000
"""For one row."""
_ATTEMPTS_PER_STEP = 2_000
_CONTRADICTED = 0.01


class EquationDynamics(Dynamics):
    def __init__(
        self,
        program: Program,
        weights: Floats,
        is_timed: bool,
        *,
        stiff: bool = False,
        attempts: int = 1,
    ) -> None:
        """With `is_timed` it reads a continuous clock's signal. `attempts` are the most that a row
        took in training."""
        system, inputs = program.system, len(program.inputs)
        self.program, self.attempts, self.width = program, attempts, inputs
        self.method = Method(stiff, _ATTEMPTS_PER_STEP, MOST_ATTEMPTS)
        self.count = count = len(program.variables)
        """The entry of the state after this many is 1 once there has been a row."""
        others = count - len(system.variables)
        self.offsets = np.append(weights[system.starts], np.zeros(others))
        self.scales = np.append(weights[system.sizes], np.ones(others))
        self.lags = 1 + max((int(lag) + 1 for lag in program.lags(weights)), default=0)
        names = [variable.name for variable in program.variables]
        units = [*zip(names, self.offsets, self.scales, strict=True), ("started", 0.0, 1.0)]
        states, past = len(system.states), count + 1
        blocks = [
            StateBlock("hidden", "", states, 1, slice(0, states), units[:states]),
            StateBlock("fixed", "", past - states, 1, slice(states, past), units[states:]),
            StateBlock("input", "input", inputs, self.lags, slice(past, past + inputs * self.lags)),
        ]
        blocks = [block for block in blocks if block.size and system.is_dynamic]
        super().__init__(inputs + is_timed, len(program.targets), len(weights), blocks)
        self.is_anchored = system.is_anchored
        self.unexplained_rows = 0 if system.is_anchored else self.lags - 1
        self.step_work = 100 * system.operations * (attempts if system.states else 0.1)
        self.row_floats = 4 * self.outputs * system.starts.stop + 2 * count

    def run(
        self,
        weights: Floats,
        inputs: Floats,
        state: Floats,
        *,
        by: By | None = None,
        observer: Observer = NO_OBSERVER,
        observed: Floats = NO_STATE,
        measured: Floats = NOTHING,
    ) -> Solution:
        """Over one row or more."""
        rows, lead = self._rows(weights, inputs, state), int(self._has_started(state))
        if lead and len(measured):
            measured = np.concatenate([measured[:1], measured])
        solution = self.program.run(
            weights,
            rows,
            self.method,
            by=by,
            observer=observer,
            observed=observed,
            measured=measured,
        )
        outputs, variables, jacobian = (part[lead:] for part in solution[:3])
        return solution._replace(outputs=outputs, variables=variables, jacobian=jacobian)

    def _has_started(self, state: Floats) -> bool:
        return bool(self.memory and state[self.count] > 0.5)

    def _signals(self, inputs: Floats, state: Floats) -> Floats:
        """The past inputs, oldest first, and then the given ones."""
        now = inputs[:, : self.width]
        if not self._has_started(state):
            return np.concatenate([now[:1].repeat(self.lags, axis=0), now])
        past = state[self.count + 1 :][: self.width * self.lags].reshape(self.lags, self.width)
        return np.concatenate([past[::-1], now])

    def _rows(self, weights: Floats, inputs: Floats, state: Floats) -> Rows:
        """Where there has been a row, it is the first."""
        lead = int(self._has_started(state))
        signals = self.program.with_delays(weights, self._signals(inputs, state))
        elapsed = np.ones(len(inputs) + lead)
        if self.inputs > self.width:
            elapsed[lead:] = np.maximum(1.0 + inputs[:, self.width], 0.0)
        starts = self.offsets + self.scales * state[: self.count]
        piece = np.array([[0, len(elapsed), 1 - lead]])
        return Rows(np.ascontiguousarray(signals[self.lags - lead :]), elapsed, piece, starts[None])

    def simulate(
        self,
        weights: Floats,
        inputs: Floats,
        state: Floats | None = None,
        *,
        measured: Floats | None = None,
        keep_layers: bool = False,
        observer: Observer = NO_OBSERVER,
    ) -> Simulation:
        size, count = self.state_size + len(PARTS) * len(observer.slow_limits), self.count
        state = np.zeros(size) if state is None else np.array(state, dtype=np.float64)
        if state.shape != (size,):
            raise ValueError(f"a state of shape {state.shape} does not fit the equations")
        if not len(inputs):
            return Simulation(np.empty((0, self.outputs)), state, [])
        observed, known = np.concatenate([state[:count], state[self.state_size :]]), NOTHING
        if size > self.state_size and measured is not None:
            gains, known = observer.gains, np.require(measured, float, ["C", "W"])
            parts = gains[:, :, :count] * self.scales, gains[:, :, self.state_size :]
            observer = observer._replace(gains=np.concatenate(parts, axis=2))
        outputs, variables, *_ = self.run(
            weights, inputs, state, observer=observer, observed=observed, measured=known
        )
        if self.memory:
            past = self._signals(inputs[-self.lags :], state)[: -self.lags - 1 : -1]
            last = (variables[-1] - self.offsets) / self.scales
            state = np.concatenate([last, [1.0], past.ravel(), observed[count:]])
        layers = [variables[:, : len(self.program.system.variables)], outputs]
        return Simulation(outputs, state, layers[not count :] if keep_layers else [])

    def linearize(
        self, weights: Floats, inputs: Floats, state: Floats | None = None
    ) -> Linearization:
        """The state's fixed entries, such as the time, count as constants."""
        state = np.zeros(self.state_size) if state is None else state
        steps, width, lags, size = len(inputs), self.width, self.lags, self.state_size
        moving, is_fresh = len(self.program.system.states), not self._has_started(state)
        run, rows = self.run(weights, inputs, state), self._rows(weights, inputs, state)
        before = np.vstack([rows.starts, run.variables[:-1]])
        # Each step is a piece of its own, from the row before it if there is one.
        now = np.arange(len(rows.inputs) - steps, len(rows.inputs))
        pairs = np.maximum(np.column_stack([now - 1, now]), 0).ravel()
        firsts, begins = 2 * np.arange(steps), now == 0 if self.memory else np.ones(steps, bool)
        pieces = np.column_stack([firsts + begins, firsts + 2, begins])
        rows = Rows(rows.inputs[pairs], rows.elapsed[pairs], pieces, before)
        slopes = self.program.run(weights, rows, self.method, by="inputs").jacobian[1::2]
        slopes = slopes[:, : self.outputs + moving]
        slopes[:, self.outputs :] /= self.scales[:moving, None]
        reading = self._reading(weights)
        by_inputs = slopes[:, :, : len(reading)] @ reading
        by_states = slopes[:, :, len(reading) :][:, :, :moving] * self.scales[:moving]
        if not self.memory:
            a, b, c = (np.empty((steps, *x)) for x in ((0, 0), (0, width), (self.outputs, 0)))
            return Linearization(before, run.outputs, a, b, c, by_inputs[:, :, :width].copy())

        past = self.count + 1
        padded = np.zeros((steps, self.outputs + size, size + self.inputs))
        whole = padded[:, :, : size + width]
        changed = whole[:, : self.outputs + moving]
        changed[:, :, :moving] = by_states
        changed[:, :, size:] = by_inputs[:, :, :width]
        changed[:, :, past:size] = by_inputs[:, :, width:]
        shifted = whole[:, self.outputs + past :]
        shifted[:, :width, size:] = np.eye(width)
        shifted[:, width:, past : size - width] = np.eye(width * (lags - 1))
        if is_fresh:  # the past is the first row
            whole[0, :, size:] += sum(np.split(whole[0, :, past:size], lags, axis=1))
            whole[0, :, past:size] = 0.0
        signals = self._signals(inputs, state)[np.arange(steps)[:, None] + np.arange(lags)[::-1]]
        scaled = (before - self.offsets) / self.scales
        states = np.hstack([scaled, np.ones((steps, 1)), signals.reshape(steps, lags * width)])
        states[0] = state
        read, moved = padded[:, : self.outputs], padded[:, self.outputs :]
        parts = moved[:, :, :size], moved[:, :, size:], read[:, :, :size], read[:, :, size:]
        return Linearization(states, run.outputs, *(part.copy() for part in parts))

    def _reading(self, weights: Floats) -> Floats:
        """From the inputs at lags 0, 1, … to the signals of the row before and of this row."""
        program, width = self.program, self.width
        delays = zip(map(program.source, program.system.delays), program.lags(weights), strict=True)
        signals = [*((column, 0.0) for column in range(width)), *delays]
        matrix = np.zeros((2, len(signals), self.lags + 2, width))
        for signal, (column, lag) in enumerate(signals):
            for part, newer in enumerate((int(lag) + 1, int(lag))):
                matrix[part, signal, newer : newer + 2, column] = 1.0 - lag % 1.0, lag % 1.0
        return matrix[:, :, :-1].reshape(2 * len(signals), (self.lags + 1) * width)

    @numerics()
    def rest_state(self, weights: Floats, row: Floats) -> Floats:
        if self.program.system.uses_time:
            raise no_rest("reads `time`, so it has no rest point")
        if not self.memory:
            return np.empty(0)
        moving, held = len(self.program.system.states), row[None]
        first = self.simulate(weights, held).state
        if not moving:
            return first

        def whole(states: Floats) -> Floats:
            return np.append(states, first[moving:])

        def stepped(states: Floats) -> Floats:
            return self.simulate(weights, held, whole(states)).state[:moving]

        def slope(states: Floats) -> Floats:
            return self.linearize(weights, held, whole(states)).a[0, :moving, :moving]

        settled = self.simulate(weights, held.repeat(SETTLING_STEPS, axis=0)).state
        for start in (settled, first):
            if (rest := fixed_point(stepped, slope, start[:moving])) is not None:
                return whole(rest)
        raise no_rest()

    def zero_state(self) -> Floats:
        """The beginning of a sequence, with 0 for each state that has no `initial`."""
        state, moving = np.zeros(self.state_size), len(self.program.system.states)
        state[:moving] = -self.offsets[:moving] / self.scales[:moving]
        return state

    def guessed_state(self, measured: Floats) -> Floats:
        state = np.zeros(self.state_size)
        for variable, values in first_readings(self.program, measured, [range(len(measured))]):
            state[variable] = np.nan_to_num(
                (values[0] - self.offsets[variable]) / self.scales[variable]
            )
        return state

    def chosen_start(
        self, weights: Floats, inputs: Floats, measured: Floats, fitted: Floats, noise: float
    ) -> Floats:
        """The start that training found, unless these rows contradict it. A whole record tells it
        far better than a few rows can, as with the first cases of an epidemic."""
        system, usual = self.program.system, np.zeros(self.state_size)
        if len(system.variables) > len(system.states):
            return fitted
        is_known = ~np.isnan(measured)
        as_trained, best = (
            np.sum((self.run(weights, inputs, state).outputs - measured)[is_known] ** 2)
            for state in (usual, fitted)
        )
        allowed = noise * chdtri(len(system.unknown_starts), _CONTRADICTED)
        return usual if as_trained <= best + allowed else fitted

    def loss(self, rows: WeightedRows, rollout: Rollout) -> Loss:
        return _StartLoss(self, rows, rollout)


def first_readings(
    program: Program, targets: Floats, pieces: Sequence[range]
) -> list[tuple[int, Floats]]:
    """For each state that is an output as it stands, its first reading in each piece, or NaN."""
    found, slots = [], [state.slot for state in program.system.states]
    firsts, stops = np.array([(piece.start, piece.stop) for piece in pieces]).T
    for column, (output, coding) in enumerate(zip(program.outputs, program.targets, strict=True)):
        if output in slots and len(targets):
            known = np.append(np.flatnonzero(~np.isnan(targets[:, column])), len(targets))
            rows = known[np.searchsorted(known, firsts)]
            values = targets[:, column].take(rows, mode="clip") * coding.scale + coding.offset
            found.append((slots.index(output), np.where(rows < stops, values, np.nan)))
    return found


class _StartLoss(Loss):
    """Of one sequence, for fitting its state. Training has a loss with its own kind of point."""

    def __init__(self, dynamics: EquationDynamics, rows: WeightedRows, rollout: Rollout) -> None:
        super().__init__(rows, rollout, dynamics.weight_count, dynamics.state_size)
        self._dynamics, self._scored = dynamics, ~np.isnan(rows.targets)

    def _run(self, point: Floats, by: By | None) -> tuple[float, Floats, Floats]:
        weights, state = np.split(point, [self.weight_count])
        run = self._dynamics.run(weights, self.rows.inputs, state, by=by)
        misses = (run.outputs - self.rows.targets)[self._scored]
        value = 0.5 * float(misses @ misses)
        return value if value < np.inf else np.inf, misses, run.jacobian

    def value(self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS) -> float:
        return self._run(point, None)[0]

    def state_quadratic(self, point: Floats) -> Quadratic:
        value, misses, slopes = self._run(point, "starts")
        jacobian, learned = np.zeros((len(misses), self._dynamics.state_size)), slopes.shape[2]
        if value < np.inf:
            jacobian[:, :learned] = slopes[self._scored] * self._dynamics.scales[:learned]
        return Quadratic(value, misses @ jacobian, Dense(jacobian.T @ jacobian))

    def gradient(
        self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS
    ) -> tuple[float, Floats]:
        raise NotImplementedError

    def quadratic(
        self,
        point: Floats,
        cores: Cores,
        precision: Precision = np.float64,
        row_filter: RowFilter | None = None,
    ) -> Quadratic:
        raise NotImplementedError

    def epoch(
        self, point: Floats, memory: Floats, penalties: Floats, descent: Descent, cores: Cores
    ) -> tuple[float, Floats, Floats]:
        raise NotImplementedError
