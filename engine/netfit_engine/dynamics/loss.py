"""A loss on given rows, as a function of a *point*: the weights, then each sequence's initial
state if the rollout learns them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.likelihoods.likelihood import WeightedRows
from netfit_engine.likelihoods.registry import LIKELIHOODS
from netfit_engine.optimizers.interface import Descent, Minibatches, Precision, Quadratic

RowFilter = Callable[[Floats], None]
"""Changes rows of [J | residuals | padding] in place: one for each scored value, in order."""

NO_OUTPUTS = np.empty((0, 0))
_COUNTED_ROWS = 2**16


class Loss(ABC):
    """A value that overflows is infinite, never NaN."""

    def __init__(
        self, rows: WeightedRows, rollout: Rollout, weight_count: int, state_size: int
    ) -> None:
        self.rows, self.rollout, self.weight_count = rows, rollout, weight_count
        self.likelihood = LIKELIHOODS[rows.likelihood]
        self.learned_states = len(rollout.sequences) if rollout.learns_states else 0
        self.size = weight_count + self.learned_states * state_size
        self.steps = sum(map(len, rollout.sequences))

    @cached_property
    def count(self) -> float:
        """The number of scored observations: what a mean error divides by."""
        scored = np.zeros(self.rows.targets.shape[1])
        for start in range(0, len(self.rows.targets), _COUNTED_ROWS):
            rows = slice(start, start + _COUNTED_ROWS)
            scored += self.rows.weights[rows] @ ~np.isnan(self.rows.targets[rows])
        return self.likelihood.count(scored)

    def projected(self, point: Floats) -> Floats:
        """The nearest point within its bounds, which has the same value."""
        return point

    def outputs(self, point: Floats) -> Floats:
        """The output at every scored row. The other rows mean nothing."""
        outputs = np.zeros_like(self.rows.targets)
        self.value(point, Cores(), outputs)
        return outputs

    @property
    def minibatches(self) -> Minibatches:
        """Only where its dynamics `has_minibatches`."""
        raise NotImplementedError

    @abstractmethod
    def value(self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS) -> float:
        """Also fills the scored rows of `outputs`, where that is given."""

    @abstractmethod
    def gradient(
        self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS
    ) -> tuple[float, Floats]:
        """Given `outputs`, the gradient is this point's Jacobian times the errors of those."""

    @abstractmethod
    def quadratic(
        self,
        point: Floats,
        cores: Cores,
        precision: Precision = np.float64,
        row_filter: RowFilter | None = None,
    ) -> Quadratic:
        """The Gauss-Newton model. Its curvature alone may be as rough as `precision`."""

    @abstractmethod
    def state_quadratic(self, point: Floats) -> Quadratic:
        """The same over the initial states, with the weights held fixed."""

    @abstractmethod
    def epoch(
        self, point: Floats, memory: Floats, penalties: Floats, descent: Descent, cores: Cores
    ) -> tuple[float, Floats, Floats]:
        """One online pass: the loss met on the way, the new point and the new momentum memory."""
