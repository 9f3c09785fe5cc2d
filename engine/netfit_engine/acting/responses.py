"""A model's step responses at the middle of its data, from which control takes its defaults."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.acting.columns import output_spreads, signals_of, spread_of, usual_row
from netfit_engine.base.arrays import Floats
from netfit_engine.data.encoding import NumberCoding
from netfit_engine.model.coder import Coder
from netfit_engine.model.ensemble import combined, run_members
from netfit_engine.model.model import Model

STEPS = 400
LONGEST_DEFAULT = 100
_SHORTEST_DEFAULT = 20
_SLOW = 100
_SIZE = 0.1
"""Of a step, in spreads."""
_PENALTY = 0.2
_RUNAWAY = 1e6


class Responses:
    """How some input columns move some targets."""

    def __init__(self, model: Model, columns: Sequence[int], targets: Sequence[int]) -> None:
        own = _step_responses(model, columns)[:, :, targets]
        late, size = (abs(x).max(axis=(1, 2)) for x in (own[:, -1] - own[:, _SLOW], own[:, -1]))
        self.is_slow = (late > 0.1 * size) | (size >= _RUNAWAY)
        """For each member: whether it integrates, or has a slow tail."""
        paths = combined(model, list(own)).reshape(STEPS, -1)
        if _keeps_moving(paths):  # then its start says all that there is to say
            paths = paths[: _SHORTEST_DEFAULT + max(m.dynamics.memory for m in model.members)]
        # Along the last step's response, so that one which starts the wrong way counts as late.
        progress = paths @ paths[-1] / max(paths[-1] @ paths[-1], np.finfo(float).tiny)
        self.shortest_horizon = _steps_to_stay_above(progress, 0.02)
        """Past any dead time or inverse response."""
        wanted = max(_steps_to_stay_above(progress, 0.7), 2 * self.shortest_horizon)
        self.horizon = min(max(wanted, _SHORTEST_DEFAULT), LONGEST_DEFAULT)
        self._effects = np.square(paths).sum(axis=1).cumsum() / len(columns)

    def move_penalty(self, horizon: int) -> float:
        """In proportion to what a move does within the horizon, or the default one if shorter."""
        steps = min(max(min(horizon, self.horizon), self.shortest_horizon), len(self._effects))
        return float(f"{_PENALTY * self._effects[steps - 1]:.3g}") or 1.0


def _keeps_moving(paths: Floats) -> bool:
    quarter, half, whole = paths[STEPS // 4], paths[STEPS // 2], paths[-1]
    early, late, size = (np.abs(x).max() for x in (half - quarter, whole - half, whole))
    return bool(size >= _RUNAWAY or late > max(early, 0.1 * size))


def _step_responses(model: Model, columns: Sequence[int]) -> Floats:
    """(members, steps, targets, columns), in the target's spreads for one of the input's."""
    coder = Coder(model.inputs)

    def outputs(column: int, sign: float) -> Floats:
        row, coding = usual_row(coder), model.inputs[column]
        assert isinstance(coding, NumberCoding)
        row[column] += sign * _SIZE * spread_of(coding)
        signals = np.zeros((STEPS, model.input_width))
        signals[:, : len(coder.scale)] = signals_of(coder, row[None])
        return np.array([run.outputs for run in run_members(model, signals, None)])

    changes = np.stack([outputs(column, 1.0) - outputs(column, -1.0) for column in columns], -1)
    scales = Coder(model.targets).scale
    changes *= (scales / output_spreads(model))[:, None] / (2 * _SIZE)
    return np.asarray(np.nan_to_num(changes, nan=_RUNAWAY).clip(-_RUNAWAY, _RUNAWAY))


def _steps_to_stay_above(progress: Floats, level: float) -> int:
    if not progress.any():
        return 1
    return int(np.flatnonzero(progress < level).max(initial=-1)) + 2
