"""Predictions in the user's units."""

from dataclasses import replace
from math import ceil

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import Diverged, InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.calendar import MeanCalendar
from netfit_engine.data.clock import Clock, evenly
from netfit_engine.dynamics.interface import Simulation
from netfit_engine.model.coder import Coder
from netfit_engine.model.course import (
    Course,
    Signals,
    counted_from,
    course_of,
    times_of,
    with_calendar,
)
from netfit_engine.model.ensemble import combined, joint_state, run_members
from netfit_engine.model.intervals import error_sizes, spread
from netfit_engine.model.model import Model
from netfit_engine.model.query import Prediction, Query, Signal, State, check_numbers, row_ranges
from netfit_engine.model.start import Past, Starter, sendable

_MOST_NOTICES = 10


def name_unfamiliar(prediction: Prediction, notices: list[str], first_row: int = 0) -> None:
    """`first_row` is the number, among the rows that were sent, of the first one predicted."""
    novelty = prediction.novelty
    if novelty is None or not len(rows := (novelty > 1.0).nonzero()[0]):
        return
    prediction.unfamiliar = numbers = (rows + first_row).tolist()
    notices.append(
        f"Unfamiliar rows, counted from 0: {row_ranges(numbers, 10)} ({len(rows):,} of "
        f"{len(novelty) + first_row:,}). The training data had few or none like them, so do not "
        "trust their predictions."
    )


def for_rows(
    prediction: Prediction, course: Course, notices: list[str], first_row: int = 0
) -> Prediction:
    """From a prediction of all the course's steps, the one for the rows that were sent."""
    if prediction.state is not None:
        course.before.write_into(prediction.state_before)
        course.tail(len(course.inputs)).write_into(prediction.state)
    if (steps := course.row_steps()) is not None:
        prediction = prediction.at_steps(steps)
        if unplaced := int((steps < 0).sum()):
            notices.append(f"{unplaced:,} rows fall on no new step, and so have no prediction.")
    prediction.times = course.sent.times
    name_unfamiliar(prediction, notices, first_row)
    prediction.notices = notices or None
    return prediction


