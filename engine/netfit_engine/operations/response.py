"""What one input does to the targets: a step response or, for a static model, a curve."""

from contextlib import suppress
from dataclasses import dataclass
from math import floor, log10
from typing import Annotated, Any

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, json_pointer
from netfit_engine.base.fields import bulk
from netfit_engine.data.encoding import CategoryCoding, Coding, NumberCoding, listing, usual_value
from netfit_engine.model.model import Label, Model, labels_of
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import History, Prediction, Query, State
from netfit_engine.operations.requests import ResponseRequest

MOST_STEPS = 65_536
CURVE_ROWS = 201
_FIRST_STEPS = 256
_FEWEST_STEPS = 20
_SETTLED = 0.02
_ENDED = 0.001
"""The share of its peak by which a response still moves in the last half of a finished run."""
_FAR = 10.0
"""A target that moves by this many times its training range is taken never to come to rest."""

_Matrix = Annotated[Floats, bulk(list[list[float]])]


@dataclass
class StepFigures:
    """Times are in the unit of `times`."""

    gain: float | None
    """Null for a step between categories."""
    rise_time: float
    """From 10% to 90% of the change."""
    settling_time: float
    """Until it stays within 2% of the change."""
    overshoot: float
    """As a share of the change."""


@dataclass(kw_only=True)
class InputResponse:
    model: str
    input: str
    between: list[Label]
    at: dict[str, Label]
    """The other inputs."""
    outputs: _Matrix
    """A row for each of `values` or `times`, as from `predict`."""
    unfamiliar: list[int]
    notices: list[str]
    values: list[Label] | None = None
    """Of a static model: the input in each row."""
    lower: _Matrix | None = None
    upper: _Matrix | None = None
    times: Annotated[Floats, bulk(list[float])] | None = None
    """Of a dynamic model: the time since the step, in the unit of the model's `step` if that is a
    number, and otherwise in steps. The first row comes before it."""
    without_step: _Matrix | None = None
    """The outputs if the input had stayed."""
    from_rest: bool | None = None
    """If not, the model has no rest point near its data, and starts from its usual outputs."""
    figures: dict[str, StepFigures | None] | None = None
    """By target. Null for one that does not come to rest at a new level."""


@np.errstate(all="ignore")
def respond(predictor: Predictor, request: ResponseRequest) -> InputResponse:
    predictor = predictor.at_any_time()
    model, names = predictor.model, predictor.inputs.names
    if not names:
        raise InvalidInput("This model has no input, and so no response to one.")
    asked = {"/input": request.input or names[0]}
    asked |= {json_pointer(["at", name]): name for name in request.at}
    for pointer, name in asked.items():
        if name not in names:
            message = f"The model has no input {listing([name])}. Choose from {listing(names)}."
            raise InvalidInput(message, pointer)
    coding = model.inputs[names.index(asked["/input"])]
    at = {other.name: usual_value(other) for other in model.inputs} | request.at
    between = request.between or _default_levels(coding, is_step=model.is_dynamic)
    for place, level in enumerate(between):
        _check_values(predictor, at | {coding.name: level}, coding.name, place)
    del at[coding.name]
    fields: dict[str, Any] = {"input": coding.name, "between": between, "at": at}
    if model.is_dynamic:
        if request.interval:
            raise InvalidInput("A step response has no `interval`. Remove it.", "/interval")
        before, after = (at | {coding.name: level} for level in between)
        fields |= _step(predictor, before, after, coding)
    else:
        fields |= _curve(predictor, at, coding, between, request.interval)
    return InputResponse(model=predictor.model_id, **fields)


def _check_values(predictor: Predictor, row: dict[str, Label], moved: str, place: int) -> None:
    """So that an error points at the request's own field."""
    try:
        predictor.inputs.encode([row], "")
    except InvalidInput as error:
        is_moved = error.pointer == json_pointer([0, moved])
        pointer = f"/between/{place}" if is_moved else "/at" + error.pointer.removeprefix("/0")
        message = str(error).replace(f" at {error.pointer}", "")
        raise InvalidInput(message, pointer) from None


def _range(coding: NumberCoding) -> tuple[float, float]:
    if coding.min is None or coding.max is None:
        return coding.offset - coding.scale, coding.offset + coding.scale
    return coding.min, coding.max


def _default_levels(coding: Coding, *, is_step: bool) -> list[Label]:
    """A curve spans the training range. A step goes from the usual value halfway to the range's
    farther end; or all the way if it starts at the other, as a switch does."""
    usual = usual_value(coding)
    if isinstance(coding, CategoryCoding):
        return [usual, next((label for label in labels_of(coding) if label != usual), usual)]
    low, high = _range(coding)
    if not is_step or low == high:
        return [low, high]
    start = float(usual)
    end = high if high - start >= start - low else low
    if start not in (low, high):
        end = round((start + end) / 2, 2 - floor(log10(high - low)))
    return [start, end]


