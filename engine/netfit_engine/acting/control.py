"""A dynamic model's next moves. Nothing is kept between plans but what follows from the model."""

from collections.abc import Iterator
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

import numpy as np

from netfit_engine.acting import offsets
from netfit_engine.acting.columns import (
    Limits,
    check_size,
    labelled,
    leaves_range,
    output_spreads,
    rows_of,
    signals_of,
)
from netfit_engine.acting.forecast import Forecast, constant_slopes
from netfit_engine.acting.moves import Goals, Means, Plan, Problem
from netfit_engine.acting.requests import ControlRequest
from netfit_engine.acting.responses import LONGEST_DEFAULT, Responses
from netfit_engine.acting.terms import Terms
from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.numerics import numerics
from netfit_engine.data.encoding import CategoryCoding, NumberCoding, spans
from netfit_engine.model.course import Course
from netfit_engine.model.intervals import error_sizes, spread
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Prediction, Query, State
from netfit_engine.model.start import Past, sendable
from netfit_engine.model.warnings import model_warnings

FIRMNESS = 1_000.0
"""How much more a limit weighs than the heaviest setpoint."""
_BROKEN = 0.02
"""In spreads. A limit is soft, so it always gives a little."""
_FEWEST_ROWS = 30
_SMALL = 80

_controllers: WeakKeyDictionary[Predictor, "Controller"] = WeakKeyDictionary()


def control(predictor: Predictor, request: ControlRequest) -> dict[str, object]:
    """The reply, for orjson with `OPT_SERIALIZE_NUMPY`."""
    terms = Terms(predictor, request)
    if predictor not in _controllers:
        _controllers[predictor] = Controller(predictor)
    # Limiting BLAS's threads takes a fifth of a small plan's time, and it would use only one.
    size = (terms.horizon or LONGEST_DEFAULT) * len(terms.free) + predictor.model.state_size
    with numerics() if size > _SMALL else np.errstate(all="ignore"):
        return _controllers[predictor].reply(terms, request)


