"""What an operation will cost, worked out from shapes alone, before any of its work starts.

Estimates lean to the high side. Times only sort work by its order of magnitude, so the rates here
are those of an ordinary core, and nothing is measured as it runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from netfit_engine.base.limits import CHUNK_VALUES
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.data.table import Table
from netfit_engine.dynamics.observed import START_ROWS
from netfit_engine.model import importance
from netfit_engine.model.course import SPARE_STEPS_PER_ROW
from netfit_engine.model.forecasts import most_origins, refits, replays_exactly
from netfit_engine.model.model import Member
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Query
from netfit_engine.model.start import zero_rows
from netfit_engine.operations.requests import DiagnoseOptions, EvaluateOptions
from netfit_engine.planning.screening import screening_seconds


@dataclass(slots=True)
class Cost:
    seconds: float = 0.0
    bytes: float = 0.0
    """The memory at the peak."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.bytes + other.bytes)

    def __mul__(self, count: float) -> "Cost":
        return Cost(self.seconds * count, self.bytes * count)

    def repeated(self, times: float) -> "Cost":
        """One time after another, in the same memory."""
        return Cost(self.seconds * times, self.bytes)


_MULTIPLICATION = 0.25e-9
_CALL = 10e-6
"""Python's part in one run of one member."""
_FLOAT = Cost(4e-9, 8)
"""One number of an array that is written once."""
_SIGNAL_IN = Cost(40e-9, 32)
"""One input signal: converted, scaled and compared with its range."""
_NUMBER_OUT = Cost(40e-9, 80)
"""One number of a reply, with the copies of its text."""
_OBJECT = Cost(2e-6, 1000)
"""A column, member or layer, as Python objects."""
LOOK_UP = Cost(2e-3)
"""Asking a store, as for a table's column."""
_ROW_CHOICE = Cost(100e-9, 64)
"""Sorting, masking and numbering one row."""
_BYTES_BY_MARK = {"{": 400, "[": 160, ":": 80, ",": 64, "\n": 64}
"""For the Python object that each mark of JSON or CSV stands for, and a copy of it."""
TEXT_BYTE = Cost(20e-9, 32)
"""The most that a byte of text costs to parse, where counting its marks is not worth while."""
_FIT_STEPS = 30
_REST_STEPS, _NEWTON_STEPS, _MOST_UNKNOWNS = 500, 100, 1_000


def array_cost(multiplications: float = 0.0, floats: float = 0.0) -> Cost:
    """Of linear algebra that writes so many numbers."""
    return Cost(_MULTIPLICATION * multiplications) + _FLOAT * floats


def text_cost(text: bytes) -> Cost:
    """Of parsing JSON or a model's file."""
    codes, size = np.frombuffer(text, np.uint8), 3 * len(text)
    for start in range(0, len(codes), CHUNK_VALUES):
        chunk = codes[start : start + CHUNK_VALUES]
        for mark, each in _BYTES_BY_MARK.items():
            size += each * int(np.count_nonzero(chunk == ord(mark)))
    return Cost(2e-9 * size, size)


def columns_cost(tables: Sequence[Table], columns: int) -> Cost:
    """Of choosing the tables' rows by this many of their columns, read one at a time."""
    rows = sum(table.rows for table in tables)
    reading = LOOK_UP * len(tables) + _FLOAT * rows
    return _ROW_CHOICE * rows + reading.repeated(1 + columns)


def values_cost(table: Table, columns: int, values: int) -> Cost:
    """Of a reply with this many values from this many of a table's columns."""
    return (LOOK_UP + _FLOAT * table.rows).repeated(columns) + _FLOAT * (8 * values)


