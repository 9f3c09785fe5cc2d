"""A model's state, held across a live loop."""

from typing import TYPE_CHECKING, Any

from netfit.documents import Document
from netfit.rows import prediction_columns, records, with_arrays
from netfit.tables import Data, same_kind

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
        """Take in rows that have happened: their inputs, and any targets that were measured."""
        model, before = self._model, self._state_before_recent
        recent = self._recent + records(data, model.inputs + model.targets, self._reading)
        state = self._state_after(recent, before)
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
        columns = prediction_columns(reply, self._model.targets)
        if data is None:
            return same_kind(self._last_table, columns, row_for_row=False)
        return same_kind(data, columns)

    def _state_after(self, rows: list[Document], before: Document | None) -> Document | None:
        """A reply has the state ahead of its first row, so any one row is asked for."""
        request: Document = {"inputs": rows[-1:]} if self._model.inputs else {"steps": 1}
        request |= {"history": {"inputs": rows, "outputs": rows}, "state": before}
        state: Document | None = with_arrays(
            self._backend.ask("predict", request).get("state_before")
        )
        return state
