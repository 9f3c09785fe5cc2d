"""What a user may ask for: the network, the training and the columns' roles."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from engine.network.graph import Activation
from engine.schema import Schema

HistoryMode = Literal["replay", "fit", "zero"]


class Layered(Schema):
    hidden: list[PositiveInt] = Field(default=[10])
    """The size of each hidden layer; `[]` is a linear model."""
    activation: Activation | list[Activation] = "tanh"
    """For all hidden layers, or one for each."""
    output_activation: Activation = "linear"
    output_bias: bool = True
    bypass: bool = True
    """Adds a linear path to the output from everything that the first layer reads."""


class Mlp(Layered):
    """A static network: each row is predicted from that row alone."""

    type: Literal["mlp"] = "mlp"


class Narx(Layered):
    """A network that reads delayed inputs, its own delayed outputs or its delayed layers."""

    type: Literal["narx"] = "narx"
    input_delays: list[NonNegativeInt] = Field(default=[0])
    output_delays: list[PositiveInt] = Field(default=[])
    internal_delays: list[PositiveInt] = Field(default=[])


class StateSpace(Schema):
    """A linear state-space model plus a tanh network that corrects its state and output."""

    type: Literal["state_space"] = "state_space"
    states: PositiveInt = 4
    hidden: list[PositiveInt] = Field(default=[10])


class Auto(Schema):
    """The service picks the structure and the training."""

    type: Literal["auto"] = "auto"
    dynamic: bool | None = None
    """Whether rows are time steps. By default, true only with a `time_column` or no inputs."""


Structure = Mlp | Narx | StateSpace
Network = Annotated[Structure | Auto, Field(discriminator="type")]


class Training(Schema):
    algorithm: Literal["lm", "bfgs", "lbfgs", "backprop"] = "lm"
    max_iterations: NonNegativeInt = 100
    """For one run, counted across its stages. An iteration of `backprop` is an epoch."""
    error_goal: NonNegativeFloat = 1e-10
    """Stop at this error of the scaled targets."""
    error_measure: Literal["mean", "sum"] = "mean"
    """Whether the history and `error_goal` use the mean or the sum of the squared errors."""
    min_change: NonNegativeFloat | None = None
    """Stop after five steps in a row that change the error by less. By default it is relative."""
    max_seconds: PositiveFloat | None = None
    """Counted from the job's start. 60 for `auto`."""
    horizon: PositiveInt | None = None
    """The number of steps ahead that a dynamic model is judged on; by default, a free run."""
    seed: int = Field(default=0, ge=0, le=2**63 - 1)
    restarts: int | None = Field(default=None, ge=1, le=100)
    """The number of runs, each from its own random weights. By default it suits the job's size."""
    ensemble: bool = True
    """Average the good runs of a static network; otherwise keep the best one."""
    regularization: Literal["bayesian"] | NonNegativeFloat = "bayesian"
    """Penalties chosen by the evidence, or a fixed factor on the sum of squared weights."""
    validation: float = Field(default=0.0, ge=0.0, le=0.5)
    """The share of rows held out for early stopping and for prediction intervals."""
    patience: PositiveInt = 20
    """Stop after this many iterations with no better validation error."""
    damping: PositiveFloat | None = None
    """LM's first damping; by default it follows the curvature."""
    damping_factor: float | None = Field(default=None, gt=1.0)
    """LM divides or multiplies the damping by this; by default it adapts by the gain ratio."""
    learning_rate: PositiveFloat | None = None
    """For `backprop`; by default it is chosen, and lowered, to be stable."""
    momentum: float = Field(default=0.5, ge=0.0, lt=1.0)
    momentum_on: Literal["velocity", "previous_change"] = "velocity"
    """Whether momentum multiplies a running velocity or the previous raw change."""
    truncation: PositiveInt = 32
    """The steps in each stretch of truncated backpropagation through time."""
    scaling: Literal["standard", "max", "none"] = "standard"
    """Centre and divide by the standard deviation; divide by max(max|x|, 1); or leave as is."""
    initialization: Literal["scaled", "uniform"] = "scaled"
    """Weights sized to each layer with a fitted linear part, or uniform in ±0.5."""
    history: Literal["measured", "zero"] = "measured"
    """`measured` starts each sequence from its first rows and fits one step ahead before closing
    the loop. `zero` takes everything before the first row as zero and trains in closed loop."""


class ColumnRoles(Schema):
    """Columns that describe the rows and are neither inputs nor targets."""

    sequence_column: str | None = None
    """A new sequence starts wherever this column changes."""
    weight_column: str | None = None
    """Each row's weight in the error."""
    time_column: str | None = None
    """The time of each row; steps must be even."""


class FitRequest(Schema):
    inputs: list[str] | None = None
    """By default the other columns, less timestamps and index columns. `[]` is a plain series."""
    targets: list[str] | None = None
    task: Literal["regression", "classification"] | None = None
    """By default a text target is classified and a numeric one is regressed."""
    network: Network = Auto()
    training: Training = Training()
    preset: Literal["pyrenn", "textbook"] | None = None
    """Switches every default to that source's behaviour."""
    search: dict[str, list[JsonValue]] | None = None
    """Values to try in every combination, such as `{"network.hidden": [[5], [10], [20]]}`."""
