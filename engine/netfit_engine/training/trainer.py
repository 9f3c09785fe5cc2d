"""One network's run, an iteration at a time: stages, penalties, the best weights and stopping."""

import math
from functools import cached_property

import numpy as np

from netfit_engine.arrays import Floats, Ints
from netfit_engine.errors import Diverged
from netfit_engine.model.model import Member
from netfit_engine.network.cores import Cores
from netfit_engine.network.gauss_newton import GaussNewton
from netfit_engine.network.graph import Graph
from netfit_engine.network.loss import Loss
from netfit_engine.optimizers.backprop import Backprop
from netfit_engine.optimizers.curvature import SINGLE_PRECISION_SHIFT
from netfit_engine.optimizers.interface import Optimizer, OptimizerState, Quadratic
from netfit_engine.optimizers.levenberg_marquardt import LevenbergMarquardt
from netfit_engine.optimizers.quasi_newton import Bfgs, LimitedBfgs
from netfit_engine.packing import Packed, Vector
from netfit_engine.progress import StopReason
from netfit_engine.spec import StateSpace, Structure, Training
from netfit_engine.training.evidence import correlation_time, reestimate
from netfit_engine.training.held_out import HeldOut
from netfit_engine.training.integrating import IntegratingRecipe
from netfit_engine.training.layered import NarxRecipe, StaticRecipe
from netfit_engine.training.objective import Penalised
from netfit_engine.training.problem import Problem
from netfit_engine.training.recipe import Recipe, Stage
from netfit_engine.training.state_space import StateSpaceRecipe

_STALLED_STEPS = 5
_RELATIVE_CHANGE = 1e-6
_EARLY_STAGE_CHANGE = 1e-3
_LEAST_EVIDENCE = 16
"""With fewer scored values, the evidence would explain them all as noise."""
_EVIDENCE_WARMUP = 5
_EVIDENCE_PERIOD = 3
_FIRST_PRECISION = 0.01
"""Of the wide prior that the warm-up uses."""
_SCALING_RAMP = 20
_SINGLE_PRECISION_WEIGHTS = 100


class Tuning(Packed):
    """What `auto` varies beyond a request's options."""

    gain: float = 1.0
    """Scales the first hidden weights."""
    caution: float = 1.0
    """Scales the penalties that the evidence sets."""
    correlated_steps: float = 10.0
    """The evidence counts up to this many correlated residuals as one."""


class Snapshot(Packed):
    stage: Stage
    point: Vector
    error: float
    """The mean squared error, or the mean cross-entropy, on the training rows."""
    validation_error: float | None = None


class Run(Packed):
    """Everything that the next iteration depends on."""

    seed: tuple[int, ...]
    now: Snapshot
    best: Snapshot
    penalties: Vector
    optimizer: OptimizerState = OptimizerState()
    iteration: int = 0
    stage_start: int = 0
    best_iteration: int = 0
    stalled: int = 0
    stop_reason: StopReason | None = None


def _recipe_type(graph: Graph, network: Structure | None, fits_state: bool) -> type[Recipe]:
    if isinstance(network, StateSpace) and network.integrator:
        return IntegratingRecipe
    if fits_state or isinstance(network, StateSpace):
        return StateSpaceRecipe
    return NarxRecipe if graph.memory else StaticRecipe


