"""Whether a job's samples are screened for bad readings. Their size decides, never the clock."""

from typing import NamedTuple

from netfit_engine.base.limits import Limits
from netfit_engine.data.samples import Task
from netfit_engine.planning.method import Draft
from netfit_engine.screening.gross import RULES

_MOST_SECONDS = 15.0


class Screening(NamedTuple):
    memory_bytes: int = 0
    """0 if there is none."""
    notes: tuple[str, ...] = ()


def choose_screening(
    draft: Draft, task: Task, widths: tuple[int, int], rows: int, limits: Limits
) -> Screening:
    if task != "regression" or draft.training.loss not in RULES:
        return Screening()
    seconds, allowed = screening_seconds(*widths, rows, draft.dynamic), draft.training.max_seconds
    memory = 8 * rows * (4 * sum(widths) + 24)
    if seconds > _MOST_SECONDS or memory > limits.max_job_memory_bytes:
        cause = "the data is too large for that. Remove any yourself"
    elif allowed and 2 * seconds > allowed:
        cause = f"that needs a `max_seconds` of {2 * seconds + 0.05:.1f} or more"
    else:
        return Screening(memory)
    return Screening(notes=(f"Spikes and frozen readings were not looked for: {cause}.",))


def screening_seconds(inputs: int, targets: int, rows: int, dynamic: bool) -> float:
    """About the time on one core, with faults in every column."""
    if dynamic:
        pilots = 0.002 * (3 * inputs + 4) * targets * max((inputs / 60) ** 2, 1.0)
    else:
        pilots = 0.04 + 0.008 * (inputs + targets)
    return pilots * min(max(rows / 2_000, 0.3), 1.5) + 6e-7 * rows * (inputs + targets)
