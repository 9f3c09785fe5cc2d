"""The two functions that a host calls to run a search."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan
from netfit_engine.progress import Outcome
from netfit_engine.samples import Samples
from netfit_engine.search.auto import advance_auto
from netfit_engine.search.listed import advance_listed
from netfit_engine.search.running import run_trial
from netfit_engine.search.trials import Round, TrialResult

__all__ = ["advance", "run_trial"]


@np.errstate(all="ignore")
def advance(
    plan: Plan,
    samples: Samples,
    initial: Model | None,
    results: Sequence[TrialResult],
    *,
    elapsed: float,
    slots: int,
    cancelled: bool,
) -> Round | Outcome:
    """From all results so far, in the order of their trials, to further trials or a choice.

    `elapsed` and `slots` change the outcome only where its stop reason is `max_seconds`. Raises
    NetfitError if the search is over and no trial gave a model.
    """
    if plan.request.search:
        return advance_listed(
            plan, samples, initial, results, elapsed=elapsed, slots=slots, cancelled=cancelled
        )
    return advance_auto(plan, samples, results, elapsed=elapsed, slots=slots, cancelled=cancelled)
