"""The options of training."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, model_validator

from netfit_engine.base.fields import (
    Count,
    NonNegative,
    NumbersOnly,
    Options,
    Positive,
    also,
    refusal,
)
from netfit_engine.base.schema import Packed
from netfit_engine.likelihoods.registry import LossName
from netfit_engine.optimizers.interface import Optimizer
from netfit_engine.optimizers.registry import ALGORITHMS, AlgorithmName

Iterations = Annotated[int, Field(ge=0, le=10**9), NumbersOnly]


class Training(Options):
    algorithm: AlgorithmName = "lm"
    loss: LossName = "auto"
    """`squared` takes every reading as it is. `robust` first leaves out spikes and frozen readings,
    and `auto` only those that no real tail or peak explains. A classifier has `cross_entropy`."""
    noise: Literal["auto", "white", "colored"] = "auto"
    """`colored` trains a model of the disturbances with a dynamic network. `auto` does so under
    feedback or drift."""
    max_iterations: Iterations | None = Field(
        default=None, validation_alias=also("max_iterations", "k_max", "steps")
    )
    """For one run, counted across its stages: 100, or as many as `auto` sees fit. An iteration of
    `backprop` or `adam` is an epoch. Also accepted as `k_max` or `steps`."""
    error_goal: NonNegative = Field(default=1e-10, validation_alias=also("error_goal", "E_stop"))
    """Stop at this error of the scaled targets. Also accepted as `E_stop`, which is a sum."""
    error_measure: Literal["mean", "sum"] = "mean"
    """Whether the history and `error_goal` use the mean or the sum of the squared errors."""
    min_change: NonNegative | None = None
    """Stop after five steps in a row that change the error by less. By default it is relative."""
    max_seconds: Positive | None = None
    """Counted from the job's start. 60 for `auto`."""
    horizon: Count | None = None
    """The number of steps ahead that a dynamic model is judged on; by default, a free run."""
    seed: Annotated[int, Field(ge=0, le=2**63 - 1), NumbersOnly] = 0
    restarts: Annotated[int, Field(ge=1, le=100), NumbersOnly] | None = None
    """The number of runs, each from its own random weights. By default it suits the job's size."""
    ensemble: StrictBool = True
    """Average the good runs of a static network; otherwise keep the best one."""
    regularization: Literal["bayesian"] | NonNegative = "bayesian"
    """Penalties chosen by the evidence, or a fixed factor on the sum of squared weights."""
    validation: Annotated[float, Field(ge=0.0, le=0.5), NumbersOnly] = 0.0
    """The share of rows held out for early stopping and for prediction intervals."""
    patience: Count = 20
    """Stop after this many iterations with no better validation error."""
    damping: Positive | None = Field(default=None, validation_alias=also("damping", "dampfac"))
    """LM's first damping; by default it follows the curvature. Also accepted as `dampfac`."""
    damping_factor: Annotated[float, Field(gt=1.0), NumbersOnly] | None = Field(
        default=None, validation_alias=also("damping_factor", "dampconst")
    )
    """LM divides or multiplies the damping by this; by default it adapts by the gain ratio.
    Also accepted as `dampconst`."""
    learning_rate: Positive | None = Field(
        default=None, validation_alias=also("learning_rate", "rate")
    )
    """For `backprop` and `adam`; by default it is chosen to be stable. Also accepted as `rate`."""
    batch_size: Count | None = None
    """The most rows in a minibatch of `adam`: by default twice the root of all rows, up to 256."""
    momentum: Annotated[float, Field(ge=0.0, lt=1.0), NumbersOnly] = 0.5
    """For `backprop`."""
    momentum_on: Literal["velocity", "previous_change"] = "velocity"
    """Whether momentum multiplies a running velocity or the previous raw change."""
    truncation: Count = 16
    """The steps in each stretch of truncated backpropagation through time."""
    scaling: Literal["standard", "max", "none"] = "standard"
    """Centre and divide by the standard deviation; divide by max(max|x|, 1); or leave as is."""
    initialization: Literal["scaled", "uniform"] = "scaled"
    """Weights sized to each layer with a fitted linear part, or uniform in ±0.5."""
    history: Literal["measured", "zero"] = "measured"
    """`measured` starts each sequence from its first rows and fits one step ahead before closing
    the loop. `zero` takes everything before the first row as zero and trains in closed loop."""

    @model_validator(mode="before")
    @classmethod
    def _e_stop_is_a_sum(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and "E_stop" in data):
            return data
        if data.get("error_measure") == "mean":
            raise refusal("E_stop", "`E_stop` is always a sum. For the mean, use `error_goal`.")
        return {"error_measure": "sum", **data}

    def measured(self, mean_error: float, count: float) -> float:
        """An error over `count` values, in the measure that was asked for."""
        return mean_error * count if self.error_measure == "sum" else mean_error

    def filled(self, **changes: object) -> "FilledTraining":
        options = dict(self) | changes
        return FilledTraining.model_validate({k: v for k, v in options.items() if v is not None})


class FilledTraining(Training):
    """With the numbers that a run needs."""

    max_iterations: Iterations = 100
    restarts: int = 1

    def optimizer(self) -> Optimizer[Any]:
        algorithm = ALGORITHMS[self.algorithm]
        return algorithm(**{name: getattr(self, name) for name in algorithm.option_names()})


class Tuning(Packed):
    """What `auto` varies beyond a request's options."""

    gain: float = 1.0
    """Scales the first hidden weights."""
    penalty_scale: float = 1.0
    """Scales the penalties that the evidence sets."""
    untrained: bool = False
    """It stays at its first weights, which least squares gives a linear network."""
    white_noise: bool = False
    """It has no model of the disturbance, though the record seems to drift."""
