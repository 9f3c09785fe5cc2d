"""A model's runs over measured sequences, each equal to a prediction from the rows before it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.data.samples import Samples
from netfit_engine.dynamics.observed import START_ROWS
from netfit_engine.model.ensemble import (
    combined,
    joint_state,
    measurements,
    measurements_needed,
    member_state,
    run_members,
    state_from_history,
)
from netfit_engine.model.model import Member, Model

MOST_ORIGINS = 10_000
MOST_FORECAST_VALUES = 2_000_000
FITS_FOR_ONE_STEP = 400
FITS_FOR_LEADS = 2_000
"""Members that fit their state anew at each origin share this many fits."""
FEWEST_FITTED_ORIGINS = 40
_MOST_MEMBER_VALUES = 32_000_000
"""Of all members' forecasts together."""


class Stretch(NamedTuple):
    """One sequence: rows from `start` are history, and those from `first` are scored."""

    start: int
    first: int
    stop: int


def warm_rows(model: Model, targets: Floats, warmup: int) -> int:
    """A sequence's warm-up, grown until it holds the measurements that a history needs."""
    needed = measurements_needed(model)
    if not needed or not np.isnan(targets[:warmup]).any():
        return warmup
    measured = [np.flatnonzero(~np.isnan(column)) for column in targets.T]
    if min(map(len, measured)) < needed:
        return len(targets)
    return max(warmup, *(int(rows[needed - 1]) + 1 for rows in measured))


def stretches(model: Model, samples: Samples, warmups: int | Sequence[int]) -> list[Stretch]:
    """The sequences that outlast their warm-up, which each may have its own of."""
    found, needs_measurements = [], measurements_needed(model)
    each = np.broadcast_to(warmups, len(samples.sequences)).tolist()
    for sequence, warmup in zip(samples.sequences, each, strict=True):
        start, stop = sequence.start, sequence.stop
        warm = (
            warm_rows(model, samples.targets[start:stop], warmup) if needs_measurements else warmup
        )
        if (first := start + warm) < stop:
            found.append(Stretch(start, first, stop))
    return found


def chunks(model: Model, start: int, stop: int) -> Iterator[slice]:
    rows = model.chunk_rows
    return (slice(row, min(row + rows, stop)) for row in range(start, stop, rows))


def whole_run(
    model: Model, samples: Samples, stretch: Stretch, *, one_step: bool = False
) -> Iterator[tuple[slice, Floats]]:
    """The scored rows and their outputs, in chunks: running free, or fed the measured outputs."""
    state, past = None, slice(stretch.start, stretch.first)
    if model.is_dynamic and stretch.first > stretch.start:
        state = state_from_history(model, samples.inputs[past], samples.targets[past])
    for rows in chunks(model, stretch.first, stretch.stop):
        measured = measurements(model, samples.targets[rows]) if one_step else None
        runs = run_members(model, samples.inputs[rows], state, measured=measured)
        state = joint_state(runs)
        yield rows, combined(model, [run.outputs for run in runs])


def refits(member: Member) -> bool:
    return member.history == "fit" and member.dynamics is member.plant and member.plant.memory > 0


def replays_exactly(model: Model) -> bool:
    """Whether one run that is fed the measured outputs gives every one-step prediction."""
    return not any(
        refits(member) or (member.history == "zero" and member.dynamics.has_hidden_state)
        for member in model.members
    )


def most_origins(model: Model, horizon: int | None) -> int:
    values = (horizon or 1) * model.members[0].dynamics.outputs
    room = min(MOST_FORECAST_VALUES, _MOST_MEMBER_VALUES // len(model.members))
    most = min(MOST_ORIGINS, max(room // values, 1))
    if fitting := sum(map(refits, model.members)):
        fits = FITS_FOR_LEADS if horizon else FITS_FOR_ONE_STEP
        return min(most, max(fits // fitting, FEWEST_FITTED_ORIGINS))
    return most


class Leads:
    """Forecasts from a bounded number of origins. Arrays are (origins, horizon, outputs)."""

    def __init__(
        self, model: Model, samples: Samples, parts: Sequence[Stretch], horizon: int | None
    ) -> None:
        most, horizon = most_origins(model, horizon), horizon or 1
        groups = zip(parts, _spread_origins(parts, horizon, most), strict=True)
        starts = [(part.start, origins) for part, origins in groups if len(origins)]
        self.outputs = np.concatenate([_forecasts(model, samples, *x, horizon) for x in starts])
        rows = np.concatenate([origins for _, origins in starts])
        self.targets = samples.targets[rows[:, None] + np.arange(horizon)]
        self.last = np.concatenate([_before(samples, *start) for start in starts])[:, None]


def _before(samples: Samples, start: int, rows: Ints) -> Floats:
    """The targets one step before the given rows of the sequence that begins at `start`."""
    return np.where((rows > start)[:, None], samples.targets[rows - 1], np.nan)


def _spread_origins(parts: Sequence[Stretch], horizon: int, most: int) -> list[Ints]:
    """For each stretch, rows that `horizon` steps can start at: all, or `most` evenly spaced."""
    counts = [max(part.stop - part.first - horizon + 1, 0) for part in parts]
    ends = np.cumsum(counts)
    chosen = np.linspace(0, ends[-1] - 1, min(most, ends[-1])).round().astype(np.int64)
    groups = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    return [
        group - (end - count) + part.first
        for group, end, count, part in zip(groups, ends, counts, parts, strict=True)
    ]


def _forecasts(model: Model, samples: Samples, start: int, origins: Ints, horizon: int) -> Floats:
    """(origins, horizon, outputs), each with the rows from `start` up to its origin as history."""
    rows = slice(start, int(origins[-1]) + horizon)
    inputs, measured = samples.inputs[rows], measurements(model, samples.targets[rows])
    places, outputs = (origins - start).tolist(), []
    for member in model.members:
        states = states_at(member, inputs, measured, places, model.min_history)
        runs = (
            member.dynamics.simulate(member.weights, inputs[origin : origin + horizon], state)
            for origin, state in zip(places, states, strict=True)
        )
        outputs.append(np.array([run.outputs for run in runs]))
    return combined(model, outputs)


def states_at(
    member: Member, inputs: Floats, measured: Floats, origins: Sequence[int], min_history: int
) -> Iterator[Floats]:
    """At each origin, with all rows before it as history. One run is carried through the rows that
    every later history treats in the same way."""
    carried, reached = None, 0
    for origin in origins:
        shared = max(origin - (member.fit_window or origin), 0) if refits(member) else origin
        rows, rest = slice(reached, shared), slice(shared, origin)
        if member.dynamics is member.plant:
            known = None if refits(member) else measured[rows]
            run = member.dynamics.simulate(member.weights, inputs[rows], carried, measured=known)
            carried = run.state
            yield member_state(member, inputs[rest], measured[rest], carried, min_history)
        else:
            if reached < START_ROWS:
                carried, rows = None, slice(origin)
            carried = member_state(member, inputs[rows], measured[rows], carried, min_history)
            yield carried
        reached = shared
