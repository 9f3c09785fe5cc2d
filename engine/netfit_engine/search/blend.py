"""A seasonal series is forecast by the smoother of the season that repeats best, alone or averaged
with another linear model.

That smoother follows a level and a shape that move. Other networks go stale as those do, which the
held-out rows are too near to show, so they must do far better to take its place.
"""

from collections.abc import Callable, Sequence

from netfit_engine.families.seasonal import Seasonal
from netfit_engine.search.margin import best_of
from netfit_engine.search.policy import POLICY
from netfit_engine.search.standings import FoldRun, Standing


def with_smoother(
    runs: list[FoldRun],
    standings: Sequence[Standing],
    season: int,
    error: Callable[[Sequence[FoldRun]], float],
) -> list[FoldRun]:
    """`runs` are the choice among all candidates. `error` is that of runs together."""
    smoothers: list[Standing] = []
    partners: list[Standing] = []
    for standing in standings:
        network = standing.trial.candidate.network
        smooths = isinstance(network, Seasonal) and max(network.periods) == season
        if standing.is_stable and network.is_linear:
            (smoothers if smooths else partners).append(standing)
    if not (smoothers and partners):
        return runs
    alone = best_of(smoothers).fold_runs
    blend = min(alone, alone + best_of(partners).fold_runs, key=error)
    judged = runs if len(runs) > 1 else standings[runs[0].trial.number].fold_runs
    if POLICY.price_of_a_smoother * error(judged) < error(blend):
        return runs
    return [run for run in blend if run.fold == 0]
