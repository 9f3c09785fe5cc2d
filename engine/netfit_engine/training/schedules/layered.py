"""Schedules for MLP and NARX networks."""

from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics.graph_dynamics import GraphLoss
from netfit_engine.dynamics.history import HistoryMode
from netfit_engine.dynamics.loss import Loss
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.graph import Graph
from netfit_engine.likelihoods.likelihood import WeightedRows
from netfit_engine.model.model import Member, Structure
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.run import Stage
from netfit_engine.training.schedules.graph_schedule import GraphSchedule, weight_groups
from netfit_engine.training.schedules.initial import linear_part, scaled_weights, uniform_weights
from netfit_engine.training.schedules.regressors import OpenLoop, open_loop
from netfit_engine.training.split import Split

_STATIC = Stage(name="static")
_ONE_STEP = Stage(name="one_step", share=0.4)
_HORIZONS = (256, 64, 16, 4)
_HORIZON_SHARE = 0.1


class StaticSchedule(GraphSchedule):
    """One stage, from random hidden weights and a least-squares linear part."""

    @cached_property
    def sequences(self) -> list[range]:
        return [range(len(self.split.samples.targets))]

    @cached_property
    def rows(self) -> WeightedRows:
        return self.weighted_rows(self.split.weights(self.split.kept, self.warmup))

    def _new_loss(self, stage: Stage) -> Loss:
        rollout = Rollout(self.sequences, self.warmup, stage.horizon)
        return self.dynamics.loss(self.rows, rollout)

    @cached_property
    def _linear_part(self) -> Floats | None:
        if self.split.samples.is_classification or self.warmup < self.graph.memory:
            return None
        return linear_part(self.graph, self.rows)

    def _first_weights(self, rng: np.random.Generator, gain: float) -> Floats:
        if self.training.initialization == "uniform":
            return uniform_weights(self.graph, rng)
        weights, linear = scaled_weights(self.graph, rng, gain), self._linear_part
        return weights if linear is None else np.where(np.isnan(linear), weights, linear)

    def first(self, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]:
        return self.resume(self._first_weights(rng, gain))

    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        return _STATIC, weights

    def groups(self, stage: Stage) -> Ints:
        return weight_groups(self.graph)

    def member(self, stage: Stage, point: Floats) -> Member:
        history: HistoryMode = "zero" if self.training.history == "zero" else "replay"
        return Member(self.dynamics, self.weights(stage, point), history, self.network)

    @cached_property
    def _held_out(self) -> Loss:
        stretches = self.split.stretches(self.lead_in)
        rows = self.weighted_rows(self.split.weights(stretches, self.lead_in))
        sequences = stretches if self.graph.memory or self.lead_in else self.sequences
        return self.dynamics.loss(rows, Rollout(sequences, self.lead_in, self.training.horizon))

    def held_out_outputs(self, member: Member) -> Floats:
        return self._held_out.outputs(member.weights)[self.held_out_rows]


class NarxSchedule(StaticSchedule):
    """Fit one step ahead, which is quick and has few poor minima, then refine in closed loop.

    A free run that is worse than the targets' mean gives no useful gradient. Training then takes
    the longest horizon that is better, and tries again after some iterations.
    """

    @cached_property
    def warmup(self) -> int:
        return self.graph.memory if self.training.history == "measured" else 0

    @cached_property
    def sequences(self) -> list[range]:
        return [rows for rows in self.split.kept if len(rows) > self.warmup]

    @cached_property
    def _feeds_back(self) -> bool:
        """Whether measured outputs can stand in for the network's own."""
        is_regression = not self.split.samples.is_classification
        return bool(self.warmup and self.dynamics.output_lags) and is_regression

    @cached_property
    def _opened(self) -> OpenLoop | None:
        """Online descent gains little one step ahead, where the linear part leaves small errors."""
        opens = self._feeds_back and not self.training.optimizer().traits.is_online
        opened = open_loop(self.graph, self.rows) if opens else None
        return opened if opened and len(opened.rows.inputs) > opened.graph.inputs else None

    def _new_loss(self, stage: Stage) -> Loss:
        if stage == _ONE_STEP and self._opened:
            rows = self._opened.rows
            return GraphLoss(self._opened.graph, rows, Rollout([range(len(rows.inputs))]))
        return super()._new_loss(stage)

    def first(self, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]:
        weights = self._first_weights(rng, gain)
        return (_ONE_STEP, weights[self._opened.places]) if self._opened else self.resume(weights)

    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        goal = self.training.horizon
        last = Stage(name="closed_loop", horizon=goal)
        if not self._feeds_back:
            return last, weights
        # A series with no input decays to its mean or loses its phase, which is no fit either.
        tolerance = 1.0 if self.graph.inputs else 0.5
        stages = [last] + [
            Stage(name="closed_loop", horizon=horizon, share=_HORIZON_SHARE)
            for horizon in (*_HORIZONS, 1)
            if goal is None or horizon < goal
        ]
        for stage in stages[:-1]:
            loss = self.loss(stage)
            if 2.0 * loss.value(weights, Cores()) <= tolerance * self._variance * loss.count:
                return stage, weights
        return stages[-1], weights

    @cached_property
    def _variance(self) -> float:
        return float(np.mean([np.nanvar(column) for column in self.rows.targets.T])) or 1.0

    def weights(self, stage: Stage, point: Floats) -> Floats:
        if stage == _ONE_STEP and self._opened:
            return point[np.argsort(self._opened.places)]
        return point

    def groups(self, stage: Stage) -> Ints:
        groups = weight_groups(self.graph)
        return groups[self._opened.places] if stage == _ONE_STEP and self._opened else groups


def layered_schedule(
    graph: Graph, network: Structure | None, split: Split, training: FilledTraining
) -> GraphSchedule:
    return (NarxSchedule if graph.memory else StaticSchedule)(graph, network, split, training)