class Predictor:
    """A model made ready to answer. It may be shared between threads."""

    def __init__(self, model: Model, model_id: str, limits: Limits) -> None:
        self.model, self.model_id, self.limits = model, model_id, limits
        self.inputs, self.targets = Coder(model.inputs, limits), Coder(model.targets, limits)
        self.starter = Starter(model, model_id, self.inputs, self.targets, limits)
        self._is_timeless = not (model.is_dynamic or model.calendar or model.clock.time_column)

    def at_any_time(self) -> "Predictor":
        """For a question about the inputs alone: a calendar stays at its mean."""
        if self.model.calendar is None:
            return self
        model = replace(self.model, calendar=MeanCalendar(**dict(self.model.calendar)))
        return Predictor(model, self.model_id, self.limits)

    @np.errstate(all="ignore")
    def predict(self, query: Query, clock: Clock | None = None) -> Prediction:
        """Raises InvalidInput, StateMismatch or Diverged. `clock` stands in for the model's."""
        notices: list[str] = []
        asks_of_time = clock or query.times or query.state or query.start is not None
        if self._is_timeless and not asks_of_time and query.warmup is None:
            course, inputs, before = None, self._input_signals(query, notices), None
        else:
            course, before = self.setting_out(query, notices, clock)
            inputs = course.inputs
        prediction = self.run(inputs, before, query)
        if query.interval is not None:
            self.add_interval(prediction, query.interval, notices)
        if course is not None:
            return for_rows(prediction, course, notices, query.warmup or 0)
        name_unfamiliar(prediction, notices)
        prediction.notices = notices or None
        return prediction

    def setting_out(
        self, query: Query, notices: list[str], clock: Clock | None = None
    ) -> tuple[Course, Floats | None]:
        """The query's rows as one unbroken run of steps, and the joint state before it."""
        if query.warmup is not None:
            query = self.starter.with_history(query)
        clock = clock or self.model.clock
        if query.max_hold is not None:
            clock = clock.replace(max_hold=query.max_hold)
        course, past = self.course_for(self._input_signals(query, notices), query, notices, clock)
        return course, self.starter.state_for(query, past, course.inputs, notices)

    def course_for(
        self, inputs: Floats, query: Query, notices: list[str], clock: Clock
    ) -> tuple[Course, Past]:
        """For rows of signals, which follow the query's past."""
        model = self.model
        try:
            times = query.times or times_of(query.inputs, clock, "/inputs")
        except InvalidInput:
            if model.is_dynamic or model.calendar:
                raise
            times = None  # a static model only repeats them
        if query.start is not None:
            times = counted_from(query.start, len(inputs), clock, times)
        past = self.starter.past_of(query, clock, notices, times)
        sent = Signals(inputs, None, times)
        if not model.is_dynamic:
            return Course(with_calendar(model, inputs, times), None, [], sent, past.tail), past
        course = course_of(model, clock, sent, past.tail, notices)
        if course.grid:
            course.refuse_break("/inputs")
            self.check_rows(len(course.inputs), "/inputs")
        return course, past

    def _input_signals(self, query: Query, notices: list[str]) -> Floats:
        if query.inputs is None or query.steps is not None:
            return self._steps(query)
        holds = self.model.is_dynamic
        signals, familiar = self.inputs.encode_rows(
            query.inputs, "/inputs", indexed=query.category_indices, allow_missing=holds
        )
        self.check_rows(len(signals), "/inputs")
        if not familiar:
            self.inputs.check(signals, "/inputs", allow_missing=holds)
            notices += self.range_notices(signals)
        return signals

    def range_notices(self, signals: Floats) -> list[str]:
        clauses = self.inputs.unfamiliar(signals[:, : len(self.inputs.scale)])[:_MOST_NOTICES]
        return [f"Input {clause}, where the model extrapolates." for clause in clauses]

    def run(self, inputs: Floats, state: Floats | None, query: Query) -> Prediction:
        """A free run over scaled inputs from a joint state; zeros if that is None."""
        model, signals = self.model, query.signals
        self.check_result(len(inputs), self.numbers_per_row(signals=signals))
        parts, spreads = [], []
        runs: list[Simulation] = []
        # With `signals`, the reply holds all that the members compute.
        size = len(inputs) if signals else model.chunk_rows
        for first in range(0, len(inputs), size):
            reached = joint_state(runs) if runs else state
            runs = run_members(model, inputs[first : first + size], reached, keep_layers=signals)
            each = [run.outputs for run in runs]
            parts.append(combined(model, each))
            if query.interval is not None:
                spreads.append(spread(model, each))
        scaled = parts[0] if len(parts) == 1 else np.concatenate(parts)
        outputs, finite = self.targets.decode_rows(scaled)
        if not finite:
            self.check_finite(outputs)
        prediction = Prediction(self.model_id, outputs)
        if model.domain:
            prediction.novelty = model.domain.novelty(evenly(inputs, model.clock), scaled)
        if classes := model.classes:
            prediction.classes = classes
            prediction.labels = [classes[place] for place in outputs.argmax(axis=1).tolist()]
        if spreads:
            prediction.error_sizes = error_sizes(
                model, np.concatenate(spreads), state, prediction.novelty
            )
        if model.is_dynamic:
            after = joint_state(runs)
            before = np.zeros_like(after) if state is None else state
            if model.takes_median:
                before, after = sendable(before), sendable(after)
            self.check_finite(after[None], first_step=len(inputs) - 1)
            prediction.state = State(self.model_id, after)
            prediction.state_before = State(self.model_id, before)
        if signals:
            prediction.signals = self._signals(inputs, runs)
        return prediction

    def add_interval(self, prediction: Prediction, level: float, notices: list[str]) -> None:
        """Split conformal: the ⌈(n + 1) · level⌉-th of n held-out errors is the half-width, in
        multiples of each error's size."""
        errors, sizes = self.model.held_out_errors, prediction.error_sizes
        if not 0.0 < level < 1.0:
            raise InvalidInput("`interval` must lie between 0 and 1, such as 0.9.", "/interval")
        if self.model.classes:
            raise InvalidInput(
                "A classifier has no interval: its outputs are probabilities. Remove `interval`.",
                "/interval",
            )
        if errors is None or sizes is None:
            raise InvalidInput(
                "Intervals come from errors on held-out rows, and this model has none. Train it on "
                "more rows, with the network type `auto`, or with `training.validation` above 0.",
                "/interval",
            )
        rank = max(ceil((len(errors) + 1) * level - 1e-9), 1)
        if rank > len(errors):
            notices.append(
                f"The model has {len(errors):,} held-out errors, too few for this interval. The "
                f"largest is used, which covers a share of {len(errors) / (len(errors) + 1):.4g}."
            )
        half_width = errors[min(rank, len(errors)) - 1] * self.targets.scale * sizes
        if np.isinf(np.abs(prediction.outputs) + half_width).any():
            raise Diverged("The interval overflows. Remove `interval`, or check the inputs' units.")
        prediction.lower = prediction.outputs - half_width
        prediction.upper = prediction.outputs + half_width

    def numbers_per_row(self, *, signals: bool) -> int:
        return self.model.signal_count if signals else len(self.targets.scale)

    def check_rows(self, rows: int, pointer: str) -> None:
        if 1 <= rows <= self.limits.max_predict_steps:
            return
        if rows < 1:
            raise InvalidInput("There is no row to predict. Ask for one or more.", pointer)
        mend = "Predict in parts"
        if self.model.is_dynamic:
            mend += ", each from the last one's `state`"
        found = f"The prediction has {rows:,} rows"
        self.limits.check("max_predict_steps", rows, found=found, mend=mend, pointer=pointer)

    def check_result(self, rows: int, numbers_per_row: int) -> None:
        check_numbers(rows * numbers_per_row, "The result would hold", self.limits)

    def check_finite(self, values: Floats, first_step: int = 0) -> None:
        """`values` has one entry, of any shape, for each step."""
        finite = np.isfinite(values)
        if finite.all():
            return
        step = first_step + int(finite.reshape(len(values), -1).all(axis=1).argmin())
        if self.model.parameters is not None:
            raise Diverged(
                f"The equations have no finite value at row {step}, counting from 0: they "
                "overflow, leave a function's domain or change too fast to follow. Check the "
                "inputs up to that row, or give the states a `min` or a `max`."
            )
        if self.model.is_dynamic:
            raise Diverged(
                f"The free run overflows at step {step}, counting from 0: the model is unstable "
                "there. Predict fewer steps, keep the inputs within the training range, or train "
                "on data that covers them."
            )
        raise Diverged(
            f"The prediction overflows in row {step}, counting from 0. Check that row's units."
        )

    def _steps(self, query: Query) -> Floats:
        if self.model.inputs:
            raise InvalidInput(
                "This model has inputs, so give `inputs`, with one row for each prediction. "
                "`steps` is only for a model with no input.",
                "/inputs" if query.steps is None else "/steps",
            )
        if query.steps is None or query.inputs is not None:
            raise InvalidInput(
                "This model has no input. Give `steps`, the number of steps to predict, and no "
                "`inputs`.",
                "/steps",
            )
        self.check_rows(query.steps, "/steps")
        return np.empty((query.steps, 0))

    def _signals(self, inputs: Floats, runs: list[Simulation]) -> list[Signal]:
        signals = []
        for number, run in enumerate(runs):
            names = ["input", *(f"hidden {n}" for n in range(1, len(run.layers))), "output"]
            for name, values in zip(names, [inputs, *run.layers], strict=True):
                self.check_finite(values)
                signals.append(Signal(number, name, np.ascontiguousarray(values)))
        return signals
