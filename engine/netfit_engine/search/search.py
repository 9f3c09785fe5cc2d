"""A search, as a function from its results to its next round. `running` runs the trials."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from netfit_engine.base.interruption import interruptible
from netfit_engine.base.numerics import numerics
from netfit_engine.data.samples import Samples
from netfit_engine.fitting.measure import Measure
from netfit_engine.fitting.outcome import Outcome
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import GridSearch, Plan
from netfit_engine.search.auto import AutoStep
from netfit_engine.search.grid import GridStep
from netfit_engine.search.trials import Round, Trial, TrialResult
from netfit_engine.training.monitor import Interrupted


@numerics()
def advance(
    plan: Plan,
    samples: Samples,
    initial: Model | None,
    results: Sequence[TrialResult],
    *,
    pending: Sequence[Trial] = (),
    elapsed: float,
    slots: int,
    cancelled: bool,
    check: Callable[[], None] = lambda: None,
) -> Round | Outcome:
    """From the results so far, in the order of their trials, to further trials or a choice.

    `pending` are the trials that the last round left unawaited, whether or not they have ended.
    `elapsed` and `slots` change the outcome only where its stop reason is `max_seconds`. Raises
    NetfitError if the search is over and no trial gave a model. `check` raises Interrupted if a
    cancel comes meanwhile.
    """

    def step(cancelled: bool) -> Round | Outcome:
        if isinstance(plan.method, GridSearch):
            grid = GridStep(plan, plan.method, samples, initial)
            return grid.take(results, elapsed, slots, cancelled)
        return AutoStep(plan, samples, results, pending, slots).take(elapsed, cancelled)

    if not cancelled:
        with suppress(Interrupted), interruptible(check) if results else nullcontext():
            return _measured(step(cancelled=False), samples)
    return _measured(step(cancelled=True), samples)


def _measured(step: Round | Outcome, samples: Samples) -> Round | Outcome:
    measure = Measure.of(samples, is_search=True)
    board = tuple(
        row.replace(
            measure=measure.name,
            held_out=row.validation_error and measure.scale * row.validation_error,
        )
        for row in step.leaderboard
    )
    if isinstance(step, Round) and step.history:
        step = replace(step, history=measure.added_to(step.history))
    return replace(step, leaderboard=board)