class ModelCosts:
    """The costs of the operations on one model. A further operation is built from `run`, `start`
    and `linearization`."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._model = predictor, predictor.model
        model, members = self._model, self._model.members
        self._inputs, self._outputs = model.input_width, len(predictor.targets.scale)
        self._columns = len(model.inputs) + len(model.targets)
        self._fitting = [m for m in members if m.history == "fit" and m.dynamics.memory]
        self._refitting = list(filter(refits, members))
        self._step = sum(map(_step_seconds, members))
        if domain := model.domain:
            self._step += _MULTIPLICATION * sum(part.axes.size for part in domain.ellipsoids)
        calls = [_call(member) for member in members]
        self._call = Cost(sum(call.seconds for call in calls), max(call.bytes for call in calls))
        self._call += _NUMBER_OUT * (3 * model.state_size)  # as given, before and after
        self._row = _SIGNAL_IN * self._inputs + _NUMBER_OUT * self._outputs + Cost(self._step)

    def run(self, rows: int) -> Cost:
        """Of one free run, from its inputs to its reply."""
        row, call = self._row, self._call
        return Cost(call.seconds + row.seconds * rows, call.bytes + row.bytes * rows)

    def start(self, query: Query) -> Cost:
        """Of the state that the query's first row starts from."""
        if query.history is not None:
            rows = max(_rows(query.history.inputs), _rows(query.history.outputs))
            if query.state is not None and query.state.start is not None:
                return self._history(rows + START_ROWS)
            return self._history(rows, has_state=query.state is not None)
        if query.warmup is not None:
            return self._history(min(query.warmup, _rows(query.inputs)))
        if query.initial == "steady":
            return sum(map(_rest, self._model.members), self._call)
        if query.initial == "zero" and not self._predictor.starter.knows_zero_state:
            return self._zero_start()
        return Cost()

    def linearization(self, rows: int) -> Cost:
        """Of the members' local linear models at each row, and of the joint one as a reply."""
        cost = _NUMBER_OUT * self._matrix_values(self._model.state_size)
        for member in self._model.members:
            size = member.dynamics.state_size
            passes = min(size, member.plant.signal_count) + self._outputs
            cost += Cost(passes * (_step_seconds(member) + _MULTIPLICATION * _tape(member, 1)))
            cost += _FLOAT * (3 * self._matrix_values(size))
        return cost * rows

    def predict(self, query: Query, roles: ColumnRoles | None = None) -> Cost:
        rows = _rows(query.inputs) + (query.steps or 0)
        cost, width = self.run(rows), self._outputs
        if self._model.is_dynamic:
            cost += self.start(query)
            if self._model.clock.step and _may_have_times(query.inputs):  # and steps between them
                cost += Cost(SPARE_STEPS_PER_ROW * rows * self._step)
        if query.interval is not None:
            cost += _NUMBER_OUT * (2 * rows * width)
        if query.signals:
            width = self._model.signal_count
            cost += (_NUMBER_OUT + _FLOAT * 3) * (rows * width) + self.describe()
        if isinstance(table := query.inputs, Table):
            cost += columns_cost([table], self._columns)
            each = self._call + self._history(self._model.min_history) + self.start(query)
            cost += each.repeated(self._most_sequences([table], roles))
        self._refuse_past_limits(query, rows, width)
        return cost

    def jacobian(self, query: Query) -> Cost:
        rows = _rows(query.inputs) + (query.steps or 0)
        self._refuse_past_limits(query, rows, self._matrix_values(self._model.state_size))
        return self.predict(query) + self.linearization(rows) + _OBJECT * self._model.state_size

    def evaluate(self, tables: Sequence[Table], options: EvaluateOptions) -> Cost:
        model, rows = self._model, sum(table.rows for table in tables)
        cost = columns_cost(tables, self._columns) + _FLOAT * (rows * self._columns)
        cost += Cost(2 * self.run(rows).seconds, self._call.bytes + 16 * 8 * CHUNK_VALUES)
        if model.classes:
            cost += _NUMBER_OUT * self._outputs**2
        if options.importance:
            cost += self._importance(min(rows, importance.most_rows(model)))
        if not model.is_dynamic:
            return cost
        longest = max(table.rows for table in tables)
        warmup = min(options.warmup or model.min_history, longest)
        each = self._call + self._history(warmup)
        cost += each.repeated(2 * self._most_sequences(tables, options))
        if options.horizon or not replays_exactly(model):
            horizon = min(options.horizon or 1, longest)
            origins = min(most_origins(model, options.horizon), rows)
            fits = sum((_fit(member, longest) for member in self._refitting), self._call)
            cost += (fits + Cost(horizon * self._step)).repeated(origins)
            cost += _FLOAT * (origins * horizon * self._outputs * (3 * len(model.members) + 12))
            cost += _FLOAT * (2 * longest * (self._inputs + self._outputs))
        return cost

    def diagnose(
        self, tables: Sequence[Table], options: DiagnoseOptions, inputs: int, *, is_text: bool
    ) -> Cost:
        """With the series of so many inputs."""
        rows, signals = sum(table.rows for table in tables), self._inputs + self._outputs
        cost = self.evaluate(tables, EvaluateOptions.of(options)) + self.run(rows)
        cost += (_NUMBER_OUT if is_text else _FLOAT * 4) * (rows * (5 + inputs))
        cost += Cost(rows * (1 + inputs) * 100 * _FLOAT.seconds)  # the correlations
        if options.screen:
            seconds = screening_seconds(self._inputs, self._outputs, rows, self._model.is_dynamic)
            cost += Cost(seconds) + _FLOAT * (rows * (4 * signals + 24))
        return cost

    def response(self, steps: int, rows: int) -> Cost:
        """Of two runs of up to so many steps or, for a static model, of a curve of so many rows."""
        if not self._model.is_dynamic:
            return self.run(max(rows, self._inputs)) * 3
        starts = self.start(Query(initial="steady")) + self._history(self._model.min_history)
        return starts + self.run(steps).repeated(2)

    def describe(self) -> Cost:
        objects = self._inputs + self._outputs + 20 * len(self._model.members)
        return _OBJECT * objects + _FLOAT * (4 * self._model.weight_count)

    def export(self, format: str) -> Cost:
        model = self._model
        cost = self.describe() + _NUMBER_OUT.repeated(10) * model.weight_count
        if format in ("onnx", "c", "fmu"):  # they hold the state to start from
            cost += self._zero_start() if model.needs_start else self._call
        if format == "fmu" and model.is_dynamic:  # it lists the state, and looks for feedthrough
            cost += _OBJECT * (4 * model.state_size) + self.linearization(3)
        return cost

    def _history(self, rows: int, *, has_state: bool = False) -> Cost:
        cost = self._call + (_SIGNAL_IN * (self._inputs + self._outputs) + Cost(self._step)) * rows
        fits = [_fit(member, rows) for member in (self._refitting if has_state else self._fitting)]
        return cost + Cost(sum(f.seconds for f in fits), max((f.bytes for f in fits), default=0))

    def _importance(self, rows: int) -> Cost:
        runs = importance.MOST_SEQUENCES if self._model.is_dynamic else 1
        each = self._call.repeated(runs) + (Cost(self._step) + _FLOAT * (4 * self._inputs)) * rows
        shares = _NUMBER_OUT * (len(self._model.inputs) * len(self._model.targets))
        return each.repeated(len(importance.SHIFTS) * len(self._model.inputs)) + shares

    def _zero_start(self) -> Cost:
        return self._history(zero_rows(self._model))

    def _matrix_values(self, state_size: int) -> int:
        return (state_size + self._outputs) * (state_size + self._inputs)

    def _most_sequences(self, tables: Sequence[Table], roles: ColumnRoles | None) -> int:
        """Only the values tell where a table breaks, so it may break as often as it can."""
        if not self._model.is_dynamic:
            return 0
        is_split = roles is not None and bool(roles.sequence_column or roles.time_column)
        count = 0
        for table in tables:
            summaries = (column.summary for column in table.columns.values())
            may_break = is_split or any(c.missing or c.type == "time" for c in summaries)
            count += 1 + (table.rows // (1 + self._model.min_history) if may_break else 0)
        return count

    def _refuse_past_limits(self, query: Query, rows: int, numbers_per_row: int) -> None:
        """What the predictor would refuse need not wait for its turn."""
        predictor = self._predictor
        if rows * numbers_per_row > predictor.limits.max_predict_steps:
            pointer = "" if isinstance(query.inputs, Table) else "/inputs"
            rows = max(rows - (query.warmup or 0), 1)
            predictor.check_rows(rows, "/steps" if query.steps else pointer)
            predictor.check_result(rows, numbers_per_row)


def _rows(rows: Any) -> int:
    if rows is None:
        return 0
    return rows.rows if isinstance(rows, Table) else len(rows)


def _may_have_times(rows: Any) -> bool:
    if isinstance(rows, list):
        return bool(rows) and isinstance(rows[0], dict)
    return isinstance(rows, Table)


def _step_seconds(member: Member) -> float:
    return _MULTIPLICATION * (
        member.plant.step_work + member.dynamics.weight_count + 8 * member.plant.signal_count + 100
    )


def _tape(member: Member, steps: int) -> int:
    """The signals that a run holds: the past that it can read, and this many steps."""
    return (member.plant.memory + steps) * (member.plant.signal_count + 32)


def _call(member: Member) -> Cost:
    """Whatever the rows: the network is laid out, and the members' outputs are held in chunks."""
    dynamics = member.dynamics
    floats = 6 * dynamics.weight_count + 2 * _tape(member, 1) + 30 * dynamics.state_size
    return Cost(_CALL + _MULTIPLICATION * floats, 8 * (floats + 6 * CHUNK_VALUES))


def _fit(member: Member, history: int) -> Cost:
    """Gauss-Newton steps on the whole state: a Jacobian, its square and a factorisation."""
    plant, rows = member.plant, min(history, member.fit_window or history)
    size = plant.state_size + 1
    per_row = size * (plant.outputs * size + plant.signal_count * plant.weight_count)
    step = Cost(10 * _CALL + _MULTIPLICATION * (rows * per_row + size**3))
    chunk = min(rows, max(plant.memory, 2048)) * plant.outputs
    floats = size * (6 * size + chunk + _tape(member, 1) * plant.is_recurrent // 4)
    return step.repeated(_FIT_STEPS) + Cost(bytes=8 * floats)


def _rest(member: Member) -> Cost:
    """A run that settles, then Newton's method on the delayed signals."""
    plant = member.plant
    if not plant.is_recurrent:
        return Cost(_CALL)
    unknowns = min(plant.state_size, plant.signal_count, _MOST_UNKNOWNS)
    newton = 10 * _CALL + 8 * _MULTIPLICATION * unknowns**3 + unknowns * _step_seconds(member)
    settling = (_REST_STEPS + plant.memory) * _step_seconds(member)
    return Cost(settling + _NEWTON_STEPS * newton, 8 * _REST_STEPS * plant.inputs)