class Controller:
    """It may be shared between threads."""

    def __init__(self, predictor: Predictor) -> None:
        model, self._is_blind = offsets.with_lasting_disturbances(predictor.model)
        self._model = model
        self._predictor = Predictor(model, predictor.model_id, predictor.limits)
        self._inputs, self._targets = predictor.inputs, predictor.targets
        self._spreads, self._warnings = output_spreads(model), model_warnings(model)
        self._per_spread = np.square(self._targets.scale / self._spreads)
        self._places = np.array([span.start for span in spans(model.inputs)])
        self._has_categories = any(isinstance(x, CategoryCoding) for x in model.inputs)
        self._responses = lru_cache(maxsize=4)(partial(Responses, model))
        self._constant_slopes = lru_cache(maxsize=4)(partial(constant_slopes, model))

    def reply(self, terms: Terms, request: ControlRequest) -> dict[str, object]:
        responses, notices = self._responses(terms.free, terms.aimed), list(self._warnings)
        horizon = terms.horizon or responses.horizon
        terms.check_size(horizon)
        if horizon < responses.shortest_horizon:
            notices.append(
                f"The inputs take {responses.shortest_horizon} steps to move the targets the way "
                "that they will go, so this plan is of little use. Raise `horizon`."
            )
        course, past = self._setting_out(request, horizon, notices)
        assert past.tail.inputs is not None
        last = rows_of(self._model.inputs, past.tail.inputs[None])[0]
        rows, signals, free = terms.rows(last, horizon), course.inputs, list(terms.free)
        own = signals[:, : len(self._inputs.scale)]
        own[:] = signals_of(self._inputs, rows)
        check_size(own, "/fixed" if terms.fixed else "/history")
        keeps_misses = self._is_blind | responses.is_slow
        start = offsets.start_of(self._model, past, request.state, keeps_misses, signals)

        places = self._places[free]
        slopes = self._constant_slopes(horizon, tuple(places.tolist()))
        forecast = Forecast(self._model, start.state, signals, places, start.biases, slopes)
        penalties = terms.move_penalties(responses.move_penalty(horizon))
        bounds = terms.bounds(last[free])
        plan = self._problem(forecast, terms, responses, last[free], bounds, penalties).solved()
        planned = plan.inputs.reshape(horizon, -1) * self._inputs.scale[places]
        planned += self._inputs.offset[places]
        rows[:, free] = _exactly_within(planned, bounds, last[free], terms)

        prediction = self._prediction(plan, forecast, request.interval, notices)
        before = State(self._predictor.model_id, sendable(start.state), misses=start.misses)
        course.before.write_into(before)
        notices += self._notices(terms, rows, prediction.outputs)
        prediction.state_before, prediction.times = before, course.sent.times
        prediction.notices = notices or None
        written = (
            [labelled(self._model.inputs, x) for x in rows.tolist()]
            if self._has_categories
            else rows
        )
        return prediction.reply() | {
            "inputs": written,
            "cost": plan.cost,
            "move_penalty": dict(zip(terms.names, penalties.tolist(), strict=True)),
        }

    def _setting_out(
        self, request: ControlRequest, horizon: int, notices: list[str]
    ) -> tuple[Course, Past]:
        """The course has the steps' times, and rows that are yet to be filled in."""
        if request.history is None and request.state is None:
            raise InvalidInput(
                "A plan starts from where the plant is now. Give a history of at least "
                f"{max(self._model.min_history, 1)} measured rows, or the last plan's state.",
                "/history",
            )
        query = Query(history=request.history, state=request.state, start=request.start)
        predictor, rows = self._predictor, np.zeros((horizon, len(self._inputs.scale)))
        course, past = predictor.course_for(rows, query, notices, self._model.clock)
        if len(course.inputs) != horizon:
            raise InvalidInput(
                "`start` is not the step after the `history` or `state`. Remove it, or give the "
                "rows between as `history`.",
                "/start",
            )
        if past.tail.inputs is None:
            raise InvalidInput(
                "A plan moves on from the last inputs, and this `state` has none. Give one that "
                "comes after a row, or a row of `history`.",
                "/state",
            )
        if past.measured and request.state is None and len(past.measured.inputs) < _FEWEST_ROWS:
            notices.append(
                f"Fewer than {_FEWEST_ROWS} rows of `history` hardly show the disturbances. In a "
                "loop, give more, or send each plan's `state_before` back as `state`."
            )
        return course, past

    def _problem(
        self,
        forecast: Forecast,
        terms: Terms,
        responses: Responses,
        last: Floats,
        bounds: Floats,
        penalties: Floats,
    ) -> Problem:
        offset, scale = self._inputs.offset[forecast.free], self._inputs.scale[forecast.free]
        targets, weights = self._targets, terms.weights()
        setpoints = terms.setpoints(len(forecast.inputs), self._spreads)
        limits = None
        if terms.limits:
            limits = Limits(*((end - targets.offset) / targets.scale for end in terms.limits))
        goals = Goals(
            (setpoints - targets.offset) / targets.scale,
            weights * self._per_spread,
            limits,
            FIRMNESS * (weights.max() or 1.0) * self._per_spread,
            responses.shortest_horizon - 1,
        )
        low, high = (bounds - offset) / scale
        means = Means(
            (last - offset) / scale,
            penalties * np.square(scale / terms.spreads),
            low,
            high,
            terms.max_changes / scale if terms.has_max_change else None,
        )
        return Problem(forecast, goals, means)

    def _prediction(
        self, plan: Plan, forecast: Forecast, level: float | None, notices: list[str]
    ) -> Prediction:
        model, outputs = self._model, plan.outputs.reshape(len(forecast.inputs), -1)
        prediction = Prediction(self._predictor.model_id, self._targets.decode(outputs))
        if model.domain:
            prediction.novelty = model.domain.novelty(forecast.signals(plan.inputs), outputs)
            prediction.unfamiliar = (prediction.novelty > 1.0).nonzero()[0].tolist() or None
        if prediction.unfamiliar:  # in the same words at every step of a loop
            notices.append("Some steps are unlike the training data, so trust the plan less.")
        if level is not None:
            spreads = spread(model, forecast.run(plan.inputs)[1])
            prediction.error_sizes = error_sizes(model, spreads, forecast.state, prediction.novelty)
            self._predictor.add_interval(prediction, level, notices)
        return prediction

    def _notices(self, terms: Terms, rows: Floats, outputs: Floats) -> Iterator[str]:
        ranges = zip(self._model.inputs, rows.min(axis=0), rows.max(axis=0), strict=True)
        for coding, low, high in ranges:
            if isinstance(coding, NumberCoding) and leaves_range(coding, low, high):
                yield f"{coding.name!r} leaves its training range, where the model extrapolates."
        for name in terms.held_back(rows[-1, list(terms.free)]):
            yield (
                f"The plan ends with {name!r} at the end of its training range, and may miss its "
                "setpoints. Give `bounds` if it may go further."
            )
        if terms.limits:
            excess = np.abs(terms.limits.excess(outputs)).max(axis=0) / self._spreads
            for place in np.flatnonzero(excess > _BROKEN):
                yield f"The plan cannot keep {self._targets.names[place]!r} within its limits."


def _exactly_within(rows: Floats, bounds: Floats, last: Floats, terms: Terms) -> Floats:
    """Without what the solver's tolerance and the scaling have added."""
    if terms.has_max_change:
        most = terms.max_changes
        for row in rows:
            last = row[:] = np.minimum(np.maximum(row, last - most), last + most)
    (low, high), rounding = bounds, 1e-12 * terms.spreads
    return np.where(rows < low + rounding, low, np.where(rows > high - rounding, high, rows))
