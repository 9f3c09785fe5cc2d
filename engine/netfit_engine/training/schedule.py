"""A schedule takes a network from its first weights, through stages, to a member."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.dynamics.loss import Loss
from netfit_engine.kernels.loss import rows_of
from netfit_engine.likelihoods.likelihood import WeightedRows
from netfit_engine.likelihoods.registry import likelihood_for
from netfit_engine.model.model import Member, Model, Structure
from netfit_engine.optimizers.interface import ROUNDING, Quadratic
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.run import Run, Stage
from netfit_engine.training.split import Split


class Regularizer(Protocol):
    """Gives each number of a point its penalty."""

    def first(self, error: float) -> Floats: ...

    def next(self, run: Run, local: Quadratic | None) -> Floats: ...


class Schedule(ABC):
    """A *point* holds a stage's parameters, which need not be the member's weights."""

    is_one_layer = False
    """Whether the network is a plain regression of each row's targets on its inputs."""

    def __init__(
        self, dynamics: Dynamics, network: Structure | None, split: Split, training: FilledTraining
    ) -> None:
        self.dynamics, self.network, self.split, self.training = dynamics, network, split, training
        self.likelihood = likelihood_for(split.samples.task, training.loss)
        self._losses: dict[Stage, Loss] = {}

    def weighted_rows(self, weights: Floats) -> WeightedRows:
        samples = self.split.samples
        return rows_of(samples.inputs, samples.targets, weights, self.likelihood)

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

    def start(self, number: int, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]:
        """Of one of a job's runs."""
        return self.first(rng, gain)

    @abstractmethod
    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        """Where training carries on from a trained network."""

    def carried(self, other: "Schedule", stage: Stage, point: Floats) -> tuple[Stage, Floats]:
        """Where it carries on from a point of the same network's schedule on other rows."""
        return self.resume(other.member(stage, point).weights)

    def after(
        self, stage: Stage, point: Floats, rng: np.random.Generator, gain: float
    ) -> tuple[Stage, Floats]:
        return self.resume(self.weights(stage, point))

    def weights(self, stage: Stage, point: Floats) -> Floats:
        return point[: self.dynamics.weight_count]

    @abstractmethod
    def groups(self, stage: Stage) -> Ints:
        """The weights that share a penalty."""

    def regularizer(self, stage: Stage) -> Regularizer | None:
        """Where the groups' penalties do not suit it."""
        return None

    def resolution(self, stage: Stage) -> float:
        """The least share of the loss that is worth a step."""
        return ROUNDING

    def has_answer(self, runs: Sequence[Run]) -> bool:
        """Whether the runs that still train can be stopped."""
        return False

    def preferred(self, runs: Sequence[Run], leader: int) -> int:
        """The run to keep, given the one with the lowest error."""
        return leader

    @abstractmethod
    def member(self, stage: Stage, point: Floats) -> Member: ...

    def with_findings(self, model: Model, run: Run) -> Model:
        """The run's model, with what the fit says of its weights."""
        return model

    @abstractmethod
    def held_out_outputs(self, member: Member) -> Floats:
        """The member's outputs at `held_out_rows`, as a user's prediction would give them."""

    @cached_property
    def lead_in(self) -> int:
        return max(self.warmup, self.split.history)

    @cached_property
    def held_out_rows(self) -> Ints:
        stretches = self.split.stretches(self.lead_in)
        spans = [slice(rows.start + self.lead_in, rows.stop) for rows in stretches]
        return np.asarray(np.r_[(slice(0), *spans)], np.int64)
