"""Advances one run by an iteration, with a schedule, a regulariser, an optimiser and a stopping
rule."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.cores import Cores
from netfit_engine.base.errors import Diverged
from netfit_engine.model.model import Member
from netfit_engine.optimizers.interface import Progress
from netfit_engine.training.held_out import HeldOut
from netfit_engine.training.objective import Penalised
from netfit_engine.training.options import Tuning
from netfit_engine.training.poles import PoleLimit
from netfit_engine.training.regularizers import regularizer_for
from netfit_engine.training.run import Run, Snapshot, Stage
from netfit_engine.training.schedule import Regularizer, Schedule
from netfit_engine.training.stopping import RELATIVE_CHANGE, STALLED_STEPS, StoppingRule


class Trainer:
    def __init__(
        self,
        schedule: Schedule,
        tuning: Tuning | None = None,
        *,
        stops_early: bool = True,
        relative_change: float = RELATIVE_CHANGE,
    ) -> None:
        self.schedule, self.training = schedule, schedule.training
        self._tuning = tuning or Tuning()
        self._optimizer = self.training.optimizer()
        self._stopping = StoppingRule(self.training, relative_change)
        self._stops_early = stops_early and len(schedule.held_out_rows) > 0
        self._regularizers: dict[Stage, Regularizer] = {}

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.of(self.schedule.split.samples, self.schedule.held_out_rows)

    def member(self, snapshot: Snapshot) -> Member:
        return self.schedule.member(snapshot.stage, snapshot.point)

    def start(self, number: int, weights: Floats | None = None) -> Run:
        """Run `number` of the seed, from random weights or from trained ones."""
        seed = (self.training.seed, 0, number)
        if weights is None:
            rng = np.random.default_rng(seed)
            stage, point = self.schedule.start(number, rng, self._tuning.gain)
        else:
            stage, point = self.schedule.resume(weights)
        return self._started(seed, stage, point)

    def finished(self, number: int) -> Run:
        """A whole run on one core, for a quick look at the data."""
        run = self.start(number)
        while not run.stop_reason:
            run = self.step(run, Cores())
        return run

    def _started(self, seed: tuple[int, ...], stage: Stage, point: Floats) -> Run:
        now = self._snapshot(stage, point, self.schedule.loss(stage).value(point, Cores()))
        if not math.isfinite(now.error):
            raise Diverged(
                "Training diverged before its first step: the network's run overflows on this "
                "data. Use bounded activations or another seed, or set a short `horizon`."
            )
        return self._stopped_if_due(Run(seed, now, now, self._regularizer(stage).first(now.error)))

    def carry_on(self, other: "Trainer", run: Run) -> Run:
        """From the best weights of a run on other rows, with its penalties and its count."""
        if not run.iteration and self._tuning.untrained:
            return self.start(run.seed[-1])
        start = self.schedule.carried(other.schedule, run.best.stage, run.best.point)
        started = self._started((self.training.seed, 0, run.seed[-1]), *start)
        penalties, shared = (
            started.penalties.copy(),
            self.schedule.loss(started.now.stage).weight_count,
        )
        stage_start = run.iteration
        if started.now.stage == run.now.stage:
            penalties[:shared], stage_start = run.penalties[:shared], run.stage_start
        carried = replace(
            started,
            penalties=penalties,
            optimizer=run.optimizer if self._keeps_state(started, run) else None,
            iteration=run.iteration,
            stage_start=stage_start,
            best_iteration=run.iteration,
            stop_reason=None,
        )
        return self._stopped_if_due(carried)

    def _keeps_state(self, started: Run, run: Run) -> bool:
        return self._optimizer.traits.has_small_state and started.now.stage == run.now.stage

    def step(self, run: Run, cores: Cores) -> Run:
        run = self._optimized(run, cores)
        if self._stopping.ends_stage(run):
            run = self._in_next_stage(run)
        return self._stopped_if_due(run)

    def _optimized(self, run: Run, cores: Cores) -> Run:
        stage, point, iteration = run.now.stage, run.now.point, run.iteration + 1
        loss = self.schedule.loss(stage)
        precision = self._optimizer.precision(run.optimizer, run.penalties)
        local = loss.quadratic(point, cores, precision) if precision else None
        # A forecast of a few steps may need any pole.
        limit = None if self.training.horizon else PoleLimit.of(loss, point)
        objective = Penalised(loss, self._regularizer(stage).next(run, local), cores, local, limit)
        share_done = run.iteration / self.training.max_iterations
        is_dynamic = self.schedule.dynamics.memory > 0
        resolution = self.schedule.resolution(stage)
        progress = Progress(share_done, run.stage_iteration, run.seed, is_dynamic, resolution)
        step = self._optimizer.step(objective, point, run.optimizer, progress)
        if step is None:
            return replace(run, iteration=iteration, stalled=STALLED_STEPS)
        reached = step.value - objective.penalty(step.point)
        now = self._snapshot(stage, loss.projected(step.point), reached)
        is_better = self._is_better(now, run)
        return replace(
            run,
            now=now,
            best=now if is_better else run.best,
            penalties=objective.penalties,
            optimizer=step.state,
            iteration=iteration,
            best_iteration=iteration if is_better else run.best_iteration,
            stalled=run.stalled + 1 if self._stopping.is_stalled(run, now) else 0,
        )

    def _in_next_stage(self, run: Run) -> Run:
        rng = np.random.default_rng((*run.seed, run.iteration))
        stage, point = self.schedule.after(run.now.stage, run.now.point, rng, self._tuning.gain)
        if stage == run.now.stage:
            return replace(run, stop_reason="converged") if self._stopping.has_settled(run) else run
        now = self._snapshot(stage, point, self.schedule.loss(stage).value(point, Cores()))
        return Run(
            seed=run.seed,
            now=now,
            best=now if self._is_better(now, run) else run.best,
            penalties=self._regularizer(stage).first(now.error),
            iteration=run.iteration,
            stage_start=run.iteration,
            best_iteration=run.iteration,
        )

    def _stopped_if_due(self, run: Run) -> Run:
        reason = self._stopping.reason(run)
        return replace(run, stop_reason=reason) if reason else run

    def _regularizer(self, stage: Stage) -> Regularizer:
        if stage not in self._regularizers:
            self._regularizers[stage] = regularizer_for(self.schedule, stage, self._tuning)
        return self._regularizers[stage]

    def _snapshot(self, stage: Stage, point: Floats, value: float) -> Snapshot:
        loss, validation_error = self.schedule.loss(stage), None
        if self._stops_early:
            outputs = self.schedule.held_out_outputs(self.schedule.member(stage, point))
            validation_error = self.held_out.mean_error([outputs], loss.likelihood)
        error = loss.likelihood.error(max(value, 0.0)) / (loss.count or 1.0)
        return Snapshot(stage, point, error, loss.count, validation_error)

    def _is_better(self, now: Snapshot, run: Run) -> bool:
        best = run.best
        if now.validation_error is not None and best.validation_error is not None:
            return now.validation_error <= best.validation_error
        # Only online descent can go uphill. Its epochs are compared with each other.
        is_first = run.iteration == 0 or now.stage != best.stage
        return not self._optimizer.traits.is_online or is_first or now.error < best.error
