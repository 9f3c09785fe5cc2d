"""What a user may ask for: the network, the training and the columns' roles."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, StrictBool, model_validator

from netfit_engine.fields import (
    Count,
    Delays,
    InputDelays,
    NonNegative,
    NumbersOnly,
    Options,
    Positive,
    Sizes,
    also,
    refusal,
)
from netfit_engine.network.graph import Activation
from netfit_engine.schema import Schema

HistoryMode = Literal["replay", "fit", "zero"]
Preset = Literal["pyrenn", "textbook"]


class Layered(Options):
    hidden: Sizes = Field(default=[10])
    """The size of each hidden layer; `[]` is a linear model."""
    activation: Activation | list[Activation] = "tanh"
    """For all hidden layers, or one for each."""
    output_activation: Activation = "linear"
    output_bias: StrictBool = True
    bypass: StrictBool = True
    """Adds a linear path to the output from everything that the first layer reads."""
    nn: list[Count] | None = Field(default=None, min_length=2, exclude=True)
    """pyrenn's `[inputs, hidden…, outputs]`, in place of `hidden`."""

    @model_validator(mode="before")
    @classmethod
    def _hidden_from_nn(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and isinstance(data.get("nn"), list)):
            return data
        if "hidden" in data:
            raise refusal("nn", "`hidden` and `nn` set the same option. Give only one of them.")
        return {**data, "hidden": data["nn"][1:-1]}

    @model_validator(mode="after")
    def _one_activation_for_each_layer(self) -> Self:
        if isinstance(self.activation, list) and len(self.activation) != len(self.hidden):
            raise refusal(
                "activation",
                f"`activation` has {len(self.activation)} entries and `hidden` has "
                f"{len(self.hidden)}. Give one name for all hidden layers, or one for each.",
            )
        return self


class Mlp(Layered):
    """A static network: each row is predicted from that row alone."""

    type: Literal["mlp"] = "mlp"


class Narx(Layered):
    """A network that reads delayed inputs, its own delayed outputs or its delayed layers."""

    type: Literal["narx"] = "narx"
    input_delays: InputDelays = Field(default=[0], validation_alias=also("input_delays", "dIn"))
    """The past inputs that are read; 0 is the current row. Also accepted as `dIn`."""
    output_delays: Delays = Field(default=[], validation_alias=also("output_delays", "dOut"))
    """The past outputs that are fed back. Also accepted as `dOut`."""
    internal_delays: Delays = Field(default=[], validation_alias=also("internal_delays", "dIntern"))
    """The delays from each layer to itself and to earlier ones. Also accepted as `dIntern`."""


class StateSpace(Schema):
    """A linear state-space model plus a tanh network that corrects its state and output."""

    type: Literal["state_space"] = "state_space"
    states: Count = 4
    hidden: Sizes = Field(default=[10])
    linear_input: StrictBool = False
    """Only the linear part reads the input, as with a force on a mass. It extrapolates better."""
    integrator: StrictBool = False
    """The network gives the output's change at each step. For a position, an angle or a level."""


class Auto(Schema):
    """The service picks the structure and the training."""

    type: Literal["auto"] = "auto"
    dynamic: StrictBool | None = None
    """Whether rows are time steps. By default, true only with a `time_column` or no inputs."""


Structure = Mlp | Narx | StateSpace
Network = Annotated[Structure | Auto, Field(discriminator="type")]


class Training(Options):
    algorithm: Literal["lm", "bfgs", "lbfgs", "backprop"] = "lm"
    max_iterations: Annotated[int, Field(ge=0, le=10**9), NumbersOnly] = Field(
        default=100, validation_alias=also("max_iterations", "k_max", "steps")
    )
    """For one run, counted across its stages. An iteration of `backprop` is an epoch. Also
    accepted as `k_max` or `steps`."""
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
    """For `backprop`; by default it is chosen, and lowered, to be stable. Also accepted as
    `rate`."""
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
    """The columns to predict. Pairs, matrices and an initial model imply them."""
    task: Literal["regression", "classification"] | None = None
    """By default a text target is classified and a numeric one is regressed."""
    network: Network = Auto()
    training: Training = Training()
    preset: Preset | None = None
    """Switches every default to that source's behaviour."""
    search: dict[str, list[JsonValue]] | None = None
    """Values to try in every combination, such as `{"network.hidden": [[5], [10], [20]]}`."""

    @model_validator(mode="before")
    @classmethod
    def _imply_network_type(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        network, search = data.get("network", {}), data.get("search")
        if not isinstance(network, dict) or "type" in network:
            return data
        paths = search if isinstance(search, dict) else {}
        fields = {*network, *(str(path).removeprefix("network.") for path in paths)}
        if "network" not in data and not fields & {"states", *Narx.names()}:
            return data
        return {**data, "network": {**network, "type": _implied_type(fields, data.get("preset"))}}


def _implied_type(fields: set[str], preset: object) -> str:
    """The simplest type of network that has the given fields."""
    if "states" in fields:
        return "state_space"
    if preset == "pyrenn" or fields & (Narx.names().keys() - Mlp.names().keys()):
        return "narx"
    return "mlp" if preset or fields & Mlp.names().keys() else "auto"
