"""From `auto`'s last results to one model, and the reasons for it."""

from collections import Counter
from collections.abc import Sequence

from netfit_engine.arrays import Floats
from netfit_engine.model.model import Model
from netfit_engine.progress import Outcome, StopReason
from netfit_engine.search.entries import describe, leaderboard, shown_error
from netfit_engine.search.jury import Jury, all_folds
from netfit_engine.search.selection import Pick
from netfit_engine.search.trials import FoldResult, Trial, TrialResult
from netfit_engine.training.fit import finish
from netfit_engine.training.held_out import error_quantiles

_ASTRAY = 4.0

Source = tuple[Trial, int | None, FoldResult]
"""A run, with the trial and the fold that trained it."""


def assemble(jury: Jury, finals: Sequence[TrialResult], reason: StopReason) -> Outcome:
    samples, errors = jury.explorer.samples, None
    done = [result for result in finals if result.folds and result.folds[0].stable]
    picks: list[Pick] = []
    if done and done[0].trial.origin_fold is None:
        best = min(done, key=lambda result: result.folds[0].error)
        sources: list[Source] = [(best.trial, None, best.folds[0])]
        choice = (
            f"Chose {describe(best.trial.candidate)}, fitted to every row. No candidate predicted "
            "held-out rows better than their mean, so do not trust it between the rows."
        )
    else:
        picks, sources = _chosen_runs(jury, done)
        tested = picks if len(picks) > 1 else all_folds(picks[0].entry)
        errors = None if samples.is_classification else error_quantiles(jury.residuals(tested))
        choice = _choice(jury, picks, tested)
    model = _model(jury, sources, errors)
    board = leaderboard(jury.entries, chosen={pick.entry.trial.entry for pick in picks})
    return Outcome(model, reason, *finish(jury.explorer.plan, samples, model), board, choice)


def _chosen_runs(jury: Jury, done: Sequence[TrialResult]) -> tuple[list[Pick], list[Source]]:
    """The runs that were trained on all rows and stayed stable, if they still beat the linear
    model. Otherwise the jury's verdict, trained as far as it got."""
    by_key = {(result.trial.entry, result.trial.origin_fold or 0): result for result in done}
    entries = {entry.trial.entry: entry for entry in jury.entries}
    picks = [Pick(entries[entry], fold) for entry, fold in by_key]
    # A run has gone astray if it is now far behind both its own past and the other runs.
    errors = [result.folds[0].error for result in by_key.values()]
    picks = [
        pick
        for pick, error in zip(picks, errors, strict=True)
        if error <= _ASTRAY * max(pick.result.error, min(errors))
    ]
    picks = picks if jury.beats_linear(picks) else jury.verdict()
    sources: list[Source] = []
    for pick in picks:
        if final := by_key.get((pick.entry.trial.entry, pick.fold)):
            sources.append((final.trial, None, final.folds[0]))
        else:
            sources.append((pick.entry.trial, pick.fold, pick.result))
    return picks, sources


def _model(jury: Jury, sources: Sequence[Source], errors: Floats | None) -> Model:
    samples, members, warmup = jury.explorer.samples, [], 0
    for trial, fold, result in sources:
        trainer = jury.trainer(trial, fold)
        members.append(trainer.member(result.runs[0].best))
        warmup = max(warmup, trainer.recipe.warmup)
    how = jury.combine if len(members) > 1 else "mean"
    return Model(samples.input_codings, samples.target_codings, tuple(members), warmup, errors, how)


def _choice(jury: Jury, picks: Sequence[Pick], tested: Sequence[Pick]) -> str:
    explorer, samples = jury.explorer, jury.explorer.samples
    what = Counter(describe(pick.entry.trial.candidate) for pick in picks).most_common(1)[0][0]
    if len(picks) > 1:
        what = f"the {jury.combine} of {len(picks)} networks, led by {what}"
    measure = "classification error" if samples.is_classification else "RMSE of the scaled targets"
    if explorer.plan.dynamic:
        measure += f" up to {explorer.horizon} steps ahead" if explorer.horizon else " in free run"
    tried = [entry for entry in jury.entries if entry.folds]
    among = f"out of {len(tried)} candidates" if len(tried) > 1 else "the only candidate tried"
    text = f"Chose {what}, {among}."
    if (shown := shown_error(jury.error(tested))) is not None:
        text += f" Its held-out {measure} is {shown:.3g}"
        if jury.linear and (len(picks) > 1 or picks[0].entry is not jury.linear):
            text += (
                f", against {shown_error(jury.linear_error(tested)):.3g} for the best linear one"
            )
        text += "."
    if unstable := sum(not entry.is_stable for entry in tried):
        text += f" Candidates with an unstable run, which was left out: {unstable}."
    return text
