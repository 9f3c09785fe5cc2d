"""The best inputs of a static model, or of a dynamic one at rest."""

from collections.abc import Callable, Sequence

import numpy as np

from netfit_engine.acting.columns import (
    Limits,
    bounds_of,
    check_size,
    labelled,
    named,
    output_spreads,
    place_of,
    rows_of,
    spread_of,
)
from netfit_engine.acting.multistart import Effort, Found, Space, minima
from netfit_engine.acting.requests import OptimizeRequest, Value
from netfit_engine.acting.rest import Rest
from netfit_engine.acting.support import support_of
from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.errors import InvalidInput, LimitExceeded, json_pointer
from netfit_engine.base.numerics import numerics
from netfit_engine.data.encoding import CategoryCoding, NumberCoding
from netfit_engine.model.coder import Coder
from netfit_engine.model.domain import Domain
from netfit_engine.model.ensemble import combined
from netfit_engine.model.intervals import spread
from netfit_engine.model.model import Model
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Query

MOST_FREE_INPUTS = 200
_INTERVAL = 0.9
_CAUTION = 2.0
"""A search finds a model's errors, so this many of the members' deviations count against a row."""
_MARGIN = 2e-6
"""Constraints are this much tighter, so that the solver's tolerance does not break them."""
_NEAR = 1e-3
"""In spreads: a setpoint or a limit that is missed by less is not worth a word."""


def effort_for(model: Model) -> Effort:
    """A rest point costs as much as thousands of a static model's rows."""
    return Effort(32, 0, 3) if model.is_dynamic else Effort(2_000, 60, 8)


@numerics()
def optimize(predictor: Predictor, request: OptimizeRequest) -> dict[str, object]:
    model, names = predictor.model, predictor.targets.signal_names
    if not model.inputs:
        raise InvalidInput("This model has no input, so there is nothing to choose.")
    design = _Design(predictor, request)
    row = design.best()
    signals = design.rest.signals(row[None])
    notices = design.rest.notices_for(signals)
    level = request.interval
    if level is None and model.held_out_errors is not None and not model.classes:
        level = _INTERVAL
    prediction = predictor.run(signals, design.rest.state(signals), Query(interval=level))
    if level is not None:
        predictor.add_interval(prediction, level, notices)
    notices += design.missed_setpoints(prediction.outputs[0])
    if design.support is None and request.within_data:
        notices.append(
            "The model does not record where its training data lay, so only the bounds keep the "
            "answer near it. Train it again, with no preset."
        )
    elif design.support and design.novelty(row[None])[0] > 1.0:
        notices.append("The training data had few or no rows like this one, so do not trust it.")
    figures = {"outputs": prediction.outputs, "lower": prediction.lower, "upper": prediction.upper}
    inputs = dict(zip(predictor.inputs.names, labelled(model.inputs, row.tolist()), strict=True))
    reply: dict[str, object] = {"model": predictor.model_id, "inputs": inputs}
    for field, values in figures.items():
        if values is not None:
            reply[field] = dict(zip(names, values[0].tolist(), strict=True))
    return reply | ({"notices": notices} if notices else {})


