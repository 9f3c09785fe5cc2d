"""What a likelihood has to supply. The loss is its negative logarithm.

For one row it gives the loss, its slope with respect to the outputs, and a Gauss-Newton factor F
with residuals r, such that FᵀF is its curvature and Fᵀr its slope.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from netfit_engine.base.arrays import Floats
from netfit_engine.data.samples import Task


class WeightedRows(NamedTuple):
    """Data as the kernels take it."""

    inputs: Floats
    targets: Floats
    """NaN where missing."""
    weights: Floats
    """Zero for a row that is run through but not scored."""
    likelihood: int
    """Its place in the registry."""


class Likelihood(ABC):
    """The static methods are compiled into the kernels."""

    name: ClassVar[str]
    task: ClassVar[Task]
    has_fixed_factor: ClassVar[bool] = False
    """Whether F is always the identity times the root of the row's weight."""

    @staticmethod
    @abstractmethod
    def row_loss(rows: WeightedRows, row: int, outputs: Floats, first: int, miss: Floats) -> float:
        """The weighted loss of the outputs that begin at `first`. Leaves its slope, before the
        row's weight, in `miss`."""

    @staticmethod
    @abstractmethod
    def factor_row(
        rows: WeightedRows, row: int, output: int, miss: Floats, factor: Floats
    ) -> float:
        """Writes one row of F to `factor` and returns its residual. The target is not missing."""

    @abstractmethod
    def count(self, scored: Floats) -> float:
        """The number of observations, from the total weight of each output's scored rows."""

    @abstractmethod
    def error(self, loss: float) -> float:
        """A summed loss as the error that users see."""

    @abstractmethod
    def errors(self, predicted: Floats, targets: Floats) -> Floats:
        """For each value of a prediction, a term whose mean is the mean error."""

    @abstractmethod
    def dispersion(self, loss: float, degrees_of_freedom: float) -> float:
        """The noise's variance, by which the loss must be divided to be a log-likelihood."""
