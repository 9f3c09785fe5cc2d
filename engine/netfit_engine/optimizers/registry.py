"""Every algorithm, by its name."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Union

from pydantic import Field

from netfit_engine.base.schema import Packed
from netfit_engine.optimizers import adam, backprop, levenberg_marquardt, quasi_newton
from netfit_engine.optimizers.interface import Optimizer

_ALL: tuple[type[Optimizer[Any]], ...] = (
    levenberg_marquardt.LevenbergMarquardt,
    quasi_newton.Bfgs,
    quasi_newton.LimitedBfgs,
    backprop.Backprop,
    adam.Adam,
)
ALGORITHMS = {optimizer.traits.name: optimizer for optimizer in _ALL}

if TYPE_CHECKING:
    AlgorithmName = str
    OptimizerState = Packed
else:
    AlgorithmName = Literal[tuple(ALGORITHMS)]
    _STATES = tuple(optimizer.traits.state for optimizer in _ALL)
    OptimizerState = Annotated[Union[_STATES], Field(discriminator="kind")]  # noqa: UP007
