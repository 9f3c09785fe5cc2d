"""What optimize, control and linearize give."""

from netfit_engine.base.schema import Schema
from netfit_engine.model.model import Label, SteadyGains
from netfit_engine.model.query import State

_Matrix = list[list[float]]


class Optimum(Schema):
    model: str
    inputs: dict[str, Label]
    outputs: dict[str, float]
    lower: dict[str, float] | None = None
    upper: dict[str, float] | None = None
    notices: list[str] | None = None


class ControlPlan(Schema):
    model: str
    inputs: list[list[Label]]
    """A row for each step, with every input in the model's order. Apply the first."""
    outputs: _Matrix
    """What those are expected to give, with the disturbances that were measured carried on."""
    state_before: State
    """After the history. Send it with the next step's measurements."""
    cost: float
    move_penalty: dict[str, float]
    """As it was used."""
    lower: _Matrix | None = None
    upper: _Matrix | None = None
    times: list[float | str | None] | None = None
    unfamiliar: list[int] | None = None
    """The steps, counted from 0, that are unlike the training data."""
    notices: list[str] | None = None


class FrequencyResponse(Schema):
    frequencies: list[float]
    """In cycles per `time_unit`."""
    magnitude: list[list[list[float | None]]]
    """By output, input and frequency, in the output's unit for one of the input's."""
    phase: list[list[list[float | None]]]
    """In degrees, unwrapped."""


class LinearModel(Schema):
    """x' = A x + B u and y = C x + D u, in deviations from `inputs` and `outputs`."""

    model: str
    inputs: dict[str, Label]
    outputs: dict[str, float]
    input_names: list[str]
    """The inputs that are numbers."""
    output_names: list[str]
    A: _Matrix
    B: _Matrix
    C: _Matrix
    D: _Matrix
    step: float
    """1 for a model with no clock, or one that counts in a calendar's steps."""
    time_unit: str | None
    poles: _Matrix
    """Each as its real and imaginary part, the largest first."""
    steady_gain: SteadyGains
    frequency_response: FrequencyResponse
    notices: list[str] | None = None