class Trainer:
    def __init__(
        self,
        graph: Graph,
        network: Structure | None,
        problem: Problem,
        training: Training,
        *,
        fits_state: bool = False,
        tuning: Tuning | None = None,
        stops_early: bool = True,
    ) -> None:
        self.recipe = _recipe_type(graph, network, fits_state)(graph, network, problem, training)
        self.training, self._tuning = training, tuning or Tuning()
        self._stops_early = stops_early and len(self.recipe.held_out_rows) > 0
        self._prepared: dict[Stage, tuple[GaussNewton, Ints]] = {}

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.of(self.recipe.problem.samples, self.recipe.held_out_rows)

    def member(self, snapshot: Snapshot) -> Member:
        return self.recipe.member(snapshot.stage, snapshot.point)

    def shown(self, snapshot: Snapshot) -> float:
        """The error in the measure that the user asked for."""
        is_sum = self.training.error_measure == "sum"
        return snapshot.error * (self.recipe.loss(snapshot.stage).count if is_sum else 1.0)

    def start(self, number: int, weights: Floats | None = None) -> Run:
        """Run `number` of the seed, from random weights or from trained ones."""
        seed = (self.training.seed, 0, number)
        if weights is None:
            stage, point = self.recipe.first(np.random.default_rng(seed), self._tuning.gain)
        else:
            stage, point = self.recipe.resume(weights)
        now = self._snapshot(stage, point, self.recipe.loss(stage).value(point, Cores()))
        if not math.isfinite(now.error):
            raise Diverged(
                "Training diverged before its first step: the network's run overflows on this "
                "data. Use bounded activations or another seed, or set a short `horizon`."
            )
        run = Run(seed=seed, now=now, best=now, penalties=self._first_penalties(now))
        return self._with_stop_reason(run)

    def step(self, run: Run, cores: Cores) -> Run:
        stage, point = run.now.stage, run.now.point
        loss = self.recipe.loss(stage)
        local = self._quadratic(run, cores) if self.training.algorithm == "lm" else None
        objective = Penalised(loss, self._penalties(run, local), cores, local)
        step = self._optimizer(run).step(objective, point, run.optimizer)
        update: dict[str, object] = {"iteration": run.iteration + 1, "stalled": _STALLED_STEPS}
        if step:
            now = self._snapshot(stage, step.point, step.value - objective.penalty(step.point))
            stalled = run.stalled + 1 if self._is_stalled(run.now, now) else 0
            update |= {"now": now, "stalled": stalled}
            update |= {"optimizer": step.state, "penalties": objective.penalties}
            if self._is_better(now, run):
                update |= {"best": now, "best_iteration": run.iteration + 1}
        run = run.model_copy(update=update)
        return self._with_stop_reason(self._in_next_stage(run) if self._ends_stage(run) else run)

    def _snapshot(self, stage: Stage, point: Floats, value: float) -> Snapshot:
        loss, validation_error = self.recipe.loss(stage), None
        if self._stops_early:
            outputs = self.recipe.held_out_outputs(self.recipe.member(stage, point))
            validation_error = self.held_out.loss([outputs])
        error = max(value, 0.0) * (1.0 if loss.rows.softmax else 2.0) / (loss.count or 1.0)
        return Snapshot(stage=stage, point=point, error=error, validation_error=validation_error)

    def _optimizer(self, run: Run) -> Optimizer:
        training = self.training
        if training.algorithm == "lm":
            # Feedback gives curvatures of very different sizes. Scaling for them from the first
            # step would let weights that barely matter yet jump into chaos.
            ramp = min((run.iteration - run.stage_start) / _SCALING_RAMP, 1.0)
            is_scaled = self.recipe.graph.memory and not training.damping_factor
            exponent = 0.5 * ramp if is_scaled else 0.0
            return LevenbergMarquardt(training.damping, training.damping_factor, exponent)
        if training.algorithm == "backprop":
            velocity = training.momentum_on == "velocity"
            progress = run.iteration / training.max_iterations
            return Backprop(training.learning_rate, training.momentum, velocity, run.seed, progress)
        return Bfgs() if training.algorithm == "bfgs" else LimitedBfgs()

    def _for_lm(self, stage: Stage) -> tuple[GaussNewton, Ints]:
        if stage not in self._prepared:
            self._prepared[stage] = GaussNewton(self.recipe.loss(stage)), self.recipe.groups(stage)
        return self._prepared[stage]

    def _quadratic(self, run: Run, cores: Cores) -> Quadratic:
        gauss_newton, known = self._for_lm(run.now.stage)[0], run.optimizer.scalars
        loss = gauss_newton.loss
        is_large = loss.size >= _SINGLE_PRECISION_WEIGHTS and loss.steps >= loss.size
        if is_large and not loss.graph.memory and self.training.damping is None:
            shift = known["damping"] + np.median(run.penalties) if known else np.inf
            if shift > SINGLE_PRECISION_SHIFT * known.get("scale", 0.0):
                return gauss_newton(run.now.point, cores, np.float32)
        return gauss_newton(run.now.point, cores)

    def _uses_evidence(self, loss: Loss) -> bool:
        return self.training.regularization == "bayesian" and loss.count >= _LEAST_EVIDENCE

    def _first_penalties(self, now: Snapshot) -> Floats:
        """Under the evidence: a wide prior, so that the first steps find the structure."""
        loss, fixed = self.recipe.loss(now.stage), self.training.regularization
        penalties = np.zeros(loss.size)
        if self._uses_evidence(loss):
            penalties[:] = _FIRST_PRECISION * self._tuning.caution * max(min(now.error, 1.0), 1e-30)
        elif fixed != "bayesian":
            penalties[: loss.graph.weight_count] = fixed
        return penalties

    def _penalties(self, run: Run, local: Quadratic | None) -> Floats:
        loss, age = self.recipe.loss(run.now.stage), run.iteration - run.stage_start
        if not self._uses_evidence(loss):
            return run.penalties
        if local is None:
            # With no curvature at hand, the prior's width is fixed and only the noise is updated.
            return run.penalties if age % 10 else 10.0 * self._first_penalties(run.now)
        if age < _EVIDENCE_WARMUP:
            return self._first_penalties(run.now)
        if (age - _EVIDENCE_WARMUP) % _EVIDENCE_PERIOD:
            return run.penalties
        squared_error = None if loss.rows.softmax else max(2.0 * local.value, 1e-30)
        groups, point = self._for_lm(run.now.stage)[1], run.now.point
        caution = self._tuning.caution
        if self.recipe.graph.memory and self._tuning.correlated_steps > 1:
            caution *= min(correlation_time(loss, point), self._tuning.correlated_steps)
        return reestimate(
            groups, point, run.penalties, local.curvature, squared_error, loss.count, caution
        )

    def _is_stalled(self, before: Snapshot, now: Snapshot) -> bool:
        if self.training.min_change is not None and not now.stage.share:
            return abs(self.shown(now) - self.shown(before)) < self.training.min_change
        share = _EARLY_STAGE_CHANGE if now.stage.share else _RELATIVE_CHANGE
        return abs(now.error - before.error) < share * now.error

    def _is_better(self, now: Snapshot, run: Run) -> bool:
        best = run.best
        if now.validation_error is not None and best.validation_error is not None:
            return now.validation_error <= best.validation_error
        # Only online descent can go uphill. Its epochs are compared with each other.
        is_first = run.iteration == 0 or now.stage != best.stage
        return self.training.algorithm != "backprop" or is_first or now.error < best.error

    def _ends_stage(self, run: Run) -> bool:
        share, most = run.now.stage.share, self.training.max_iterations
        if share is None or run.iteration >= most:
            return False
        is_spent = run.iteration - run.stage_start >= share * min(most, self._stage_cap)
        return is_spent or run.stalled >= _STALLED_STEPS or self._meets_goal(run)

    @property
    def _stage_cap(self) -> int:
        """However long the run, an early stage gains little past its share of this."""
        return 200 if self.training.algorithm == "lm" else 2000

    def _in_next_stage(self, run: Run) -> Run:
        rng = np.random.default_rng((*run.seed, run.iteration))
        stage, point = self.recipe.after(run.now.stage, run.now.point, rng, self._tuning.gain)
        if stage == run.now.stage:
            if run.stalled < _STALLED_STEPS and not self._meets_goal(run):
                return run
            return run.model_copy(update={"stop_reason": "converged"})
        now = self._snapshot(stage, point, self.recipe.loss(stage).value(point, Cores()))
        return Run(
            seed=run.seed,
            now=now,
            best=now if self._is_better(now, run) else run.best,
            penalties=self._first_penalties(now),
            iteration=run.iteration,
            stage_start=run.iteration,
            best_iteration=run.iteration,
        )

    def _meets_goal(self, run: Run) -> bool:
        return self.shown(run.now) <= self.training.error_goal

    def _with_stop_reason(self, run: Run) -> Run:
        is_last = run.now.stage.share is None
        reasons: dict[StopReason, bool] = {
            "error_goal": is_last and self._meets_goal(run),
            "converged": is_last and run.stalled >= _STALLED_STEPS,
            "validation": is_last
            and self._stops_early
            and run.iteration - run.best_iteration >= self.training.patience,
            "max_iterations": run.iteration >= self.training.max_iterations,
        }
        reason = next((reason for reason, holds in reasons.items() if holds), None)
        return run.model_copy(update={"stop_reason": reason}) if reason else run
