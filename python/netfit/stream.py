"""A model's state, held across a live loop."""

from typing import TYPE_CHECKING, Any

from netfit.documents import Document
from netfit.errors import warn
from netfit.rows import prediction_table, records, with_arrays
from netfit.tables import Data
from netfit_engine.model.start import IN_HISTORY

if TYPE_CHECKING:
    from netfit.model import Backend, Model

_RECENT_ROWS = 50
"""A state that was fitted to the last row alone would carry that row's noise."""


class Stream:
    """Knows where the system is now. `update` moves it on, and `predict` looks ahead.

    Both take a table, or one row such as `{"pump": 4.0}`. A call that fails changes nothing.
    """

    def __init__(
        self, model: "Model", backend: "Backend", history: Data, reading: Document
    ) -> None:
        self._model, self._backend, self._reading = model, backend, reading
        self._recent: list[Document] = []
        self._state_before_recent: Document | None = None
        self._state: Document | None = None
        self._last_table = history
        self.update(history)

    def update(self, data: Data) -> None:
        """Take in rows that have happened: their inputs, and any targets that were measured.

        An input that is None or NaN keeps its last reading.
        """
        model, before = self._model, self._state_before_recent
        recent, time = self._recent, model.clock.time_column
        rows = records(data, model, self._reading)
        if recent and rows and (time in rows[0]) != (time in recent[0]):
            before, recent = self._state, []  # rows with times cannot join rows with none
        recent = recent + rows
        has_gaps = any(row.get(name) is None for row in rows for name in model.inputs)
        state = self._state_after(recent, before, warns=has_gaps or not self._recent)
        kept = max(_RECENT_ROWS, model.min_history)
        if len(recent) >= 2 * kept:
            before, recent = self._state_after(recent[:-kept], before), recent[-kept:]
        self._state, self._state_before_recent, self._recent = state, before, recent
        self._last_table = data

    def predict(self, data: Data = None, *, steps: int | None = None, **fields: Any) -> Any:
        """What planned inputs would lead to from now; with no input, the next `steps`."""
        reply = self._model.ask(
            "predict", inputs=data, steps=steps, state=self._state, **self._reading, **fields
        )
        if data is None:
            return prediction_table(reply, self._model, self._last_table, row_for_row=False)
        return prediction_table(reply, self._model, data, with_times="start" in fields)

    def _state_after(
        self, rows: list[Document], before: Document | None, *, warns: bool = False
    ) -> Document | None:
        """A reply has the state ahead of its first row, so any one row is asked for."""
        latest = {
            name: next((row[name] for row in reversed(rows) if row.get(name) is not None), None)
            for name in self._model.inputs
        }
        request: Document = {"inputs": [latest]} if latest else {"steps": 1}
        request |= {"history": {"inputs": rows, "outputs": rows}, "state": before}
        reply = self._backend.ask("predict", request)
        if warns:
            warn([text for text in reply.get("notices") or () if text.startswith(IN_HISTORY)])
        state: Document | None = with_arrays(reply.get("state_before"))
        return state
