"""A search's results so far, gathered by entry, and the leaderboard that shows them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import inf, isfinite, sqrt
from statistics import fmean
from typing import Any, Literal

from netfit_engine.progress import HistoryEntry, LeaderboardRow
from netfit_engine.search.trials import Candidate, FoldResult, Trial, TrialResult
from netfit_engine.spec import Auto, Narx, StateSpace
from netfit_engine.training.trainer import Tuning

_MOST_ROWS = 1000


@dataclass(frozen=True)
class Entry:
    """One candidate and seed, through all the trials that carried it on."""

    results: tuple[TrialResult, ...]

    @property
    def trained(self) -> list[TrialResult]:
        return [result for result in self.results if result.folds]

    @property
    def trial(self) -> Trial:
        return (self.trained or self.results)[-1].trial

    @cached_property
    def folds(self) -> tuple[FoldResult, ...]:
        """Each fold at its best, since further training can overfit."""
        by_fold = zip(*(result.folds for result in self.trained), strict=True)
        return tuple(min(each, key=lambda fold: (not fold.stable, fold.error)) for each in by_fold)

    @property
    def error(self) -> float:
        return fmean(fold.error for fold in self.folds) if self.folds else inf

    @property
    def is_stable(self) -> bool:
        return bool(self.folds) and all(fold.stable for fold in self.folds)

    @property
    def is_linear(self) -> bool:
        network = self.trial.candidate.network
        return not isinstance(network, Auto) and not network.hidden

    @property
    def iterations(self) -> int:
        return max((run.iteration for fold in self.folds for run in fold.runs), default=0)


def entries_of(results: Sequence[TrialResult]) -> list[Entry]:
    """Of the trials that explored, in the order of their numbers."""
    explored = [result for result in results if result.trial.kind == "explore"]
    explored.sort(key=lambda result: result.trial.entry)
    return [Entry(tuple(group)) for _, group in groupby(explored, lambda r: r.trial.entry)]


def shown_error(error: float) -> float | None:
    return sqrt(error) if isfinite(error) else None


def _delays(delays: list[int]) -> str:
    if len(delays) > 1 and delays == list(range(delays[0], delays[-1] + 1)):
        return f"{delays[0]}-{delays[-1]}"
    return " ".join(map(str, delays))


def describe(candidate: Candidate) -> str:
    network = candidate.network
    if isinstance(network, Auto):
        return "the initial model"
    parts = [network.type, f"{'-'.join(map(str, network.hidden))} hidden"]
    if not network.hidden:
        parts = ["linear" if network.type == "mlp" else f"linear {network.type}"]
    if isinstance(network, StateSpace):
        parts += [f"{network.states} states", *["integrator"] * network.integrator]
        parts += ["linear input"] * (network.linear_input and bool(network.hidden))
    elif isinstance(network, Narx):
        named = {"input": network.input_delays, "output": network.output_delays}
        parts += [f"{name} delays {_delays(delays)}" for name, delays in named.items() if delays]
    if not isinstance(network, StateSpace) and network.hidden and not network.bypass:
        parts.append("no bypass")
    for name, default in Tuning():
        if network.hidden and (value := getattr(candidate.tuning, name)) != default:
            parts.append(f"{name.replace('_', ' ')} {value:.3g}")
    return ", ".join(parts)


def leaderboard(
    entries: Sequence[Entry],
    *,
    running: Collection[int] = (),
    chosen: Collection[int] = (),
    settings: Sequence[dict[str, Any]] | None = None,
) -> tuple[LeaderboardRow, ...]:
    """Best first. `settings` are a user's own values, by entry."""

    def status(entry: Entry) -> Literal["running", "chosen", "dropped", "unstable", "failed"]:
        if entry.trial.entry in chosen:
            return "chosen"
        if entry.trial.entry in running:
            return "running"
        if not entry.folds:
            return "failed" if entry.results[-1].failure else "dropped"
        return "dropped" if entry.is_stable else "unstable"

    def row(entry: Entry) -> LeaderboardRow:
        candidate = entry.trial.candidate
        name, shown = describe(candidate), {"network": candidate.network.model_dump(mode="json")}
        if settings:
            shown = settings[entry.trial.entry]
            others = [f"{k} {v}" for k, v in shown.items() if not k.endswith(("hidden", "states"))]
            name = ", ".join([name, *others])
        return LeaderboardRow(
            candidate=name,
            settings=shown,
            weights=entry.folds[0].weight_count if entry.folds else 0,
            iterations=entry.iterations,
            trials=len(entry.trained),
            seconds=sum(result.seconds for result in entry.results),
            validation_error=shown_error(entry.error),
            status=status(entry),
        )

    tried = [e for e in entries if settings or e.folds or e.results[-1].failure]
    return tuple(map(row, sorted(tried, key=lambda entry: entry.error)[:_MOST_ROWS]))


def progress(entries: Sequence[Entry], elapsed: float) -> HistoryEntry | None:
    """The errors of the best entry after the last round."""
    best = min(entries, key=lambda entry: entry.error, default=None)
    if best is None or not isfinite(best.error):
        return None
    return HistoryEntry(
        iteration=max(entry.results[-1].trial.round for entry in entries),
        error=fmean(run.best.error for fold in best.folds for run in fold.runs),
        validation_error=best.error,
        stage="search",
        seconds=elapsed,
    )
