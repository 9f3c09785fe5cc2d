"""A user's own search: every combination on the same held-out rows, then the best on all rows."""

from collections.abc import Sequence
from dataclasses import replace

from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.variants import combinations, variants
from netfit_engine.progress import Outcome, StopReason
from netfit_engine.samples import Samples
from netfit_engine.search.entries import entries_of, leaderboard, progress
from netfit_engine.search.layout import Layout
from netfit_engine.search.running import fold_trainers
from netfit_engine.search.selection import best_entry
from netfit_engine.search.trials import Candidate, Round, Trial, TrialResult
from netfit_engine.training.fit import finish, leader, model_of
from netfit_engine.training.serial import rows_are_serial

_SHARE = 0.2
_EXPLORING = 0.75
"""Of `max_seconds`, where the winner is still to be trained on all rows."""


def _first_round(plan: Plan, samples: Samples, initial: Model | None, slots: int) -> Round:
    training, requests = plan.request.training, variants(plan)
    layout = Layout(
        rows=len(samples.targets),
        share=training.validation or _SHARE,
        seed=training.seed,
        dynamic=plan.dynamic,
        contiguous=plan.dynamic or rows_are_serial(samples),
    )
    deadline = training.max_seconds and training.max_seconds * (
        1 if training.validation else _EXPLORING
    )
    trials = [
        Trial(
            entry=number,
            round=0,
            layout=layout,
            candidate=Candidate(network=request.network, training=request.training),
            folds=(0,),
            deadline=deadline,
            seconds=deadline and deadline / -(-len(requests) // max(slots, 1)),
        )
        for number, request in enumerate(requests)
    ]
    history = max(fold_trainers(plan, samples, initial, t, None)[0].recipe.warmup for t in trials)
    layout = layout.model_copy(update={"history": history})
    return Round(tuple(trial.model_copy(update={"layout": layout}) for trial in trials), (), None)


def advance_listed(
    plan: Plan,
    samples: Samples,
    initial: Model | None,
    results: Sequence[TrialResult],
    *,
    elapsed: float,
    slots: int,
    cancelled: bool,
) -> Round | Outcome:
    if not results and not cancelled:
        return _first_round(plan, samples, initial, slots)
    training, entries = plan.request.training, entries_of(results)
    winner, settings = best_entry(entries), combinations(plan.request)
    number, last = winner.trial.entry, results[-1]
    if last.trial.kind == "explore" and not (training.validation or cancelled):
        update = {"kind": "final", "round": 1, "folds": (None,), "seconds": None}
        final = winner.trial.model_copy(update=update | {"deadline": training.max_seconds})
        board = leaderboard(entries, running=[number], settings=settings)
        return Round((final,), board, progress(entries, elapsed))

    def model_from(result: TrialResult) -> Model:
        trainers = fold_trainers(plan, samples, initial, result.trial, result.trial.folds[0])
        return model_of(list(zip(trainers, result.folds[0].runs, strict=False)), samples, initial)

    tested = winner.trained[-1]
    is_retrained = last.trial.kind == "final" and bool(last.folds) and last.folds[0].stable
    if is_retrained and last.cut_short:  # half a run on all rows may be worse than a whole one
        is_retrained = last.folds[0].error <= tested.folds[0].error
    model = model_from(tested)
    if is_retrained:
        model = replace(model_from(last), held_out_errors=model.held_out_errors)
    runs = (last if is_retrained else tested).folds[0].runs
    reason: StopReason = runs[leader(runs)].stop_reason or "max_seconds"
    if cancelled or any(result.cut_short for result in results):
        reason = "cancelled" if cancelled else "max_seconds"
    values = ", ".join(f"{path} = {value}" for path, value in settings[number].items())
    choice = (
        f"Chose {values}: of {len(entries)} combinations, it had the lowest error on the "
        f"{winner.trial.layout.share:.0%} of rows that were held out"
        + (", among the stable ones" * any(e.folds and not e.is_stable for e in entries))
        + (". It was then trained on all rows." if is_retrained else ".")
    )
    board = leaderboard(entries, chosen=[number], settings=settings)
    return Outcome(model, reason, *finish(plan, samples, model), board, choice)