def _curve(
    predictor: Predictor,
    at: dict[str, Label],
    coding: Coding,
    between: list[Label],
    interval: float | None,
) -> dict[str, Any]:
    if isinstance(coding, CategoryCoding):
        values = labels_of(coding)
    else:
        low, high = sorted(map(float, between))
        values = np.linspace(low, high, CURVE_ROWS).tolist()
    rows = [at | {coding.name: value} for value in values]
    run = predictor.predict(Query(rows, interval=interval))
    return {
        "values": values,
        "outputs": run.outputs,
        "lower": run.lower,
        "upper": run.upper,
        "unfamiliar": run.unfamiliar or [],
        "notices": predictor.range_notices(predictor.inputs.encode(rows, "")),
    }


def _step(
    predictor: Predictor, before: dict[str, Label], after: dict[str, Label], coding: Coding
) -> dict[str, Any]:
    """The change is counted from a run with no step, since a model that is not at rest drifts."""
    model = predictor.model
    low, high = _target_ranges(model)
    span = high - low
    first, from_rest = _start(predictor, before, low - span, high + span)
    stepped, held = _Run(predictor, first, after), _Run(predictor, first, before)
    steps = max(_FIRST_STEPS, 4 * max(member.plant.memory for member in model.members))
    while True:
        change = stepped.extended(steps) - held.extended(steps)
        peak = np.abs(change).max(axis=0)
        is_far = peak > _FAR * span
        has_ended = np.ptp(change[steps // 2 :], axis=0) <= _ENDED * peak
        if (has_ended | is_far).all() or 2 * steps > MOST_STEPS:
            break
        steps *= 2

    unit = model.clock.step if isinstance(model.clock.step, float) else 1.0
    size = None
    if isinstance(coding, NumberCoding):
        size = float(after[coding.name]) - float(before[coding.name])
    figures: list[StepFigures | None] = []
    shown = _FEWEST_STEPS
    for column, own in enumerate(change[1:].T):
        if has_ended[column] and not is_far[column]:
            is_lasting = abs(own[-1]) > _SETTLED * peak[column]
            figures.append(_figures(own, size, unit) if is_lasting else None)
            reference = abs(own[-1]) if is_lasting else peak[column]
            shown = max(shown, 2 * _settling_steps(own, reference))
        else:
            figures.append(None)
            is_out = np.abs(own) > span[column]
            shown = max(shown, int(is_out.argmax()) if is_out.any() else steps)
    rows = min(shown, steps) + 1
    signals = predictor.inputs.encode([before, after], "")
    by_target = None if model.classes else dict(zip(predictor.targets.names, figures, strict=True))
    return {
        "times": (np.arange(rows) - 1) * unit,
        "outputs": stepped.outputs[:rows],
        "without_step": held.outputs[:rows],
        "from_rest": from_rest,
        "figures": by_target,
        "unfamiliar": [row for row in stepped.unfamiliar if row < rows],
        "notices": predictor.range_notices(signals),
    }


def _target_ranges(model: Model) -> tuple[Floats, Floats]:
    numeric = [_range(coding) for coding in model.targets if isinstance(coding, NumberCoding)]
    low, high = np.array(numeric or [(0.0, 1.0)] * len(model.classes or ())).T
    return low, high


def _start(
    predictor: Predictor, row: dict[str, Label], low: Floats, high: Floats
) -> tuple[Prediction, bool]:
    """The row before the step, and whether the model is at rest in it."""
    model = predictor.model
    with suppress(InvalidInput):
        first = predictor.predict(Query([row], initial="steady"))
        is_known = all(getattr(coding, "min", None) is not None for coding in model.targets)
        if not is_known or ((low <= first.outputs) & (first.outputs <= high)).all():
            return first, True
    rows = max(model.min_history, 1)
    outputs = {coding.name: usual_value(coding) for coding in model.targets}
    return predictor.predict(Query([row], history=History([row] * rows, [outputs] * rows))), False


class _Run:
    """Follows on from a first row, under inputs that are held."""

    def __init__(self, predictor: Predictor, first: Prediction, row: dict[str, Label]) -> None:
        self._predictor, self._row = predictor, row
        self._state: State | None = first.state
        self.outputs, self.unfamiliar = first.outputs, list(first.unfamiliar or ())

    def extended(self, steps: int) -> Floats:
        """The outputs of the first row and of this many after it."""
        done = len(self.outputs)
        run = self._predictor.predict(Query([self._row] * (steps + 1 - done), state=self._state))
        self.unfamiliar += [done + row for row in run.unfamiliar or ()]
        self._state, self.outputs = run.state, np.vstack([self.outputs, run.outputs])
        return self.outputs


def _settling_steps(change: Floats, reference: float) -> int:
    unsettled = np.flatnonzero(np.abs(change - change[-1]) > _SETTLED * reference)
    return int(unsettled[-1]) + 1 if len(unsettled) else 0


def _figures(change: Floats, size: float | None, unit: float) -> StepFigures:
    shares = change / change[-1]
    return StepFigures(
        gain=float(change[-1] / size) if size else None,
        rise_time=int((shares >= 0.9).argmax() - (shares >= 0.1).argmax()) * unit,
        settling_time=_settling_steps(shares, 1.0) * unit,
        overshoot=float(shares.max() - 1),
    )
