"""`auto`: explore on held-out rows, train the best runs on all rows, and combine them."""

from collections.abc import Sequence
from math import log

from netfit_engine.planning.plan import Plan
from netfit_engine.progress import Outcome, StopReason
from netfit_engine.samples import Samples
from netfit_engine.search.assembly import assemble
from netfit_engine.search.cost import iteration_seconds, pass_seconds
from netfit_engine.search.entries import Entry, entries_of, leaderboard, progress
from netfit_engine.search.explorer import NOMINAL_CORES, RUNGS, Explorer
from netfit_engine.search.jury import Jury
from netfit_engine.search.selection import Pick, level
from netfit_engine.search.trials import Round, Trial, TrialResult

_PATIENCE = 3
_LEAST_GAIN = log(1.02)
"""Exploring ends once this many rounds have not lowered the squared error by this much."""
_MOST_ROUNDS = 60
_FINAL_SHARE = (0.05, 0.45)
"""The least and the most of the budget that is kept for training on all rows."""
_LEAST_FINAL_ITERATIONS = 15


def _has_converged(results: Sequence[TrialResult], explorer: Explorer) -> bool:
    rounds, folds = results[-1].trial.round + 1, explorer.layout.folds
    if rounds <= _PATIENCE + 1 or rounds >= _MOST_ROUNDS:
        return rounds >= _MOST_ROUNDS
    earlier = [result for result in results if result.trial.round < rounds - _PATIENCE]
    return not level(entries_of(results), folds) < level(entries_of(earlier), folds) - _LEAST_GAIN


def _final_iterations(explorer: Explorer, pick: Pick) -> int:
    """A run that has seen most of the rows only needs to settle, but a class boundary may have
    to move far for the rest."""
    settles = explorer.layout.folds > 1 and not explorer.samples.is_classification
    return 20 if settles else max(RUNGS[1], min(pick.entry.iterations, RUNGS[2]))


def _iteration_seconds(explorer: Explorer, pick: Pick) -> float:
    graph = explorer.graph(pick.entry.trial.candidate.network)
    return iteration_seconds(graph, len(explorer.samples.targets))


def _last_deadline(explorer: Explorer, picks: Sequence[Pick]) -> float:
    """Leaves the time that scoring the model takes."""
    rows = len(explorer.samples.targets)
    graphs = [explorer.graph(pick.entry.trial.candidate.network) for pick in picks]
    scoring = sum(4 * pass_seconds(graph, rows) + 0.08 * graph.is_recurrent for graph in graphs)
    return max(0.98 * explorer.seconds - scoring - 0.05, 0.6 * explorer.seconds)


def _exploring_deadline(explorer: Explorer, picks: Sequence[Pick], slots: int) -> float:
    needed = sum(_final_iterations(explorer, p) * _iteration_seconds(explorer, p) for p in picks)
    least, most = (share * explorer.seconds for share in _FINAL_SHARE)
    reserve = min(max(needed / max(slots, 1), least), most) if picks else (least + most) / 2
    return _last_deadline(explorer, picks) - reserve


def _final_trials(
    jury: Jury, last: Trial, elapsed: float, slots: int, hurried: bool
) -> list[Trial]:
    explorer, picks = jury.explorer, jury.verdict()
    deadline, slots = _last_deadline(explorer, picks), max(slots, 1)
    cores = slots if hurried else NOMINAL_CORES
    left = deadline - elapsed if hurried else _FINAL_SHARE[1] * explorer.seconds
    # Fewer members, each trained well, beat many that have barely seen the other rows.
    while len(picks) > cores and cores * left < _LEAST_FINAL_ITERATIONS * sum(
        _iteration_seconds(explorer, pick) for pick in picks
    ):
        picks = picks[:-1]
    trials, turns = [], -(-len(picks) // slots)
    for pick in picks:
        trial, candidate = pick.entry.trial, pick.entry.trial.candidate
        iterations = _final_iterations(explorer, pick) * (4 if hurried and turns < 4 else 1)
        if jury.doubt > picks[0].result.error:  # a closer fit to this record would not carry over
            iterations = _LEAST_FINAL_ITERATIONS
        training = explorer.training(candidate.network, iterations, trial.entry)
        update = {
            "kind": "final",
            "round": last.round + 1,
            "candidate": candidate.model_copy(update={"training": training}),
            "folds": (None,),
            "weights": pick.result.weights,
            "origin_fold": pick.fold,
            "deadline": deadline,
            "seconds": (deadline - elapsed) / turns * (1 if explorer.layout.folds == 1 else 3),
            "hurried": hurried,
        }
        trials.append(trial.model_copy(update=update))
    return trials


def advance_auto(
    plan: Plan,
    samples: Samples,
    results: Sequence[TrialResult],
    *,
    elapsed: float,
    slots: int,
    cancelled: bool,
) -> Round | Outcome:
    explorer = Explorer(plan, samples, results[0].trial.layout if results else None)
    entries = entries_of(results)
    jury = Jury(explorer, entries)

    def as_round(trials: list[Trial]) -> Round:
        in_play = [*trials, *(pick.entry.trial for pick in jury.shortlist)]
        board = leaderboard(entries, running={trial.entry for trial in in_play})
        return Round(tuple(trials), board, progress(entries, elapsed))

    def exploring(trials: list[Trial]) -> Round:
        return as_round([trial.model_copy(update={"deadline": deadline}) for trial in trials])

    deadline = _exploring_deadline(explorer, jury.shortlist, slots)
    if not results and not cancelled:
        return exploring(explorer.trials(entries, 0))
    finals = [result for result in results if result.trial.kind == "final"]
    was_cut = any(result.cut_short or result.trial.hurried for result in results)
    meets_goal = _meets_goal(entries, plan)
    if not (finals or cancelled):
        last = results[-1].trial
        is_done = meets_goal or _has_converged(results, explorer)
        if not (is_done or was_cut) and elapsed < deadline:
            if trials := explorer.trials(entries, last.round + 1):
                return exploring(trials)
            is_done = True
        if table := explorer.table_trials(entries, last.round + 1):
            return as_round(table)
        hurried = was_cut or not is_done
        return as_round(_final_trials(jury, last, elapsed, slots, hurried))
    reason: StopReason = "max_seconds" if was_cut else "error_goal" if meets_goal else "converged"
    return assemble(jury, finals, "cancelled" if cancelled else reason)


def _meets_goal(entries: Sequence[Entry], plan: Plan) -> bool:
    return any(e.is_stable and e.error <= plan.request.training.error_goal for e in entries)
