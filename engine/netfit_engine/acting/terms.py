"""A request for control, checked against the model. Values are in their columns' units."""

from collections.abc import Iterator, Mapping

import numpy as np

from netfit_engine.acting.columns import Item, Limits, bounds_of, check_size, named, spread_of
from netfit_engine.acting.requests import ControlRequest
from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput, LimitExceeded, json_pointer
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import check_numbers

MOST_UNKNOWNS = 1_000


class Terms:
    """`free` are the input columns that the plan sets, and `aimed` the targets with setpoints."""

    def __init__(self, predictor: Predictor, request: ControlRequest) -> None:
        model, self._inputs, self._targets = predictor.model, predictor.inputs, predictor.targets
        self._predictor, self._request = predictor, request
        if model.classes or not model.is_dynamic:
            raise InvalidInput(
                "`control` is for a dynamic model whose targets are numbers. Use `optimize`."
            )
        self.fixed = list(named(request.fixed, self._inputs.names, "fixed", "an input"))
        fixed = {column for column, _, _ in self.fixed}
        self.codings = {
            column: coding
            for column, coding in enumerate(model.inputs)
            if isinstance(coding, NumberCoding) and column not in fixed
        }
        if not self.codings:
            raise InvalidInput("No input is left to set. One must be a number and not `fixed`.")
        self.free, self.names = tuple(self.codings), [x.name for x in self.codings.values()]
        self._setpoints = list(
            named(request.setpoints, self._targets.names, "setpoints", "a target")
        )
        self.aimed = tuple(sorted(place for place, _, _ in self._setpoints))
        self.limits = Limits.of(request.limits, self._targets) if request.limits else None
        self.has_max_change = bool(request.max_change)
        self.spreads = np.array([spread_of(coding) for coding in self.codings.values()])
        self.max_changes = self._for_free(request.max_change, "max_change", np.inf)
        self._bounds = {n: ends for n, ends, _ in self._by_free_name(request.bounds, "bounds")}
        self.horizon = request.horizon
        for _, value, pointer in self._setpoints + self.fixed:
            if isinstance(value, list):
                self.horizon = self.horizon or len(value)
                if len(value) != self.horizon:
                    raise InvalidInput(
                        f"{pointer} has {len(value):,} values for {self.horizon:,} steps. Give one "
                        "for each step, or a single one.",
                        pointer,
                    )

    def check_size(self, horizon: int) -> None:
        if (count := horizon * (len(self.free) + len(self._request.limits))) > MOST_UNKNOWNS:
            raise LimitExceeded(
                f"The plan has {count:,} unknowns, one for each step of each input that is set and "
                f"each target with limits, and the limit is {MOST_UNKNOWNS:,}. Use a shorter "
                "`horizon`, or give more inputs in `fixed`.",
                "/horizon",
            )
        size = max(member.plant.state_size for member in self._predictor.model.members)
        signals = size + len(self._inputs.scale) + len(self._targets.scale)
        numbers = horizon * signals * (signals + horizon * len(self.free))
        check_numbers(numbers, "The plan's slopes would hold", self._predictor.limits)

    def setpoints(self, horizon: int, spreads: Floats) -> Floats:
        """A target that has none is at its offset, and has no weight."""
        offsets = self._targets.offset
        values: Floats = offsets[None].repeat(horizon, axis=0)
        for place, value, pointer in self._setpoints:
            values[:, place] = value
            farthest = max(map(abs, value)) if isinstance(value, list) else value
            check_size((farthest - offsets[place]) / spreads[place], pointer)
        return values

    def weights(self) -> Floats:
        weights, names = np.zeros(len(self._targets.names)), self._targets.names
        weights[list(self.aimed)] = 1.0
        for place, value, pointer in named(self._request.weights, names, "weights", "a target"):
            if place not in self.aimed:
                raise InvalidInput(f"{names[place]!r} has a weight but no setpoint.", pointer)
            check_size(value, pointer)
            weights[place] = value
        return weights

    def move_penalties(self, default: float) -> Floats:
        return self._for_free(self._request.move_penalty, "move_penalty", default)

    def bounds(self, last: Floats) -> Floats:
        """(2, free). The training range reaches as far as the `last` inputs, wherever they are."""
        bounds = []
        for place, (coding, now) in enumerate(
            zip(self.codings.values(), last.tolist(), strict=True)
        ):
            given, rounding = self._bounds.get(place, (None, None)), 1e-9 * coding.scale
            low, high = bounds_of(coding, given)
            if given[0] is None and now < low - rounding:
                low = now
            if given[1] is None and now > high + rounding:
                high = now
            if (distance := max(low - now, now - high)) > rounding:
                check_size(distance / coding.scale, json_pointer(["bounds", coding.name]))
            if distance > self.max_changes[place] + rounding:
                raise InvalidInput(
                    f"{coding.name!r} was last {now:.6g}, and `max_change` keeps it from reaching "
                    "its `bounds` in one step. Widen either.",
                    json_pointer(["bounds", coding.name]),
                )
            bounds.append((low, high))
        return np.array(bounds).T

    def held_back(self, inputs: Floats) -> Iterator[str]:
        """The free inputs that only their training range keeps from going further."""
        for place, (coding, value) in enumerate(
            zip(self.codings.values(), inputs.tolist(), strict=True)
        ):
            ends = zip(self._bounds.get(place, (None, None)), (coding.min, coding.max), strict=True)
            seen = [end for given, end in ends if given is None and end is not None]
            if any(abs(value - end) <= 1e-6 * coding.scale for end in seen):
                yield coding.name

    def rows(self, last: Floats, horizon: int) -> Floats:
        """The `last` row held, but for what is fixed."""
        rows, coder = last[None].repeat(horizon, axis=0), self._inputs
        for column, value, pointer in self.fixed:
            if isinstance(value, list):
                rows[:, column] = [coder.cell(column, x, pointer, n) for n, x in enumerate(value)]
            else:
                rows[:, column] = coder.cell(column, value, "/fixed", coder.names[column])
        return rows

    def _by_free_name(
        self, given: Mapping[str, Item], field: str
    ) -> Iterator[tuple[int, Item, str]]:
        return named(given, self.names, field, "an input that can be set")

    def _for_free(self, given: Mapping[str, float], field: str, default: float) -> Floats:
        values = np.array([default] * len(self.free))
        for place, value, pointer in self._by_free_name(given, field):
            if field == "move_penalty":
                check_size(value, pointer)
            values[place] = value
        return values
