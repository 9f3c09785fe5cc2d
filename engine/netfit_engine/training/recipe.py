"""A recipe takes one kind of network from its first weights, through stages, to a member."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Literal

import numpy as np

from netfit_engine.arrays import Floats, Ints
from netfit_engine.model.model import Member
from netfit_engine.network.graph import Graph
from netfit_engine.network.loss import Loss
from netfit_engine.packing import Packed
from netfit_engine.spec import Structure, Training
from netfit_engine.training.evidence import weight_groups
from netfit_engine.training.problem import Problem


class Stage(Packed):
    name: Literal["static", "linear", "one_step", "closed_loop"]
    horizon: int | None = None
    share: float | None = None
    """Of the run's iterations. The last stage has none, and takes what is left."""

    def __str__(self) -> str:
        return f"horizon_{self.horizon}" if self.horizon else self.name


class Recipe(ABC):
    """A *point* holds a stage's parameters, which need not be the graph's weights."""

    def __init__(
        self, graph: Graph, network: Structure | None, problem: Problem, training: Training
    ) -> None:
        self.graph, self.network, self.problem, self.training = graph, network, problem, training
        self._losses: dict[Stage, Loss] = {}

    @cached_property
    def warmup(self) -> int:
        """The rows of history that a prediction needs."""
        return 0

    def loss(self, stage: Stage) -> Loss:
        if stage not in self._losses:
            self._losses[stage] = self._new_loss(stage)
        return self._losses[stage]

    @abstractmethod
    def _new_loss(self, stage: Stage) -> Loss: ...

    @abstractmethod
    def first(self, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]: ...

    @abstractmethod
    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        """Where training carries on from a trained network."""

    def after(
        self, stage: Stage, point: Floats, rng: np.random.Generator, gain: float
    ) -> tuple[Stage, Floats]:
        return self.resume(self.weights(stage, point))

    def weights(self, stage: Stage, point: Floats) -> Floats:
        return point[: self.graph.weight_count]

    def groups(self, stage: Stage) -> Ints:
        """The weights that share a penalty."""
        return weight_groups(self.loss(stage).graph)

    @abstractmethod
    def member(self, stage: Stage, point: Floats) -> Member: ...

    @abstractmethod
    def held_out_outputs(self, member: Member) -> Floats:
        """The member's outputs at `held_out_rows`, as a user's prediction would give them."""

    @cached_property
    def lead_in(self) -> int:
        return max(self.warmup, self.problem.history)

    @cached_property
    def held_out_rows(self) -> Ints:
        stretches = self.problem.stretches(self.lead_in)
        spans = [slice(rows.start + self.lead_in, rows.stop) for rows in stretches]
        return np.asarray(np.r_[(slice(0), *spans)], np.int64)
