"""A search's results as users see them."""

from collections.abc import Collection, Sequence
from math import isfinite, sqrt
from statistics import fmean
from typing import Any, Literal

from netfit_engine.fitting.outcome import LeaderboardRow
from netfit_engine.search.standings import Standing
from netfit_engine.training.monitor import HistoryEntry

_MOST_ROWS = 1000


def shown_error(error: float) -> float | None:
    return sqrt(error) if isfinite(error) else None


def leaderboard(
    standings: Sequence[Standing],
    *,
    running: Collection[int] = (),
    chosen: Collection[int] = (),
    settings: Sequence[dict[str, Any]] | None = None,
) -> tuple[LeaderboardRow, ...]:
    """Best first. `settings` are a user's own values, by the candidate's number."""

    def status(standing: Standing) -> Literal["running", "chosen", "dropped", "unstable", "failed"]:
        if standing.trial.number in chosen:
            return "chosen"
        if standing.trial.number in running:
            return "running"
        if not standing.folds:
            return "failed" if standing.results[-1].failure else "dropped"
        return "dropped" if standing.is_stable else "unstable"

    def row(standing: Standing) -> LeaderboardRow:
        candidate = standing.trial.candidate
        name, shown = candidate.describe(), {"network": candidate.network.model_dump(mode="json")}
        if settings:
            shown = settings[standing.trial.number]
            others = [f"{k} {v}" for k, v in shown.items() if not k.endswith(("hidden", "states"))]
            name = ", ".join([name, *others])
        return LeaderboardRow(
            candidate=name,
            settings=shown,
            weights=standing.folds[0].weight_count if standing.folds else 0,
            iterations=standing.iterations,
            trials=len(standing.trained),
            seconds=sum(result.seconds for result in standing.results),
            validation_error=shown_error(standing.error),
            status=status(standing),
        )

    tried = [each for each in standings if settings or each.folds or each.results[-1].failure]
    return tuple(map(row, sorted(tried, key=lambda standing: standing.error)[:_MOST_ROWS]))


def progress(standings: Sequence[Standing], last_round: int, elapsed: float) -> HistoryEntry | None:
    """The errors of the best candidate so far."""
    best = min(standings, key=lambda standing: standing.error, default=None)
    if best is None or not isfinite(best.error):
        return None
    snapshots = [run.best for fold in best.folds for run in fold.runs]
    return HistoryEntry(
        iteration=last_round,
        error=fmean(best.trial.training.measured(each.error, each.count) for each in snapshots),
        validation_error=best.error,
        stage="search",
        seconds=elapsed,
    )
