"""A trained model, which is used the same way in this process and on a service."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from netfit import display
from netfit.documents import Document, given
from netfit.errors import warn
from netfit.files import export_format, write_file
from netfit.rows import diagnosis_with_arrays, prediction_table, records, with_arrays
from netfit.stream import Stream
from netfit.tables import Data, Source, recordings, take_reading_options
from netfit_engine.base.errors import InvalidInput
from netfit_engine.data.clock import Clock

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Backend(Protocol):
    """Answers a model's routes. Requests and replies have the fields of the HTTP API."""

    def ask(self, operation: str, request: Document) -> Document: ...

    def predict(
        self, data: Source | None, history: Source | None, options: Document
    ) -> Document: ...

    def judge(self, operation: str, data: Sequence[Source], options: Document) -> Document:
        """For the routes that take measured recordings."""

    def export(self, format: str) -> bytes: ...


class Model:
    """What `netfit.fit`, `netfit.load` and a `Client` give.

    `details` is all that is known of it, and each field there is an attribute too, such as
    `metrics`, `dynamic`, `min_history` or `leaderboard`. `service` is the address of the service
    that answers for it, or None. A method that takes a table takes reading options as keywords.
    """

    def __init__(self, backend: Backend, details: Document, service: str | None = None) -> None:
        self._backend = backend
        self.details = details
        self.service = service
        self._last_plan_notices: list[str] = []

    @property
    def inputs(self) -> list[str]:
        return [column["name"] for column in self.details["inputs"]]

    @property
    def targets(self) -> list[str]:
        return [column["name"] for column in self.details["targets"]]

    @cached_property
    def clock(self) -> Clock:
        """How its training data was timed."""
        return Clock.model_validate(self.details.get("clock", {}))

    def predict(
        self,
        data: Data = None,
        *,
        history: Data = None,
        warmup: int | None = None,
        initial: str | None = None,
        steps: int | None = None,
        interval: float | None = None,
        start: Any = None,
        **options: Any,
    ) -> Any:
        """A table of the same kind as `data`, row for row, with a column for each target.

        A dynamic model runs free. It starts from the first `warmup` rows, whose predictions are
        empty; from the table `history`; or from `initial`, which is "steady" or "zero". A model
        with no input forecasts `steps` beyond its table. `interval=0.9` adds the columns
        `…_lower`, `…_upper` and `unfamiliar`. `time_column` and `sequence_column` order and split
        the rows, and are by default those of training. `start` is the time of the first row, for
        a table that has none. A forecast, or a result with `start`, carries its times.
        """
        options |= {"warmup": warmup, "initial": initial, "steps": steps, "start": start}
        options = given(interval=interval, **options)
        if isinstance(data, list | tuple):
            return [self.predict(table, history=history, **options) for table in recordings(data)]
        if steps is not None and history is None:
            data, history = None, data
        if data is None and history is None:
            raise InvalidInput("Give a table of inputs or, with `steps`, of the measured past.")
        reading = take_reading_options(options)
        future, past = (
            None if table is None else self._source(table, reading, options)
            for table in (data, history)
        )
        reply = self._received(self._backend.predict(future, past, options))
        if data is None or steps is not None:
            return prediction_table(reply, self, history, row_for_row=False)
        is_wide = "tag_column" not in reading
        with_times = start is not None or not is_wide
        return prediction_table(reply, self, data, row_for_row=is_wide, with_times=with_times)

    def evaluate(
        self, data: Data, *, warmup: int | None = None, horizon: int | None = None, **options: Any
    ) -> Document:
        """The errors on measured data, in the targets' units: `["targets"][name]["rmse"]`.

        The first `warmup` rows of each recording are history, and are not scored. `horizon` adds
        the error at each lead up to that many steps, and `importance=True` each input's share.
        """
        return self._judge("evaluate", data, given(warmup=warmup, horizon=horizon, **options))

    def diagnose(self, data: Data, *, target: str | None = None, **options: Any) -> Document:
        """One target, `measured` and `predicted` on the model's steps, as arrays, with the
        `recordings` and `gaps` among them and the residuals' correlations."""
        reply = self._judge("diagnose", data, given(target=target, **options))
        return diagnosis_with_arrays(reply)

    def response(self, input: str | None = None, **fields: Any) -> Document:
        """The response to a step in one input or, for a static model, the curve along it.

        `between` gives the input's two levels, and `at` the other inputs by name.
        """
        return self.ask("response", input=input, **fields)

    def jacobian(self, data: Data = None, *, history: Data = None, **fields: Any) -> Document:
        """The derivatives at each row, as arrays, in the columns' own units.

        A static model gives `jacobian[row, output, input]`, and a dynamic one `A`, `B`, `C` and
        `D`. It starts as `predict` does, but warm-up rows are left out of the result.
        """
        return self.ask("jacobian", inputs=data, history=history, **fields)

    def optimize(self, **fields: Any) -> Document:
        """The best `inputs`, and their `outputs`, of a static model or a dynamic one at rest.

        Give `maximize`, `minimize` or `setpoints`. `fixed` and `bounds` hold inputs and `limits`
        targets, by name. It stays where the data supports the model, unless `within_data=False`.
        """
        return self.ask("optimize", **fields)

    def control(
        self, setpoints: Mapping[str, Any], *, history: Data = None, **fields: Any
    ) -> Document:
        """A plan whose `inputs` bring the targets to their setpoints. Apply its first row.

        It starts from the table `history`. In a loop, give the last plan's `state_before` as
        `state`, and the one row that has happened since as `history`. `horizon` is in steps, and
        `fixed`, `bounds`, `max_change`, `limits`, `weights` and `move_penalty` are by column.
        Only the notices that the last plan did not have become warnings.
        """
        fields["setpoints"] = setpoints
        reply = self._backend.ask("control", self._request(None, history, fields))
        notices = reply.get("notices") or []
        warn(notice for notice in notices if notice not in self._last_plan_notices)
        self._last_plan_notices = notices
        plan: Document = with_arrays(reply)
        return plan

    def linearize(self, at: Mapping[str, Any] | None = None, **fields: Any) -> Document:
        """`A`, `B`, `C`, `D` and `step` at rest under these inputs, as python-control takes them.

        It also gives `poles`, `steady_gain` and a `frequency_response`.
        """
        return self.ask("linearize", at=at, **fields)

    def ask(
        self, operation: str, /, *, inputs: Data = None, history: Data = None, **fields: Any
    ) -> Document:
        """A route's whole reply to a request with these fields, with matrices as arrays.

        `inputs` and `history` are tables, or lists of records.
        """
        return self._received(self._backend.ask(operation, self._request(inputs, history, fields)))

    def stream(self, history: Data, **reading: Any) -> Stream:
        """For a live loop: it holds the state, starting from the measured past."""
        return Stream(self, self._backend, history, take_reading_options(given(**reading)))

    def plot(self, data: Data, **options: Any) -> "Figure":
        """Measured against predicted, with residuals. It takes `predict`'s keywords."""
        from netfit.plotting import plot_fit

        return plot_fit(self, data, options)

    def plot_learned(self) -> "Figure":
        """What each `net` term of its equations has learned, along each of its arguments."""
        from netfit.plotting import plot_learned

        return plot_learned(self.details.get("learned"))

    def export(self, format: str = "json") -> bytes:
        """The weight JSON; or with "pyrenn", "onnx", "c", "casadi" or "fmu", that file."""
        return self._backend.export(format)

    def save(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Write the weight JSON, or the export that `format` or the path's suffix names."""
        path = Path(path).expanduser()
        write_file(path, self.export(format or export_format(path)))

    def __getattr__(self, name: str) -> Any:
        details = self.__dict__.get("details", {})
        if name not in details:
            raise AttributeError(f"This model has no attribute {name!r}", name=name, obj=self)
        return details[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.details})

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the weight JSON. So it has no key, needs no service, and keeps opening."""
        return _unpickle, (self.export(), self.details)

    def __repr__(self) -> str:
        return display.as_text(self.details)

    def _repr_html_(self) -> str:
        return display.as_html(self.details)

    def _judge(self, operation: str, data: Data, options: Document) -> Document:
        reading = take_reading_options(options)
        sources = [self._source(table, reading, options) for table in recordings(data)]
        reply = self._backend.judge(operation, sources, options)
        warn(reply.get("notices") or ())
        return reply

    def _request(self, inputs: Data, history: Data, fields: Document) -> Document:
        request = given(**fields)
        reading = take_reading_options(request)
        if inputs is not None:
            request["inputs"] = records(inputs, self, reading)
        if history is not None:
            past = records(history, self, reading)
            request["history"] = {"inputs": past, "outputs": past}
        return request

    def _source(self, data: Data, reading: Document, options: Document) -> Source:
        roles = filter(None, (self.clock.time_column, self.clock.sequence_column))
        return Source.of(data, reading, [*self.inputs, *self.targets, *roles, *options.values()])

    def _received(self, reply: Document) -> Document:
        warn(reply.get("notices") or ())
        document: Document = with_arrays(reply)
        return document


def _unpickle(weights: bytes, details: Document) -> Model:
    """Pickles name this function, so it stays here."""
    from netfit.local import local_model

    return local_model(weights, details)
