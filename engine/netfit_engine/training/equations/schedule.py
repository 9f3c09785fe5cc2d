"""The stages of a fit of equations.

The `physics` stages leave every net at zero, and give all sequences the same parameters. They begin
on short pieces that each have their own states (multiple shooting), where the loss has few minima.
The nets and each sequence's parameters then join in.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.cores import Cores
from netfit_engine.base.errors import Diverged
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.dynamics.history import fitted_start
from netfit_engine.dynamics.observed import START_ROWS
from netfit_engine.equations.dynamics import EquationDynamics
from netfit_engine.equations.loss import Chart, EquationLoss, Freedom
from netfit_engine.equations.program import program_of
from netfit_engine.equations.system import System
from netfit_engine.model.ensemble import member_state
from netfit_engine.model.model import Member, Model, Structure
from netfit_engine.training.equations import guesses, nets
from netfit_engine.training.equations.findings import with_findings
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.regularizers import FixedPenalty
from netfit_engine.training.run import Run, Stage
from netfit_engine.training.schedule import Regularizer, Schedule
from netfit_engine.training.schedules.state_space import fitted_warmup
from netfit_engine.training.split import Split

_SHARE = 0.15
_DRAWS, _MOST_DRAWS = 10, 100
"""A further start is the best of a few guesses that can be run."""
_TIE = 1e-6
_EXACT = 1e-20
_AGREEING_RUNS = 3
_SPARE_ROWS = 5
"""Of a history, beyond its dead time, to average the noise."""


class EquationSchedule(Schedule):
    def __init__(
        self, system: System, network: Structure, split: Split, training: FilledTraining
    ) -> None:
        samples = split.samples
        codings = samples.input_codings, samples.target_codings
        inputs, targets = (cast(tuple[NumberCoding, ...], side) for side in codings)
        self._system, self._program = system, program_of(system, inputs, targets, samples.step)
        self._fitted = guesses.fitted_sequences(self._program, samples)
        self._guess = guesses.guessed_weights(self._program, samples, self._fitted[0])
        self._is_timed = samples.widths[0] > len(inputs)
        dynamics = EquationDynamics(self._program, self._guess, self._is_timed)
        super().__init__(dynamics, network, split, training)
        is_colored = training.noise == "colored" or (training.noise == "auto" and samples.feedback)
        self._last = Stage(
            "closed_loop" if system.is_dynamic else "static",
            training.horizon,
            disturbance="modelled" if is_colored else None,
        )

    @cached_property
    def warmup(self) -> int:
        return self._history(0)

    def _history(self, delay: int) -> int:
        unknown, shortest = self._system.unknown_starts, min(map(len, self._sequences))
        return fitted_warmup(len(unknown), delay, shortest) if unknown else 0

    @cached_property
    def _horizons(self) -> Sequence[int]:
        states = len(self._system.states)
        return guesses.shooting_horizons(self.split.samples, states, self.training.horizon)

    @cached_property
    def _stages(self) -> list[Stage]:
        system, horizons = self._system, [*self._horizons, self.training.horizon]
        has_more = bool(system.nets) or len(system.variables) > len(system.states)
        early = replace(self._last, share=_SHARE)
        stages = [replace(early, name="physics", horizon=horizon) for horizon in horizons]
        if not has_more:
            stages.pop()
        if system.nets:
            stages += [replace(early, horizon=horizon) for horizon in self._horizons]
        return [*stages, self._last]

    @cached_property
    def _chart(self) -> Chart:
        longest = max(map(len, self.split.samples.sequences))
        chart = guesses.plain_chart(self._system, self._program.step * min(longest / 2, 10_000))
        places = np.r_[: len(self._system.parameters), self._system.starts]
        loss = self._loss(next(iter(self._horizons), None), chart, Freedom(places, places[:0]))
        return guesses.with_units(chart, self._guess, loss)

    def _loss(
        self, horizon: int | None, chart: Chart, freedom: Freedom, *, models_noise: bool = False
    ) -> EquationLoss:
        weights = self.split.weights(self.split.kept).copy()
        for whole, fitted in zip(self._sequences, self._fitted, strict=True):
            weights[whole.start : fitted.start] = 0.0
        rows = self.weighted_rows(weights)
        return EquationLoss(
            self._program, rows, self._fitted, horizon, chart, freedom, models_noise=models_noise
        )

    @property
    def _sequences(self) -> Sequence[range]:
        return self.split.samples.sequences

    def _new_loss(self, stage: Stage) -> EquationLoss:
        system, is_physics = self._system, stage.name == "physics"
        states = len(system.states)
        learned = range(len(system.variables)) if stage.horizon else system.unknown_starts
        own = [n for n in learned if n < states or not is_physics]
        if not stage.horizon and len(self._sequences) == 1:
            own = []
        if stage.horizon and stage.horizon != self.training.horizon:
            own = list(range(states))
        weights = range(len(system.parameters) if is_physics else system.shared)
        shared = [*weights, *(system.starts.start + n for n in learned if n not in own)]
        freedom = Freedom(np.array(shared, np.int64), np.array(own, np.int64))
        return self._loss(stage.horizon, self._chart, freedom, models_noise=bool(stage.disturbance))

    def loss(self, stage: Stage) -> EquationLoss:
        return cast(EquationLoss, super().loss(stage))

    def resolution(self, stage: Stage) -> float:
        if not stage.is_last:
            return 1e-3
        if self._system.states:  # a jump puts kinks in the loss
            return 1e-5 if self._system.has_jumps else 1e-11
        return super().resolution(stage)

    def regularizer(self, stage: Stage) -> Regularizer:
        if stage.name == "physics" or not self._system.nets:
            return FixedPenalty(self.loss(stage), 0.0)
        asked = self.training.regularization
        return nets.NetPenalties(self.loss(stage), None if asked == "bayesian" else asked)

    def groups(self, stage: Stage) -> Ints:
        return np.empty(0, np.int64)

    def start(self, number: int, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]:
        """The request's guess comes first: on short pieces, and then on whole sequences."""
        stage = self._stages[len(self._horizons) if number == 1 else 0]
        if number == 0 or (number == 1 and self._horizons):
            point = self._point(stage, self._guess)
            if self._value(stage, point) < np.inf:
                return stage, point
        return self.first(rng, gain)

    def first(self, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]:
        stage, found = self._stages[0], []
        for _ in range(_MOST_DRAWS):
            point = self._point(
                stage, guesses.scattered(self._system, self._chart, self._guess, rng)
            )
            if (value := self._value(stage, point)) < np.inf:
                found.append((value, point))
            if len(found) == _DRAWS:
                break
        if not found and self._value(stage, point := self._point(stage, self._guess)) < np.inf:
            return stage, point
        if not found:
            raise Diverged(
                "The equations have no finite value on this data, at the first guesses or near "
                "them. Look for a division by zero, or a `sqrt`, `log` or power of a negative "
                "number. Give better `start` values, or a `min` to a state that cannot be negative."
            )
        return stage, min(found, key=lambda pair: pair[0])[1]

    def _value(self, stage: Stage, point: Floats) -> float:
        return self.loss(stage).value(point, Cores())

    def _point(self, stage: Stage, weights: Floats, starts: Floats | None = None) -> Floats:
        loss = self.loss(stage)
        if starts is None:
            starts = np.tile(weights[self._system.starts], (len(loss.pieces), 1))
        return loss.packed(weights, guesses.with_readings(loss, starts))

    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        """Each piece's start is fitted to its first rows, unless the typical one does better."""
        stage, loss, samples = self._last, self.loss(self._last), self.split.samples
        dynamics = EquationDynamics(self._program, weights, self._is_timed)
        learned = len(self._system.variables)
        starts = np.tile(weights[self._system.starts], (len(loss.pieces), 1))
        points = [loss.packed(weights, starts)]
        if self._system.unknown_starts or stage.horizon:
            for start, piece in zip(starts, loss.pieces, strict=True):
                rows = slice(piece.start, min(piece.stop, piece.start + 4 * START_ROWS))
                inputs, measured = samples.inputs[rows], samples.targets[rows]
                guess = dynamics.guessed_state(measured)
                state = fitted_start(dynamics, weights, inputs, measured, guess, 0.0)
                start += dynamics.scales[:learned] * state[:learned]
            moved = weights.copy()
            moved[self._system.starts] = starts[0]
            points += [loss.packed(moved, starts), self._point(stage, weights)]
        return stage, min(points, key=lambda point: self._value(stage, point))

    def after(
        self, stage: Stage, point: Floats, rng: np.random.Generator, gain: float
    ) -> tuple[Stage, Floats]:
        """It stays where the next stage cannot be run."""
        later, loss = self._stages[self._stages.index(stage) + 1 :], self.loss(stage)
        weights, variables = self._settled(stage, point), loss.solved(point)[0].variables
        variables = np.nan_to_num(variables, posinf=0.0, neginf=0.0)
        if not (self._system.nets and stage.name == "physics" and later[0].name != "physics"):
            moved = self.loss(later[0]).packed(weights, variables[self.loss(later[0]).first_rows])
            return (later[0], moved) if self._value(later[0], moved) < np.inf else (stage, point)

        def at(stage: Stage, weights: Floats) -> Floats:
            return self._point(stage, weights, variables[self.loss(stage).first_rows])

        # Short pieces keep to the readings, so they show what the nets' arguments should be.
        arguments = nets.arguments_along(self.loss(later[0]), at(later[0], weights))
        weights = nets.with_hidden_weights(self._system, weights, arguments, rng)
        following = later[rng.choice([0, len(self._horizons)])]
        moved = nets.with_gains(self.loss(following), at(following, weights))
        return (following, moved) if self._value(following, moved) < np.inf else (stage, point)

    def _settled(self, stage: Stage, point: Floats) -> Floats:
        """The weights, with the mean of the sequences' starts."""
        loss = self.loss(stage)
        (weights, starts), (scored, _) = loss.unpacked(point), loss.scored_pieces
        if len(begun := starts[scored[loss.begins[scored]], : len(self._system.variables)]):
            weights[self._system.starts] = begun.mean(axis=0)
        return weights

    def member(self, stage: Stage, point: Floats) -> Member:
        system, loss = self._system, self.loss(stage)
        weights, (solution, method) = self._settled(stage, point), loss.solved(point)
        values, states = solution.variables[:, : len(system.variables)], len(system.states)
        sizes = np.abs(np.nan_to_num(values, posinf=0.0, neginf=0.0)).max(axis=0)
        own = values[loss.first_rows[loss.begins], states:]
        if len(own) > 2:
            sizes[states:] = np.fmax(own.std(axis=0), 1e-3 * sizes[states:])
        weights[system.sizes] = np.where(sizes > 1e-100, sizes, 1.0)
        attempts = max(solution.most_attempts, 1)
        dynamics = EquationDynamics(
            self._program, weights, self._is_timed, stiff=method.stiff, attempts=attempts
        )
        if system.delays:
            dynamics.least_history = self._history(dynamics.lags + _SPARE_ROWS)
        if not system.unknown_starts:
            return Member(dynamics, weights, "known", self.network)
        noise = float(np.nan_to_num(np.mean(loss.residuals(solution.outputs) ** 2), posinf=1.0))
        return Member(dynamics, weights, "fit", self.network, noise, 4 * START_ROWS)

    def held_out_outputs(self, member: Member) -> Floats:
        """Of a free run through each whole sequence."""
        samples, rows = self.split.samples, self.held_out_rows
        if not member.dynamics.memory:
            return member.dynamics.simulate(member.weights, samples.inputs[rows]).outputs
        outputs = np.full_like(samples.targets, np.nan)
        held_out = np.bincount(rows, minlength=len(outputs)) > 0
        for sequence in self._sequences:
            if held_out[sequence.start : sequence.stop].any():
                lead = min(int(held_out[sequence.start :].argmax()), member.fit_window)
                past, rest = slice(sequence.start, sequence.start + lead), sequence[lead:]
                state = member_state(member, samples.inputs[past], samples.targets[past], None, 0)
                outputs[rest] = member.dynamics.simulate(
                    member.weights, samples.inputs[rest], state
                ).outputs
        return outputs[rows]

    def _tied(self, runs: Sequence[Run]) -> list[int]:
        """The runs in the last stage that share its lowest error."""
        errors = [run.best.error if run.best.stage.is_last else np.inf for run in runs]
        bound = min(errors) * (1.0 + _TIE) + _EXACT
        return [number for number, error in enumerate(errors) if error <= bound < np.inf]

    def has_answer(self, runs: Sequence[Run]) -> bool:
        """Once the request's guess has been followed to its end and several runs have ended at the
        best optimum, or once the others have had long to beat it."""
        ended = [runs[number].iteration for number in self._tied(runs) if runs[number].stop_reason]
        most = max(run.iteration for run in runs)
        have_agreed = len(ended) >= _AGREEING_RUNS and runs[0].stop_reason is not None
        return have_agreed or most > 3 * min(ended, default=most) + 50

    def preferred(self, runs: Sequence[Run], leader: int) -> int:
        """Of equally good optima, as where two terms can trade places, the nearest to the guess."""
        tied, count = self._tied(runs), len(self._system.parameters)
        if runs[leader].best.validation_error is not None or not tied:
            return leader
        guess = self._chart.coordinates(self._guess)[:count]

        def distance(number: int) -> tuple[bool, float]:
            run = runs[number]
            return not run.stop_reason, round(
                float(np.sum((run.best.point[:count] - guess) ** 2)), 2
            )

        return min(tied, key=distance)

    def with_findings(self, model: Model, run: Run) -> Model:
        is_white = self.training.noise == "white"
        return with_findings(model, self.loss(run.best.stage), run, is_white=is_white)