class _Design:
    def __init__(self, predictor: Predictor, request: OptimizeRequest) -> None:
        self._model, self._targets = predictor.model, predictor.targets
        self._names, self._spreads = predictor.targets.signal_names, output_spreads(self._model)
        self._limits = Limits.of(request.limits, self._targets)
        self.rest = Rest(predictor, request.start)
        self.support = support_of(self._model, self.rest)
        self._domain = self.support if request.within_data else None
        self._space = _space(predictor.inputs, request, self._domain)
        self._setpoints, self._signs = np.full(len(self._names), np.nan), np.zeros(len(self._names))
        for place, value, at in named(
            request.setpoints or {}, self._names, "setpoints", "an output"
        ):
            check_size((value - self._targets.offset[place]) / self._spreads[place], at)
            self._setpoints[place] = value
        places = {name: place for place, name in enumerate(self._names)}
        for field, sign in (("maximize", -1.0), ("minimize", 1.0)):
            if (name := getattr(request, field)) is not None:
                self._signs[place_of(name, places, f"/{field}", "an output")] = sign

    def best(self) -> Floats:
        """Raises InvalidInput where no row meets the constraints."""
        likely = self._typical_rows()
        found = self._minima(self._aim, self._limits, likely)
        if found[0].violation:
            nearest = self._nearest_to_limits(likely)
            if nearest.value < _NEAR:
                found = self._minima(self._aim, self._limits, np.array([nearest.row]))
            if found[0].violation:
                raise self._unmet_limits(np.array(nearest.row))
        if not np.isfinite(found[0].value):
            raise self._no_outputs()
        if self._signs.any() or not self.support:
            return np.array(found[0].row)
        # Many rows may meet the setpoints, and the most familiar is the surest.
        enough = found[0].value + _NEAR**2 / 100
        rows = np.array([x.row for x in found if not x.violation and x.value <= enough])
        return np.asarray(rows[self.novelty(rows).argmin()])

    def novelty(self, rows: Floats) -> Floats:
        assert self.support
        signals = self.rest.signals(rows)
        return self.support.novelty(signals, self.rest.outputs(signals), 0.0)

    def missed_setpoints(self, outputs: Floats) -> list[str]:
        return [
            f"The setpoint of {self._names[n]!r} is out of reach. The nearest is {outputs[n]:.6g}."
            for n in np.flatnonzero(np.abs(outputs - self._setpoints) > _NEAR * self._spreads)
        ]

    def _aim(self, outputs: Floats, own: list[Floats]) -> Floats:
        """In spreads, and squared for setpoints."""
        if self._signs.any():
            if self._domain and not self._model.classes:
                doubt = _CAUTION * spread(self._model, own) * self._targets.scale
                outputs = outputs + self._signs * doubt
            return np.asarray((outputs - self._targets.offset) / self._spreads @ self._signs)
        errors = ((outputs - self._setpoints) / self._spreads)[:, ~np.isnan(self._setpoints)]
        return np.asarray(np.square(errors).sum(axis=1))

    def _minima(
        self, aim: Callable[[Floats, list[Floats]], Floats], limits: Limits, likely: Floats
    ) -> list[Found]:
        ends = np.concatenate([-limits.low, limits.high])
        spreads, is_set = np.tile(self._spreads, 2), np.isfinite(ends)
        margins = np.minimum(_MARGIN, np.tile(limits.high - limits.low, 2) / spreads / 2)

        def score(rows: Floats) -> tuple[Floats, Floats]:
            signals = self.rest.signals(rows)
            own = self.rest.own_outputs(signals)
            scaled = combined(self._model, own)
            outputs = self._targets.decode(scaled)
            slacks = ((ends + np.hstack([outputs, -outputs])) / spreads - margins)[:, is_set]
            if self._domain:
                room = 1.0 - _MARGIN - self._domain.novelty(signals, scaled, 0.0)
                slacks = np.column_stack([slacks, room])
            return aim(outputs, own), slacks

        return minima(score, self._space, likely, effort_for(self._model))

    def _typical_rows(self) -> Floats:
        """From all over the data, which random rows may miss where it lies in a thin sheet."""
        model = self._model
        if not self._domain:
            return np.empty((0, len(model.inputs)))
        return rows_of(model.inputs, self._domain.centres[: effort_for(model).samples])

    def _nearest_to_limits(self, likely: Floats) -> Found:
        def shortfall(outputs: Floats, _: list[Floats]) -> Floats:
            return np.asarray(np.linalg.norm(self._limits.excess(outputs) / self._spreads, axis=1))

        nearest = self._minima(shortfall, Limits.of({}, self._targets), likely)[0]
        if not np.isfinite(nearest.value):
            raise self._no_outputs()
        if nearest.violation:
            raise InvalidInput(
                "The training data has nothing near the inputs that `fixed` and `bounds` allow. "
                'Change those or, to extrapolate, set `"within_data": false`.',
                "/within_data",
            )
        return nearest

    def _unmet_limits(self, nearest: Floats) -> InvalidInput:
        outputs = self._targets.decode(self.rest.outputs(self.rest.signals(nearest[None])))[0]
        excess = self._limits.excess(outputs)
        sizes = np.abs(excess) / self._spreads
        unmet = np.flatnonzero(sizes >= min(_NEAR, sizes.max()))
        clauses = (
            f"{self._names[n]!r} comes no nearer to {outputs[n] - excess[n]:.6g} than "
            f"{outputs[n]:.6g}"
            for n in unmet[:10]
        )
        where = "the bounds and the training data" if self._domain else "the bounds"
        return InvalidInput(
            f"The limits cannot all be met within {where}: {'; '.join(clauses)}. Widen `limits` "
            "or `bounds`.",
            json_pointer(["limits", self._names[unmet[0]]]),
        )

    def _no_outputs(self) -> InvalidInput:
        if not self._model.is_dynamic:
            return InvalidInput("The model overflows within these bounds. Check their units.")
        return InvalidInput(
            "The model has no single rest point within these bounds, as with an integrator. Plan "
            "its inputs with `control`."
        )


