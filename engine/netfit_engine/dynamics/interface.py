"""What predicting and training ask of a parametrised system, whatever computes it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.dynamics.loss import Loss
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.graph import Graph
from netfit_engine.kernels.observer import NO_OBSERVER, Observer
from netfit_engine.likelihoods.likelihood import WeightedRows


class Simulation(NamedTuple):
    outputs: Floats
    """(steps, outputs). An overflow shows as values that are not finite."""
    state: Floats
    """After the last step."""
    layers: list[Floats]
    """Each layer's (steps, size) signals, if they were kept."""


class Linearization(NamedTuple):
    """For each step: δstate' = a δstate + b δinput and δoutput = c δstate + d δinput."""

    states: Floats
    """(steps, state size): the state before each step."""
    outputs: Floats
    a: Floats
    b: Floats
    c: Floats
    d: Floats


class StateBlock(NamedTuple):
    """A part of the state: `size` signals at each of the lags 1, 2, …, `lags`."""

    kind: Literal["input", "hidden", "output", "observer", "fixed"]
    name: str
    """What a signal's number follows, where no column names it."""
    size: int
    lags: int
    span: slice
    units: Sequence[tuple[str, float, float]] = ()
    """Each signal's name, offset and scale, where it has its own."""


class Dynamics(ABC):
    """Maps weights, a state and a row of inputs to a row of outputs and the next state."""

    has_minibatches = False
    """Whether its loss can be taken on a few rows at a time, in any order."""
    graph: Graph | None = None
    """Its layers, if it is made of some."""
    is_anchored = False
    """Whether it must be run from the first row of a sequence, as it reads the time since then."""
    unexplained_rows = 0
    """A history's first rows answer inputs from before it, so no state is fitted to them."""
    least_history = 0
    """For a new model's `min_history`, where the weights decide it, as a fitted dead time does."""
    step_work = 0.0
    """The multiplications that a step is worth, beyond one for each weight."""
    row_floats = 0
    """The memory that training takes for each row, beyond the data."""

    def __init__(
        self, inputs: int, outputs: int, weight_count: int, state_blocks: Sequence[StateBlock]
    ) -> None:
        self.inputs, self.outputs, self.weight_count = inputs, outputs, weight_count
        self.state_blocks = state_blocks
        self.state_size = sum(block.size * block.lags for block in state_blocks)
        self.memory = max((block.lags for block in state_blocks), default=0)
        self.output_lags = sum(block.lags for block in state_blocks if block.kind == "output")
        self.has_hidden_state = any(block.kind == "hidden" for block in state_blocks)
        self.is_recurrent = self.has_hidden_state or self.output_lags > 0
        self.signal_count = inputs + outputs
        """The signals of one step, hidden ones included."""

    @abstractmethod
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
        """Runs over (steps, inputs) rows from `state`, which defaults to zeros. Where `measured`
        (steps, outputs) is finite, it is fed back in place of the output or, with an
        `observer`, whose part then ends the state, it corrects the state."""

    @abstractmethod
    def linearize(
        self, weights: Floats, inputs: Floats, state: Floats | None = None
    ) -> Linearization:
        """The sensitivities to the state and the input along that run."""

    @abstractmethod
    def rest_state(self, weights: Floats, row: Floats) -> Floats:
        """Under one row of inputs that is held. Raises InvalidInput where there is none."""

    def zero_state(self) -> Floats | None:
        """What `initial: zero` means, if it is not the state after a past of zeros."""
        return None

    def guessed_state(self, measured: Floats) -> Floats:
        """Where a fit of the state begins, if nothing is known before these rows."""
        return np.zeros(self.state_size)

    def chosen_start(
        self, weights: Floats, inputs: Floats, measured: Floats, fitted: Floats, noise: float
    ) -> Floats:
        """The state before a sequence's first rows, given the one that fits them best."""
        return fitted

    @abstractmethod
    def loss(self, rows: WeightedRows, rollout: Rollout) -> Loss:
        """The loss on these rows, with its sensitivities to the weights."""
