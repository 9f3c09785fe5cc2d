"""A static model's outputs, or those at which a dynamic one comes to rest."""

import numpy as np

from netfit_engine.acting.columns import signals_of
from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.interruption import check
from netfit_engine.data.times import Times
from netfit_engine.model.ensemble import combined, run_members
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Query
from netfit_engine.model.start import NO_PAST
from netfit_engine.model.warnings import model_warnings

_AT_REST = Query(initial="steady")
_NO_TIME = "The model reads the calendar, which was taken at its mean. Give `start` for one time."


class Rest:
    def __init__(self, predictor: Predictor, time: float | str | None) -> None:
        """A calendar stands still at that time or, with none, at its mean."""
        self._predictor, self._model = predictor, predictor.model
        calendar, self._notices = self._model.calendar, []
        self._further = np.zeros(self._model.input_width - len(predictor.inputs.scale))
        if calendar and time is None:
            self._notices.append(_NO_TIME)
        elif calendar:
            times = Times.parse([time], "/start", are_dates=True).in_zone(calendar.time_zone)
            self._further = calendar.beside(np.empty((1, 0)), times)[0]

    def signals(self, rows: Floats) -> Floats:
        signals = signals_of(self._predictor.inputs, rows)
        if not len(self._further):
            return signals
        return np.hstack([signals, np.tile(self._further, (len(rows), 1))])

    def notices_for(self, signals: Floats) -> list[str]:
        """What to know before acting on one row."""
        own = signals[:, : len(self._predictor.inputs.scale)]
        return model_warnings(self._model) + self._notices + self._predictor.range_notices(own)

    def state(self, signals: Floats) -> Floats | None:
        """Under one row of signals. None if the model has no single rest point there."""
        check()
        try:
            return self._predictor.starter.state_for(_AT_REST, NO_PAST, signals, [])
        except InvalidInput:
            return None

    def outputs(self, signals: Floats) -> Floats:
        """Scaled, for each row. NaN where there is no rest point."""
        return combined(self._model, self.own_outputs(signals))

    def own_outputs(self, signals: Floats) -> list[Floats]:
        """Likewise, for each member."""
        model = self._model
        if not model.is_dynamic:
            return [run.outputs for run in run_members(model, signals, None)]
        own = np.full(
            (len(model.members), len(signals), len(self._predictor.targets.scale)), np.nan
        )
        for number, row in enumerate(signals[:, None]):
            if (state := self.state(row)) is not None:
                own[:, number] = [run.outputs[0] for run in run_members(model, row, state)]
        return list(own)
