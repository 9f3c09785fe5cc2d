"""The time that a job takes to score and assess its model, and how that is kept short.

Like `search.budget`, it goes by rough times and never by measured ones.
"""

from collections.abc import Sequence

from netfit_engine.data.samples import Samples
from netfit_engine.dynamics.interface import Dynamics
from netfit_engine.planning.plan import Plan
from netfit_engine.training.split import Reserve

BRIEF_SECONDS = 0.3
"""For what must still be done after a cancel."""
_SHARE = 0.3
"""Of `max_seconds`."""
_PASSES = 4
_ROW_SECONDS = 1.5e-7
_SEQUENCE_SECONDS = 4e-4
_START_SECONDS, _FITTED_START_SECONDS = 4e-4, 4e-3


def pass_seconds(dynamics: Dynamics, rows: int) -> float:
    return rows * (3e-8 + 1e-10 * dynamics.weight_count)


def scoring_seconds(members: Sequence[Dynamics], samples: Samples) -> float:
    """The part that grows with the data."""
    rows, further = len(samples.targets), len(samples.sequences) - 1
    seconds = _ROW_SECONDS * rows * samples.widths[1] + _SEQUENCE_SECONDS * further
    for dynamics in members:
        start = _FITTED_START_SECONDS if dynamics.has_hidden_state else _START_SECONDS
        seconds += _PASSES * pass_seconds(dynamics, rows) + start * further
    return seconds


def allowed_seconds(max_seconds: float | None) -> float:
    return float("inf") if max_seconds is None else max(_SHARE * max_seconds, BRIEF_SECONDS)


def training_seconds(max_seconds: float, members: Sequence[Dynamics], samples: Samples) -> float:
    """What is left once scoring these members has its time."""
    return max_seconds - min(scoring_seconds(members, samples), _SHARE * max_seconds)


def affordable(plan: Plan, reserve: Reserve, share: float, warmup: int = 0) -> Reserve:
    """About this share of the rows, in which the job's network still has room to run."""
    steps = max(plan.shortest_sequence, warmup + 1) + (plan.method.training.horizon or 0)
    return reserve if share >= 1.0 else reserve.thinned(share, steps)