def _space(coder: Coder, request: OptimizeRequest, domain: Domain | None) -> Space:
    given = {n: value for n, value, _ in named(request.bounds, coder.names, "bounds", "an input")}
    fixed = {n: value for n, value, _ in named(request.fixed, coder.names, "fixed", "an input")}
    ends, choices = [], {}
    for column, coding in enumerate(coder.codings):
        pointer = json_pointer(["fixed" if column in fixed else "bounds", coding.name])
        if column in fixed and column in given:
            raise InvalidInput(f"{coding.name!r} is in `fixed` and `bounds`. Remove one.", pointer)
        if column in fixed:
            ends.append((coder.cell(column, fixed[column], "/fixed", coding.name),) * 2)
        elif isinstance(coding, CategoryCoding):
            choices[column] = _places(coder, column, given.get(column), pointer)
            ends.append((0.0, coding.width - 1.0))
        else:
            ends.append(_ends(coding, given.get(column, [None, None]), pointer))
        if isinstance(coding, NumberCoding):
            check_size((np.array(ends[-1]) - coding.offset) / spread_of(coding), pointer)
    low, high = np.array(ends).T
    if domain:  # bounds that are far wider than the data would thin out the search
        seen = rows_of(coder.codings, np.array([domain.low, domain.high]))
        numbers = [isinstance(coding, NumberCoding) for coding in coder.codings]
        low, high = np.where(numbers, seen.clip(low, high), [low, high])
    space = Space(low, high, choices)
    if (count := len(space.free) + len(choices)) > MOST_FREE_INPUTS:
        raise LimitExceeded(
            f"There are {count:,} inputs to choose, and the limit is {MOST_FREE_INPUTS}. Give the "
            "others in `fixed`.",
            "/fixed",
        )
    return space


def _places(coder: Coder, column: int, labels: Sequence[Value | None] | None, at: str) -> Ints:
    if labels is None:
        return np.arange(coder.codings[column].width)
    if not labels:
        raise InvalidInput(f"List at least one category at {at}.", at)
    return np.unique([int(coder.cell(column, x, at, n)) for n, x in enumerate(labels)])


def _ends(coding: NumberCoding, given: Sequence[Value | None], at: str) -> tuple[float, float]:
    numbers = [end for end in given if not isinstance(end, str)]
    if len(given) == len(numbers) == 2:
        low, high = bounds_of(coding, numbers)
        if np.isinf([low, high]).any():
            raise InvalidInput(
                f"The model does not record the training range of {coding.name!r}. Give both its "
                "ends in `bounds`.",
                at,
            )
        if low <= high:
            return low, high
    raise InvalidInput(f"Give [low, high] for {coding.name!r}, as numbers or null.", at)
