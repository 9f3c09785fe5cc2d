"""Which runs make the model.

Each fold names its own few best stable runs, because on short records one candidate's runs differ
as much as candidates do. The best linear entry is the fallback and the mark to beat.
"""

from collections.abc import Sequence
from math import inf, log
from statistics import fmean
from typing import NamedTuple

from engine.search.entries import Entry
from engine.search.trials import FoldResult

_CLOSE = 1.5
_CLOSE_ON_FOLDS = 2.5
"""A run is kept if its mean squared error is within this factor of the fold's best. The small
held-out sets of several folds measure errors less exactly."""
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


def best_picks(entries: Sequence[Entry], folds: int, each: int) -> list[Pick]:
    """The folds' best runs, then their second best, and so on."""
    places = []
    for fold in range(folds):
        best = ranked(entries, fold)[:each]
        for place, pick in enumerate(best):
            if (
                pick.result.error
                <= (_CLOSE if folds == 1 else _CLOSE_ON_FOLDS) * best[0].result.error
            ):
                places.append((place, pick))
    return [pick for _, pick in sorted(places, key=lambda pair: pair[0])]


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
