"""Which inputs matter: how far the outputs move when one input is taken from other rows.

With independent inputs, that mean square is twice the input's total Sobol index. A
dynamic model's input is moved in time as a whole, so that it keeps its pace.
"""

from collections.abc import Sequence

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.interruption import check
from netfit_engine.base.limits import CHUNK_VALUES
from netfit_engine.data.encoding import spans
from netfit_engine.data.samples import Samples
from netfit_engine.model.ensemble import combined, run_members, state_from_history
from netfit_engine.model.forecasts import stretches
from netfit_engine.model.model import Model

SHIFTS = (0.382, 0.586, 0.732)
"""As shares of the rows. No period fits them all."""
MOST_SEQUENCES = 50
_MOST_ROWS, _MOST_STEPS, _FEWEST_ROWS = 2_000, 10_000, 100


def most_rows(model: Model) -> int:
    """That are used. Wide data gets fewer, since each input needs runs of its own."""
    room = max(CHUNK_VALUES // max(model.members[0].dynamics.inputs, 1), _FEWEST_ROWS)
    return min(_MOST_STEPS if model.is_dynamic else _MOST_ROWS, room)


@np.errstate(all="ignore")
def importance(
    model: Model, samples: Samples, warmup: Sequence[int] | int | None
) -> list[dict[str, float | None]]:
    """For each target, each input's share. They are None where the model's own run overflows."""
    inputs, starts, ends = (
        _sequences(model, samples, warmup or 0)
        if model.is_dynamic
        else _random_rows(model, samples)
    )

    def outputs_for(rows: Floats) -> Floats:
        check()
        parts = zip(np.split(rows, ends[:-1]), starts, strict=True)
        runs = (run_members(model, part, state) for part, state in parts)
        return np.concatenate([combined(model, [run.outputs for run in each]) for each in runs])

    usual, others = outputs_for(inputs), inputs
    if model.is_dynamic and len(inputs) < len(samples.inputs) // 2:
        # The rows in use may all lie where an input stands still.
        others = samples.inputs[len(samples.inputs) - len(inputs) :]
    # Unheard-of combinations of inputs may throw a run far off, and must not decide alone.
    farthest = 1.0 if model.classes else np.maximum(np.ptp(usual, axis=0), 1.0)
    effects, mixed = np.zeros((len(model.inputs), usual.shape[1])), inputs.copy()
    for column, span in enumerate(spans(model.inputs)):
        for shift in SHIFTS:
            mixed[:, span] = np.roll(others[:, span], round(shift * len(inputs)), axis=0)
            effects[column] += np.square(np.fmin(abs(outputs_for(mixed) - usual), farthest)).sum(0)
        mixed[:, span] = inputs[:, span]
    effects[:, ~np.isfinite(usual).all(axis=0)] = np.nan
    if model.classes:
        effects = effects.sum(axis=1, keepdims=True)
    shares = effects / np.maximum(effects.sum(axis=0), np.finfo(float).tiny)
    return [
        {
            coding.name: None if np.isnan(share) else share
            for coding, share in zip(model.inputs, column, strict=True)
        }
        for column in shares.T.tolist()
    ]


_Runs = tuple[Floats, Sequence[Floats | None], Sequence[int]]
"""Rows of inputs, and each run's first state and end among them."""


def _random_rows(model: Model, samples: Samples) -> _Runs:
    count = min(len(samples.inputs), most_rows(model))
    rows = np.random.default_rng(0).choice(len(samples.inputs), count, replace=False)
    return samples.inputs[rows], [None], [count]


def _sequences(model: Model, samples: Samples, warmup: Sequence[int] | int) -> _Runs:
    """The longest ones, with an equal part of the rows for each."""
    parts = sorted(stretches(model, samples, warmup), key=lambda part: part.first - part.stop)
    parts, room = parts[:MOST_SEQUENCES], most_rows(model)
    blocks, starts = [], []
    for number, (start, first, stop) in enumerate(reversed(parts)):
        length = min(stop - first, room // (len(parts) - number))
        room -= length
        blocks.append(samples.inputs[first : first + length])
        past = samples.inputs[start:first], samples.targets[start:first]
        starts.append(state_from_history(model, *past) if first > start else None)
    return np.concatenate(blocks), starts, np.cumsum([len(block) for block in blocks]).tolist()
