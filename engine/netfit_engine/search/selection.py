"""Which runs make the model.

Each fold names its own few best stable runs, because on short records one candidate's runs differ
as much as candidates do. The best linear entry is the fallback and the mark to beat.
"""

from collections.abc import Sequence
from math import inf, log
from statistics import fmean
from typing import NamedTuple

from netfit_engine.errors import NetfitError
from netfit_engine.search.entries import Entry
from netfit_engine.search.trials import FoldResult

_CLOSE = 3.0
"""A run may join if its mean squared error is within this factor of the fold's best."""
_TINY = 1e-24


class Pick(NamedTuple):
    entry: Entry
    fold: int

    @property
    def result(self) -> FoldResult:
        return self.entry.folds[self.fold]


def ranked(entries: Sequence[Entry], fold: int) -> list[Pick]:
    picks = [Pick(entry, fold) for entry in entries if entry.folds and entry.folds[fold].stable]
    return sorted(picks, key=lambda pick: pick.result.error)


def best_picks(
    entries: Sequence[Entry], folds: int, each: int, *, only_close: bool = True
) -> list[Pick]:
    """The folds' best runs, then their second best, and so on."""
    by_fold = [ranked(entries, fold)[:each] for fold in range(folds)]
    return [
        best[place]
        for place in range(each)
        for best in by_fold
        if place < len(best)
        and (not only_close or best[place].result.error <= _CLOSE * best[0].result.error)
    ]


def best_linear(entries: Sequence[Entry]) -> Entry | None:
    linear = [entry for entry in entries if entry.is_linear and entry.is_stable]
    return min(linear, key=lambda entry: entry.error, default=None)


def standing(entry: Entry) -> float:
    """Lower is better. A typical fold counts, so one wild run does not bury a good candidate."""
    errors = sorted(fold.error if fold.stable else inf for fold in entry.folds)
    kept = errors[: len(errors) - (len(errors) > 2)]
    return fmean(log(error + _TINY) for error in kept) if kept else inf


def level(entries: Sequence[Entry], folds: int) -> float:
    """The log of the best few errors, averaged over the folds: what a search tries to lower."""
    best = [pick for fold in range(folds) for pick in ranked(entries, fold)[:3]]
    return fmean(log(pick.result.error + _TINY) for pick in best) if best else inf


def best_entry(entries: Sequence[Entry]) -> Entry:
    """The lowest error, among the stable entries if there are any."""
    if trained := [entry for entry in entries if entry.folds]:
        return min(trained, key=lambda entry: (not entry.is_stable, entry.error))
    failures = (entry.results[-1].failure for entry in entries)
    raise NetfitError(f"No trial gave a model. {next(filter(None, failures), '')}".strip())
